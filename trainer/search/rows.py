"""The training rows, dealt into folds and encoded as each recipe asks."""

import functools
from dataclasses import replace

import numpy as np
from msgspec import structs

from ...model import Coded, Encoder, Number, Values
from ..data.dataset import Dataset
from ..data.examples import Examples
from ..data.placement import best_placement, label_groups
from ..data.scaling import fit_encoder
from ..data.training_set import TrainingSet
from ..data.windows import cut_to_top_bits
from ..fit.gradient import Rows
from ..fit.recipe import Recipe
from ..job import Job

# A narrow input is kept with this many more bits below it and above it, so that noise acts before it rounds.
_FINER, _WIDER = 4, 3
# Noisy copies bring a small table up to so many rows, so that single rows cannot be learnt by heart.
_NOISY_ROWS, _MOST_COPIES, _MOST_ROWS = 16_000, 24, 60_000
_PLACING_ROWS, _PLACING_CELLS = 30_000, 2_000_000
_CACHED_CELLS = 200_000_000


class SearchRows:
    """The rows of a training set. A fold is a place in `folds`, or None for all the rows.

    Recipes with their own `input_bits` need the `table`, which only rank 0 has. Their levels are placed
    with the noise `jitter`.
    """

    def __init__(
        self, job: Job, training_set: TrainingSet, table: Dataset | None = None, jitter: float = 0
    ) -> None:
        self.job, self.training_set, self.jitter = job, training_set, jitter
        [self.table] = job.workers.share([table and table.take(training_set.searched_rows)])
        deals = training_set.folds
        self.folds = [deal == fold for deal in deals for fold in np.unique(deal[deal >= 0])]
        self.encoder = functools.cache(self._encoder)
        copies = _CACHED_CELLS // training_set.searched.inputs.size
        self._encoded = functools.lru_cache(min(max(copies // 4, 2), 16))(self._encode)
        self._laid_out = functools.lru_cache(min(max(copies, 8), 64))(self._lay_out)
        self._noisy = functools.lru_cache(1)(self._with_noise)

    @property
    def are_the_whole_truth(self) -> bool:
        """Whether no other input exists, so that the rows are scored on themselves."""
        return not self.training_set.folds.any()

    def encoder_for(self, recipe: Recipe) -> Encoder:
        return self.encoder(*recipe.encoding, self.jitter)

    def training(self, recipe: Recipe, fold: int | None) -> Rows:
        return self._laid_out(self._narrow(recipe), fold, False)

    def held(self, recipe: Recipe, fold: int) -> Rows:
        return self._laid_out(self._narrow(recipe), fold, True)

    def noisy(self, recipe: Recipe, encoder: Encoder) -> tuple[Rows, int]:
        """Copies of all the rows with one draw of the recipe's lesser noise, and how many each row has."""
        return self._noisy(encoder if recipe.input_bits else None, min(recipe.jitter, recipe.blur))

    def _narrow(self, recipe: Recipe) -> Encoder | None:
        """The recipe's own encoder, if it has one."""
        return self.encoder_for(recipe) if recipe.input_bits else None

    def _with_noise(self, encoder: Encoder | None, jitter: float) -> tuple[Rows, int]:
        examples, bits, finer, spreads = self._encoded(encoder, False)
        examples = examples.sample(_MOST_ROWS)[0]
        wanted = min(_NOISY_ROWS, _PLACING_CELLS // len(spreads))
        copies = int(np.clip(wanted // len(examples), 1, _MOST_COPIES)) if jitter else 1
        examples, rng = examples.take(np.tile(np.arange(len(examples)), copies)), self.job.stream("jitter")
        noise = rng.standard_normal(examples.inputs.shape, np.float32) * np.float32(
            spreads * jitter * 2**finer
        )
        inputs = np.rint(examples.inputs + noise).clip(-(2**15), 2**15 - 1).astype(np.int16)
        return Rows(replace(examples, inputs=inputs), bits, finer), copies

    def _lay_out(self, encoder: Encoder | None, fold: int | None, is_held: bool) -> Rows:
        examples, bits, finer, spreads = self._encoded(encoder, fold is not None)
        if fold is not None and not self.folds[fold].all():
            examples = examples.take(self.folds[fold] == is_held)
        return Rows(examples, bits, finer, spreads)

    def _encode(self, encoder: Encoder | None, in_folds: bool) -> tuple[Examples, int, int, np.ndarray]:
        """The examples, and the other arguments of their `Rows`."""
        known, template = self.training_set, self.training_set.template
        if encoder is None:
            spreads = np.full(template.inputs, template.one / 2)
            return known.searched if in_folds else known.fitted, template.input_bits, 0, spreads
        assert self.table is not None
        bits, columns = encoder.input_bits, self.table.named(encoder.names)
        finer, flags = min(_FINER, 16 - bits), list(encoder.flags)
        fine = [
            structs.replace(c, scale=c.scale * 2**finer) if isinstance(c, Number) else c
            for c in encoder.columns
        ]
        inputs = structs.replace(
            encoder, input_bits=min(bits + finer + _WIDER, 16), columns=tuple(fine)
        ).encode(columns)
        inputs[:, flags] = encoder.encode(columns)[:, flags] << finer
        spreads = inputs.clip(*np.quantile(inputs, [0.01, 0.99], axis=0)).std(axis=0) / 2**finer
        spreads[flags] = 0
        return replace(known.searched, inputs=inputs), bits, finer, spreads

    def _encoder(self, bits: int | None, placement: str, jitter: float) -> Encoder:
        known = self.training_set
        if bits is None:
            return known.encoder
        assert self.table is not None
        wanted = min(_PLACING_ROWS, _PLACING_CELLS // known.template.inputs)
        copies = np.clip(round(wanted / len(self.table)), 1, _MOST_COPIES) if jitter else 1
        rows, rng = np.tile(np.arange(len(self.table)), copies), self.job.stream("area noise")
        groups = label_groups(known.searched.labels[rows], known.searched.task)
        # A column can vary in the table and not in this sample of it.
        usual, columns = {column.name: column for column in fit_encoder(self.table, bits).columns}, []
        for fine, values in zip(known.encoder.columns, self.table.named(known.encoder.names), strict=True):
            column = usual.get(fine.name, fine) if isinstance(fine, Number) else fine
            if isinstance(column, Number) and isinstance(fine, Number):
                if placement != "spread":
                    column = best_placement(
                        column, _jittered(values[rows], jitter, rng), groups, bits, placement
                    )
                column = structs.replace(column, flags_missing=fine.flags_missing, integers=fine.integers)
            columns.append(column)
        encoder = Encoder(bits, tuple(columns), known.encoder.raw_range)
        return cut_to_top_bits(encoder) if self.job.settings.raw_inputs else encoder


def _jittered(values: Values, jitter: float, rng: np.random.Generator) -> np.ndarray:
    assert not isinstance(values, Coded)
    if not jitter or not len(known := values[np.isfinite(values)]):
        return values
    # Outliers must not inflate the noise.
    deviation = known.clip(*np.quantile(known, [0.01, 0.99])).std()
    return values + jitter * deviation * rng.standard_normal(len(values))
