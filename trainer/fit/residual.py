"""Residual terms: small networks, each with a further shift, that fit what a regression's integers leave."""

import math
from dataclasses import replace

import numpy as np
from msgspec import structs

from ...model import Link, Model, Network, Shape, Term, Threshold
from ...model.arithmetic import MAX_SHIFT
from ...support.limits import MAX_TERMS
from ...support.wording import counted
from ..data.examples import Examples
from ..data.prediction import compiled
from ..data.training_set import TrainingSet
from ..job import Job
from .budget import Budget
from .candidate import steps_for
from .gradient import Descent, Rows, Scale
from .plain import RATE, logits_for, plain_fit
from .rounding import balanced, gains_for, least_harmful, rounded

_ORDERS = (1,), (1, 2), (1, 2, 3), (2, 3, 4, 5)
_ROUNDS, _ROWS, _FEWEST_ROWS, _MAX_INPUTS, _DECAY = 5, 8000, 30, 64, 0.003
# Above this share of the label's variance, the error is not the rounding's. A round must leave this share.
_ROUNDING_MAY_LIMIT, _LEFT = 0.05, 0.7
# With up to so many more bits after the point, no single input can saturate a unit.
_FINER_BITS = 3


def with_residual_terms(job: Job, budget: Budget, training_set: TrainingSet, model: Model) -> Model:
    """The model with further terms for as long as they clearly cut the held-out error.

    Its network must have a feature for each of the training set's inputs, and then its thresholds. With
    `--like`, the arithmetic and the target's scale and offset stay as they are.
    """
    if model.task.classifies or job.settings.orders != "auto" or training_set.rows < _FEWEST_ROWS:
        return model
    examples, rows = training_set.searched.sample(_ROWS)
    labels = examples.labels * training_set.target.scale + training_set.target.offset
    examples, held = replace(examples, labels=labels), training_set.folds[0, rows] % 3 == 0
    if _error(model, examples) > _ROUNDING_MAY_LIMIT * training_set.target.scale**2 or not held.any():
        return model
    best = _rounds(job, budget, model, examples, held)
    added = sum(term not in model.network.outputs[0] for term in best.network.outputs[0])
    note = counted(added, "residual term") if added else None
    if (added or model.history.encoding) and not training_set.like:
        # The search may have spent many products on what a few shifted terms do better, also on new rows.
        blank = replace(model, network=structs.replace(model.network, outputs=((Term(({},)),),)))
        fresh = _rounds(job, budget, blank, examples, held)
        smaller = fresh.network.nonzero_weights < best.network.nonzero_weights
        if _error(fresh, examples) < (1 / _LEFT if smaller else _LEFT) * _error(best, examples):
            best, note = fresh, "terms refitted one after another, each to what the others leave"
    notes = *model.history.encoding, *([note] if note else [])
    return replace(best, history=structs.replace(model.history, encoding=notes))


def _rounds(job: Job, budget: Budget, model: Model, examples: Examples, held: np.ndarray) -> Model:
    rng, arithmetic = job.stream("residual"), model.network.arithmetic
    for _ in range(_ROUNDS):
        coarse = model.network.arithmetic == arithmetic and model.network.nonzero_weights
        finer = _finer(model, examples) if coarse and job.settings.like is None else model
        longer = _extended(job, budget, finer, examples, held, rng)
        if longer is None or _error(longer, examples) > _LEFT * _error(model, examples):
            break
        model = longer
    return model


def _left(model: Model, examples: Examples) -> np.ndarray:
    return examples.labels - model.target.values(compiled(model.network)(examples.inputs))


def _error(model: Model, examples: Examples) -> float:
    return examples.mean(_left(model, examples) ** 2)


def _finer(model: Model, examples: Examples) -> Model:
    """The same function with a finer score, as far as rows twice as far out do not saturate."""
    network, arithmetic = model.network, model.network.arithmetic
    far = (2 * examples.inputs.astype(np.int32)).clip(network.input_range[0], network.input_range[-1])
    # Each unit alone, and each part of a product.
    parts = {
        str(units): structs.replace(network, outputs=((Term(units),),))
        for term in network.outputs[0]
        for end in range(1, len(term.units) + 1)
        for units in (term.units[:end], term.units[end - 1 : end])
    }
    peak = max(np.abs(part.scores(far)).max() for part in parts.values())
    spare = arithmetic.unit_bits - 1 - int(peak).bit_length()
    bits = max(min(spare, _FINER_BITS, arithmetic.unit_shift), 0)
    finer = structs.replace(
        arithmetic, unit_shift=arithmetic.unit_shift - bits, product_shift=arithmetic.product_shift + bits
    )
    return replace(
        model,
        network=structs.replace(network, arithmetic=finer),
        target=structs.replace(model.target, scale=model.target.scale / 2**bits),
    )


def _extended(
    job: Job, budget: Budget, model: Model, examples: Examples, held: np.ndarray, rng: np.random.Generator
) -> Model | None:
    """The model and the small network that best fits what it leaves, if there is one that does."""
    left = _left(model, examples)
    is_free = job.settings.like is None
    left -= examples.mean(left) * is_free
    if not (spread := math.sqrt(examples.mean(left**2))):
        return None
    network = model.network
    inputs = list(range(network.inputs)) if network.inputs <= _MAX_INPUTS else network.read_inputs or [0]
    own, bits = replace(examples, labels=left / spread), network.arithmetic.feature_bits
    # A table that is all one fold is the whole truth.
    training, unseen = (
        Descent(Rows(own.take(held if held.all() else ~held), bits), rng, _DECAY),
        own.take(held),
    )
    merits = {}
    for shape in _shapes(network, inputs):
        fitted = plain_fit(shape, training, steps_for(len(own), shape.weights), inputs)
        error = unseen.error(logits_for(fitted, unseen, bits))
        if error < _LEFT * unseen.mean(unseen.labels**2):
            # What rounding its own weights leaves is for the next round.
            merits[shape] = (error + 0.003) * math.sqrt(shape.weights)
    for shape in sorted(merits, key=merits.__getitem__):
        descent, steps = Descent(Rows(own, bits), rng, _DECAY), steps_for(len(own), shape.weights)
        fitted = balanced(plain_fit(shape, descent, steps, inputs))
        wanted = spread * least_harmful(fitted, descent, gains_for(fitted, network.arithmetic)).step
        if is_free and not network.nonzero_weights:
            model = replace(model, target=structs.replace(model.target, scale=wanted))
        shift = min(max(math.floor(math.log2(model.target.scale / wanted)), 0), MAX_SHIFT)
        scale = Scale(network.arithmetic, model.target.scale / spread / 2**shift)
        small = rounded(fitted, descent, scale, 0, RATE / 4, steps // 2).network(model.encoder, model.task)
        longer = replace(model, network=_joined(network, small, shift))
        if budget.holds(longer.network, longer.encoder):
            offset = longer.target.offset + examples.mean(_left(longer, examples)) * is_free
            return replace(longer, target=structs.replace(longer.target, offset=offset))
    return None


def _shapes(network: Network, inputs: list[int]) -> list[Shape]:
    thresholds = (network.features[number] for number in network.read_features)
    links = [Link(inputs.index(f.input), f.above) for f in thresholds if isinstance(f, Threshold)]
    flags = [place for place, source in enumerate(inputs) if source in network.flags]
    return [
        Shape.of(network.arithmetic, len(inputs), 0, orders, own, flags)
        for orders in _ORDERS
        for own in ([[], links] if links else [[]])
        if len(orders) + len(network.outputs[0]) <= MAX_TERMS
    ]


def _joined(network: Network, small: Network, shift: int) -> Network:
    numbers = [network.features.index(feature) for feature in small.features]
    terms = (
        Term(tuple({numbers[old]: weight for old, weight in unit.items()} for unit in term.units), shift)
        for term in small.outputs[0]
    )
    live = tuple(term for term in (*network.outputs[0], *terms) if term.is_live)
    return structs.replace(network, outputs=(live or network.outputs[0],))
