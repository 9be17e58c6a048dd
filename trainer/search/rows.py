"""The training rows, encoded as each recipe asks."""

import functools
from dataclasses import dataclass, replace

import numpy as np
from msgspec import structs

from ...model import Coded, Encoder, Link, Number, Values
from ..data.dataset import Dataset
from ..data.examples import Examples
from ..data.placement import best_placement, label_groups
from ..data.scaling import fit_encoder
from ..data.splits import Split
from ..data.thresholds import ranked_links
from ..data.training_set import SEARCH_ROWS
from ..fit.area_hyperparameters import AreaHyperparameters
from ..job import Job
from ..setup import begin
from .encoding import best_encoding

# Noisy copies bring a small table up to this many rows, so that evolution cannot learn single rows by heart.
_TRIAL_ROWS, _FINAL_ROWS = 10_000, 30_000
_MAX_COPIES, _MAX_CELLS = 24, 2_000_000
_MANY_ROWS = 6000


@dataclass(frozen=True, eq=False)
class Encoded:
    """The rows in one recipe's encoding.

    `held` has the rows that `training` was not made from, or its own rows where there are no others.
    """

    encoder: Encoder
    training: Examples
    held: Examples
    seed: int

    @functools.cached_property
    def links(self) -> list[Link]:
        return ranked_links(self.training, self.seed)


class EncodedRows:
    """The rows of `training_set.searched`. A split is a number of `splits`, or None for all of them."""

    def __init__(self, table: Dataset | None, job: Job, split: Split | None) -> None:
        training_set, examples, _ = best_encoding(job, table, *begin(table, job, split), only_flags=True)
        [data] = job.workers.share(
            [table.take(examples.sample(SEARCH_ROWS)[1])] if table and examples else []
        )
        self.job, self.training_set, self.examples = job, training_set, training_set.searched
        self._columns = data.named(training_set.encoder.names)
        folds = training_set.folds[0]
        thirds = [(folds >= 0) & (folds % 3 == third) for third in range(3)]
        splits = [held for held in thirds if held.any()] or [np.ones(len(data), bool)]
        self.splits = splits[: 2 if len(data) > _MANY_ROWS else 3]
        self._usual = functools.cache(functools.partial(fit_encoder, data))
        self._encoded = functools.lru_cache(8 * len(self.splits))(self._encode)

    def encoded(self, recipe: AreaHyperparameters, split: int | None) -> Encoded:
        return self._encoded(recipe.input_bits, recipe.placement, recipe.jitter, split)

    def count(self, recipe: AreaHyperparameters, split: int | None) -> int:
        return len(self._rows(recipe.jitter, split)[0])

    def _rows(self, jitter: float, split: int | None) -> tuple[np.ndarray, np.ndarray]:
        held = np.ones(len(self.examples), bool) if split is None else self.splits[split]
        kept = np.flatnonzero(held if held.all() else ~held)
        wanted = min(
            _FINAL_ROWS if split is None else _TRIAL_ROWS, _MAX_CELLS // self.examples.inputs.shape[1]
        )
        copies = np.clip(round(wanted / len(kept)), 1, _MAX_COPIES) if jitter else 1
        return np.tile(kept, copies), np.flatnonzero(held)

    def _encode(self, bits: int, placement: str, jitter: float, split: int | None) -> Encoded:
        kept, held = self._rows(jitter, split)
        rng, examples = self.job.stream("area noise"), self.examples.take(kept)
        groups = label_groups(examples.labels, examples.task)
        # A column can vary in the table and not in this sample of it.
        usual = {column.name: column for column in self._usual(bits).columns}
        columns, noisy = [], []
        for fine, values in zip(self.training_set.encoder.columns, self._columns, strict=True):
            column = usual.get(fine.name, fine) if isinstance(fine, Number) else fine
            noisy.append(_with_noise(values[kept], jitter, rng))
            if isinstance(column, Number) and placement != "spread":
                column = best_placement(column, noisy[-1], groups, bits, placement)
            if isinstance(fine, Number):
                column = structs.replace(column, flags_missing=fine.flags_missing)
            columns.append(column)
        encoder = Encoder(bits, tuple(columns), self.training_set.encoder.raw_range)
        training = replace(examples, inputs=encoder.encode(noisy))
        unseen = replace(
            self.examples.take(held), inputs=encoder.encode([values[held] for values in self._columns])
        )
        return Encoded(encoder, training, unseen, self.job.settings.seed)


def _with_noise(values: Values, jitter: float, rng: np.random.Generator) -> Values:
    if isinstance(values, Coded) or not jitter or not len(known := values[np.isfinite(values)]):
        return values
    # Outliers must not inflate the noise.
    deviation = known.clip(*np.quantile(known, [0.01, 0.99])).std()
    return values + jitter * deviation * rng.standard_normal(len(values))
