"""The search for an encoding: the usual one, unless validation shows that another is clearly better."""

import functools
import hashlib
from collections.abc import Mapping
from dataclasses import replace
from typing import Any

import numpy as np
from msgspec import Struct, msgpack, structs

from ...model import Encoder, InputError, Link, Model, Shape, file
from ...model.task import log_probabilities
from ...support.wording import listed
from ..cluster.stopping import must_stop
from ..data.causes import near_pairs, over_decades, saturating, telling_gaps
from ..data.dataset import Dataset
from ..data.examples import Examples
from ..data.first_release import FirstReleaseSplit
from ..data.scaling import ColumnForm, fit_encoder
from ..data.training_set import TrainingSet, reencoded
from ..fit.budget import Budget
from ..fit.probe import probe
from ..fit.residual import with_residual_terms
from ..fit.sharpening import sharpened
from ..job import Job

_WIDER_BITS = 12, 16
_CELLS, _FEWEST_ROWS, _MOST_ROWS, _TOO_FEW_ROWS = 150_000, 1000, 4000, 30
# Shares of the risk: a gain is clear below the first, and a simpler encoding may trail by the second.
_CLEAR, _AS_GOOD = 0.8, 1.15
_STANDARD_ERRORS = 3
_TRIED_ALONE, _TRIED_WITHOUT = 2, 6
# The squared errors, of a standardised label, that 8 bits can cause, and that weights cause anyway.
_RESOLUTION_MAY_LIMIT, _ROUNDED_WEIGHTS, _RESIDUAL_TERMS = 0.02, 1e-3, 1e-9
_ROOM_FOR_LINKS = 64


class EncodingPlan(Struct, frozen=True):
    """The inputs' width, and the columns that are not in the usual form."""

    bits: int
    forms: tuple[tuple[str, ColumnForm], ...] = ()

    def changed(self, changes: Mapping[str, Mapping[str, Any]]) -> "EncodingPlan":
        forms = dict(self.forms)
        forms |= {name: structs.replace(forms.get(name, ColumnForm()), **changes[name]) for name in changes}
        return EncodingPlan(self.bits, tuple(sorted(forms.items())))

    def encoder(self, data: Dataset) -> Encoder:
        return fit_encoder(data, self.bits, dict(self.forms))

    def notes(self, usual_bits: int) -> tuple[str, ...]:
        kinds = {
            "a flag for missing": [name for name, form in self.forms if form.flags_missing],
            "the difference": [f"{name} - {form.minus}" for name, form in self.forms if form.minus],
            "the logarithm of": [name for name, form in self.forms if form.logarithm],
            "the whole range of": [name for name, form in self.forms if form.whole_range],
        }
        notes = [f"{kind} {listed(names, 4)}" for kind, names in kinds.items() if names]
        return *notes, *[f"{self.bits}-bit inputs"] * (self.bits != usual_bits)


def best_encoding(
    job: Job, data: Dataset | None, usual: TrainingSet, examples: Examples | None, only_flags: bool = False
) -> tuple[TrainingSet, Examples | None, tuple[str, ...]]:
    """What `begin` gave, in the best encoding, and what is unusual about that. Only rank 0 has the rows."""
    saved = job.checkpoint.saved
    if saved.encoder is None:
        usual, examples, saved.encoding_notes = _searched(job, data, usual, examples, only_flags)
        saved.encoder = None if job.cut_short else usual.encoder
    return usual, examples, saved.encoding_notes


def _searched(
    job: Job, data: Dataset | None, usual: TrainingSet, examples: Examples | None, only_flags: bool
) -> tuple[TrainingSet, Examples | None, tuple[str, ...]]:
    if usual.like or not _adapts(job, usual) or not usual.folds.any() or usual.rows < _TOO_FEW_ROWS:
        return usual, examples, ()

    def search(_: None) -> bytes:
        assert data is not None
        return msgpack.encode(EncodingSearch(job, data, usual).best_plan(only_flags))

    def encode() -> tuple[TrainingSet, Examples]:
        assert data is not None
        assert examples is not None
        return reencoded(usual, examples, data, job.settings, plan.encoder(data))

    # A lone item of work falls to rank 0.
    name, bits = "encoding", usual.encoder.input_bits
    found = job.remembered(search, {name: None})
    plan = msgpack.decode(found[name], type=EncodingPlan) if found else EncodingPlan(bits)
    if plan == EncodingPlan(bits):
        return usual, examples, ()
    chosen, rows = job.workers.on_root(encode) or (usual, None)
    return job.workers.share(chosen), rows, plan.notes(bits)


def finished(
    job: Job,
    budget: Budget,
    data: Dataset | None,
    training_set: TrainingSet,
    model: Model,
    notes: tuple[str, ...],
) -> Model:
    """The trained model, with the precision that whole inputs and weights lack, and with its `notes`."""
    if not _adapts(job, training_set):
        return model
    chosen = model.history.chosen
    if not training_set.like and model.encoder.input_bits != (job.settings.input_bits or 8):
        chosen = chosen | {"input_bits": model.encoder.input_bits}
    model = replace(model, history=structs.replace(model.history, chosen=chosen, encoding=notes))

    def finish(_: None) -> bytes:
        assert data is not None
        better = sharpened(
            job, budget, training_set, with_residual_terms(job, budget, training_set, model), data
        )
        return b"" if better == model else better.to_json().encode()

    if job.cut_short:
        return model
    # More generations give another model, which must be finished afresh.
    name = f"finish {hashlib.sha256(model.to_json().encode()).hexdigest()[:16]}"
    found = job.remembered(finish, {name: None}).get(name)
    job.checkpoint.save()
    return file.loads(found, Model) if found else model


def _adapts(job: Job, training_set: TrainingSet) -> bool:
    fixed = job.usual_encoding or job.settings.preset.textbook
    return not (fixed or isinstance(training_set.split, FirstReleaseSplit))


class EncodingSearch:
    """Trials of the encodings that the table gives cause for."""

    def __init__(self, job: Job, data: Dataset, usual: TrainingSet) -> None:
        self.job, self.template = job, usual.template
        self.examples, rows = usual.searched.sample(
            int(np.clip(_CELLS // usual.template.inputs, _FEWEST_ROWS, _MOST_ROWS))
        )
        self.data, folds = data.take(usual.searched_rows[rows]), usual.folds[0, rows]
        thirds = ((folds >= 0) & (folds % 3 == third) for third in range(3))
        self.splits = [held for held in thirds if held.any() and not held.all()]
        self.plan = EncodingPlan(usual.encoder.input_bits)
        # Risks count from here, since no model of these settings gets lower.
        self.floor = _RESIDUAL_TERMS if job.settings.orders == "auto" else _ROUNDED_WEIGHTS
        self._encoded = functools.lru_cache(4)(self._encode)
        self._logits = functools.cache(self._fit)

    def best_plan(self, only_flags: bool) -> EncodingPlan:
        try:
            if self.splits:
                self._try_flags()
            if self.splits and not only_flags:
                self._try_scalings()
        except InputError:
            # The sample is constant, or the probe's network is past a limit.
            pass
        return self.plan

    def _try_flags(self) -> None:
        examples = self.examples
        if not any(isinstance(c, np.ndarray) and np.isnan(c).any() for c in self.data.columns):
            return
        wanted, logits = examples.labels[:, None], self._held_out(self.plan)
        if examples.task.classifies:
            wanted, logits = np.eye(examples.task.classes)[examples.labels], np.exp(log_probabilities(logits))
        names = telling_gaps(self.data, np.hstack([wanted, wanted - logits]))
        # A flag is cheap and its cause is clear, so it need only help the rows that it marks.
        flagged = self.plan.changed({name: {"flags_missing": True} for name in names})
        if names and self._fits(flagged):
            before, after = self._risks(self.plan), self._risks(flagged)
            gaps = map(np.isnan, map(np.asarray, self.data.named(names)))
            paying = [n for n, rows in zip(names, gaps, strict=True) if after @ rows < _CLEAR * before @ rows]
            self.plan = self.plan.changed({name: {"flags_missing": True} for name in paying})

    def _try_scalings(self) -> None:
        usual, classifies, narrowest = self._encoded(self.plan)[0], self.template.classes, self.plan.bits
        widths = [bits for bits in _WIDER_BITS if self._fits(structs.replace(self.plan, bits=bits))]
        widths = [narrowest] if self.job.settings.input_bits else [narrowest, *widths]
        self._try({name: {"minus": other} for name, other in near_pairs(self.data, usual).items()})
        # A core with raw inputs cannot take a logarithm, and a value that is a sum needs the tail itself.
        if classifies:
            self._try_logarithms(integers=False)
        tails = saturating(self.data, self._encoded(self.plan)[0])
        self._try({name: {"whole_range": True} for name in tails}, widths[-1])
        if not classifies:
            self._try_logarithms(integers=False)
        if not self.job.settings.raw_range:
            self._try_logarithms(integers=True)
        if not classifies and self.plan.bits < widths[-1] and self._risk(self.plan) < _RESOLUTION_MAY_LIMIT:
            widest = structs.replace(self.plan, bits=widths[-1])
            self.plan = widest if self._is_better(widest) else self.plan
        narrower = (structs.replace(self.plan, bits=bits) for bits in widths if bits < self.plan.bits)
        self.plan = next((plan for plan in narrower if self._is_as_good(plan, self.plan)), self.plan)

    def _try_logarithms(self, integers: bool) -> None:
        numbers = self._encoded(self.plan)[0].numbers
        columns = [column for column in numbers if bool(column.integers) == integers and not column.minus]
        self._try(
            {name: {"logarithm": True, "whole_range": False} for name in over_decades(self.data, columns)}
        )

    def _try(self, changes: dict[str, dict[str, Any]], bits: int | None = None) -> None:
        """Take those of the changes that pay. Some pay only together, and one may spoil the others."""

        def plan_of(names: list[str]) -> EncodingPlan:
            plan = self.plan.changed({name: changes[name] for name in names})
            return structs.replace(plan, bits=bits or plan.bits)

        names = list(changes)
        if names and self._is_better(whole := plan_of(names)):
            for name in names[::-1] if len(names) <= _TRIED_WITHOUT else ():
                fewer = [other for other in names if other != name]
                names = fewer if self._is_as_good(plan_of(fewer), whole) else names
            self.plan = plan_of(names)
        elif len(names) > 1:
            for name in names[:_TRIED_ALONE]:
                self.plan = plan_of([name]) if self._is_better(plan_of([name])) else self.plan

    def _is_better(self, plan: EncodingPlan) -> bool:
        def wins(split: int, share: float = 1) -> bool:
            held = self.examples.take(self.splits[split])
            new, old = (held.risk(self._logits(one, split)) for one in (plan, self.plan))
            return new < share * old

        # Most trials end after their first fit.
        if not wins(0, 0.95) or (ratio := self._risk(plan) / self._risk(self.plan)) > _CLEAR:
            return False
        gains = self._risks(self.plan) - self._risks(plan)
        if gains.sum() > _STANDARD_ERRORS * gains.std() * np.sqrt(len(gains)):
            return True
        # A tail's gain lies in a few rows, so its standard error is as large as itself.
        return not self.template.classes and ratio < 0.5 and all(map(wins, range(len(self.splits))))

    def _is_as_good(self, plan: EncodingPlan, best: EncodingPlan) -> bool:
        return self._risk(plan) <= _AS_GOOD * self._risk(best)

    def _fits(self, plan: EncodingPlan) -> bool:
        """Whether a linear network on these inputs is within the limits and the capacity."""
        inputs = self.template.inputs + sum(form.flags_missing for _, form in plan.forms)
        options: dict[str, Any] = {"weight_bits": self.template.weight_bits, "input_bits": plan.bits}
        try:
            links = [Link(0, 0)] * (self.job.settings.links or _ROOM_FOR_LINKS)
            Shape.create(inputs, self.template.classes, (1,), links=links, **options)
        except InputError:
            return False
        return not self.job.capacity or plan.bits <= self.job.capacity.input_bits

    def _risk(self, plan: EncodingPlan) -> float:
        return float(self._risks(plan).mean()) + self.floor

    def _risks(self, plan: EncodingPlan) -> np.ndarray:
        """Each row's weighted risk when it is held out, or 0 if it never is."""
        risks = self.examples.task.risks(self._held_out(plan), self.examples.labels)
        return risks * self.examples.weights * np.any(self.splits, axis=0)

    def _held_out(self, plan: EncodingPlan) -> np.ndarray:
        logits = np.zeros((len(self.examples), self.template.outputs))
        for split, held in enumerate(self.splits):
            logits[held] = self._logits(plan, split)
        return logits

    def _encode(self, plan: EncodingPlan) -> tuple[Encoder, Examples]:
        encoder = plan.encoder(self.data)
        return encoder, replace(self.examples, inputs=encoder.encode(self.data.named(encoder.names)))

    def _fit(self, plan: EncodingPlan, split: int) -> np.ndarray:
        must_stop()
        (encoder, examples), held = self._encoded(plan), self.splits[split]
        settings, rng = self.job.settings, self.job.stream("encoding", split)
        has_links = settings.orders == "auto" if settings.links is None else settings.links > 0
        return probe(encoder, examples.take(~held), examples.take(held), rng, has_links)
