"""Sharpening: moving a trained model's cuts to places between the integers of its inputs."""

import math
from dataclasses import replace
from typing import Any, TypeGuard

import numpy as np
from msgspec import structs

from ...model import Model, Number, Scaled, Threshold
from ...model.features import Feature, Gate, GateBit
from ...model.program.capacity import HIGH_BYTE_SHIFT
from ..cluster.stopping import must_stop
from ..data.dataset import Dataset
from ..data.examples import Examples
from ..data.prediction import compiled
from ..data.training_set import TrainingSet
from ..job import Job
from .budget import Budget

_ROWS, _MAX_COLUMNS, _MAX_CUTS = 20_000, 32, 32
# Above this error, little of it can be due to the places of the inputs' edges.
_EDGES_MAY_LIMIT = 0.3
# Steps of an input that its edges, or a threshold, may move either way.
_REACH = 2
_FINE = 2**16
# In nats: what a cut must gain to move, and what proves its place even among noisy labels.
_WORTH_MOVING, _PROOF = 2, 12


def sharpened(job: Job, budget: Budget, training_set: TrainingSet, model: Model, data: Dataset) -> Model:
    """The model with sharper cuts, if those clearly mend its errors on the training rows."""
    examples, rows = training_set.searched.sample(_ROWS)
    scored = _Scored(examples, data.take(training_set.searched_rows[rows]), training_set)
    if training_set.like:
        # Its encoding stays, so only thresholds that already have a low byte can move.
        has_low_byte = model.encoder.input_bits == model.network.arithmetic.feature_bits + HIGH_BYTE_SHIFT
        return _with_fine_thresholds(scored, model) if has_low_byte else model
    model = _with_moved_edges(scored, model)
    encoder = model.encoder
    if job.settings.input_bits or encoder.input_bits != 8 or not any(map(_is_rounded, encoder.columns)):
        return model
    wide = _with_fine_thresholds(scored, widened := _widened(model))
    return wide if wide is not widened and budget.holds(wide.network, wide.encoder) else model


class _Scored:
    """Rows on which models of any encoding are compared."""

    def __init__(self, examples: Examples, data: Dataset, training_set: TrainingSet) -> None:
        self.examples, self.data, self.standard = examples, data, training_set.target

    def inputs(self, model: Model) -> np.ndarray:
        return model.encoder.encode(self.data.named(model.encoder.names))

    def logits(self, model: Model, inputs: np.ndarray) -> np.ndarray:
        must_stop()
        values = compiled(model.network)(inputs) * model.target.scale + model.target.offset
        return (values - self.standard.offset) / self.standard.scale

    def errors(self, model: Model, inputs: np.ndarray) -> np.ndarray:
        return model.task.errors(self.logits(model, inputs), self.examples.labels) * self.examples.weights

    def mended(self, before: np.ndarray, after: np.ndarray, share: float, fewest: int) -> bool:
        """Whether this `share` of the error is gone, and more wrong rows than chance would mend."""
        gone = np.count_nonzero(before) - np.count_nonzero(after)
        enough = not self.examples.task.classifies or not after.any() or gone >= fewest
        return bool(enough and after.sum() < (1 - share) * before.sum())


def _is_rounded(column: object) -> TypeGuard[Number]:
    return isinstance(column, Number) and not column.keeps_integers_apart


def _with_moved_edges(scored: _Scored, model: Model) -> Model:
    """Shifting a column's centre makes one cut on it exact, be it a threshold or not, and costs nothing."""
    inputs, sources, bounds = scored.inputs(model), model.encoder.input_columns, model.network.input_range
    before = after = scored.errors(model, inputs)
    numbers = {p: column for p in model.network.read_inputs if _is_rounded(column := sources[p])}
    if before.mean() > _EDGES_MAY_LIMIT or len(numbers) > _MAX_COLUMNS:
        return model
    moved, moves, by_name = model, 0, {column.name: column for column in model.encoder.numbers}
    for place, column in numbers.items():
        if not after.any():
            break
        values = [np.asarray(own) for own in scored.data.named([column.name, column.minus or column.name])]
        reference = by_name[column.minus].filled(values[1]) if column.minus else None
        fine = structs.replace(column, scale=column.scale * _FINE).unsaturated(values[0], reference)
        whole, parts = np.divmod(fine.clip(2 * _FINE * bounds.start, 2 * _FINE * bounds.stop), _FINE)
        errors, steps = [], np.arange(-_REACH, _REACH + 1)
        for step in steps:
            inputs[:, place] = (whole + step).clip(bounds[0], bounds[-1])
            errors.append(scored.errors(model, inputs))
        # A row's input rises by one each time that the shift passes one of these places.
        places = steps[1:, None] - parts / _FINE
        low, high = _best_gap(places.ravel(), np.diff(errors, axis=0).ravel(), -_REACH, _REACH, 0)
        grid = 2.0 ** math.floor(math.log2((high - low) / column.scale / 4))
        centre = round((column.centre - (low + high) / 2 / column.scale) / grid) * grid
        columns = tuple(
            structs.replace(c, centre=centre) if c is column else c for c in moved.encoder.columns
        )
        trial = replace(moved, encoder=structs.replace(moved.encoder, columns=columns))
        if (found := scored.errors(trial, scored.inputs(trial))).sum() < 0.9 * after.sum():
            moved, after, moves = trial, found, moves + 1
        inputs = scored.inputs(moved)
    return moved if scored.mended(before, after, 0.45, 2 * moves) else model


def _with_fine_thresholds(scored: _Scored, model: Model) -> Model:
    """The model's thresholds must compare 16-bit inputs, whose high bytes are the other features."""
    read = (model.network.features[number] for number in model.network.read_features)
    bits = (bit for feature in read for bit in (feature.bits if isinstance(feature, Gate) else [feature]))
    cuts = list(dict.fromkeys(bit for bit in bits if isinstance(bit, Threshold)))
    if not cuts:
        return model
    wide, examples, reach = model, scored.examples, _REACH << HIGH_BYTE_SHIFT
    inputs, bounds = scored.inputs(wide), wide.network.input_range
    before = scored.errors(wide, inputs)
    nat = 1 if model.task.classifies else max(before.mean(), 1e-12)
    gains, wrong = [], np.flatnonzero(before)

    def errors_near(cut: Threshold) -> float:
        return before[wrong] @ (np.abs(inputs[wrong, cut.input] - (cut.above + 0.5)) < reach)

    for cut in sorted(cuts, key=errors_near, reverse=True)[:_MAX_CUTS]:
        ends = max(cut.above - reach, bounds[0]), min(cut.above + reach, bounds[-1])
        near = np.flatnonzero((ends[0] < inputs[:, cut.input]) & (inputs[:, cut.input] <= ends[1]))
        if not before[near].any():
            continue
        on, off = (
            model.task.losses(scored.logits(_cut(wide, cut, end), inputs[near]), examples.labels[near])
            for end in ends
        )
        places, changes = inputs[near, cut.input], (off - on) * examples.weights[near] / nat
        low, high = _best_gap(places, changes, ends[0], ends[1] + 1, cut.above)
        above = int(low + high - 1) // 2
        if (gain := changes[places <= cut.above].sum() - changes[places <= above].sum()) > _WORTH_MOVING:
            wide = _cut(wide, cut, above)
            gains.append(gain)
    proved = max(gains, default=0) > _PROOF + math.log(len(examples) * len(cuts))
    if not (gains and (proved or scored.mended(before, scored.errors(wide, inputs), 0.25, 3))):
        return model
    notes = *model.history.encoding, "thresholds on 16-bit inputs"
    return replace(wide, history=structs.replace(model.history, encoding=notes))


def _best_gap(
    places: np.ndarray, changes: np.ndarray, low: float, high: float, present: float
) -> tuple[float, float]:
    """The stretch, from `low` to `high`, where the sum of the `changes` at or below it is least."""
    distinct, which = np.unique(places.astype(float), return_inverse=True)
    sums = np.bincount(which, changes)
    ends, totals = np.r_[low, distinct[sums != 0], high], np.r_[0, sums[sums != 0].cumsum()]
    totals[np.diff(ends) <= 0] = np.inf
    least = np.flatnonzero(totals <= totals.min() + 1e-9 * np.abs(sums).max())
    best = least[np.abs(ends[least] + ends[least + 1] - 2 * present).argmin()]
    return float(ends[best]), float(ends[best + 1])


def _widened(model: Model) -> Model:
    """The same function, of inputs that have a further low byte."""

    def feature(old: Feature | GateBit) -> Any:
        if isinstance(old, Gate):
            return structs.replace(old, bits=tuple(map(feature, old.bits)))
        if isinstance(old, Threshold):
            return Threshold(old.input, (old.above + 1 << HIGH_BYTE_SHIFT) - 1)
        return Scaled(old.input, HIGH_BYTE_SHIFT) if isinstance(old, Scaled) else old

    encoder, network, bits = model.encoder, model.network, model.encoder.input_bits + HIGH_BYTE_SHIFT
    columns = tuple(
        structs.replace(c, scale=c.scale * 2**HIGH_BYTE_SHIFT) if isinstance(c, Number) else c
        for c in encoder.columns
    )
    return replace(
        model,
        encoder=structs.replace(encoder, input_bits=bits, columns=columns),
        network=structs.replace(network, input_bits=bits, features=tuple(map(feature, network.features))),
    )


def _cut(model: Model, cut: Threshold, above: int) -> Model:
    """The model with this threshold moved, in every gate too."""

    def moved(old: Feature | GateBit) -> Any:
        if isinstance(old, Gate):
            return structs.replace(old, bits=tuple(map(moved, old.bits))) if cut in old.bits else old
        return Threshold(cut.input, above) if old == cut else old

    return replace(
        model, network=structs.replace(model.network, features=tuple(map(moved, model.network.features)))
    )
