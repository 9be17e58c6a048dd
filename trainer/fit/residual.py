"""Residual terms: small networks, each with a further shift, that fit what a regression's integers leave."""

import math
from dataclasses import replace

import numpy as np
from msgspec import structs

from ...model import Link, Model, Network, Shape, Term, Threshold
from ...model.arithmetic import MAX_SHIFT
from ...support.limits import MAX_TERMS
from ...support.wording import counted
from ..cluster.stopping import must_stop
from ..data.examples import Examples
from ..data.prediction import compiled
from ..data.training_set import TrainingSet
from ..job import Job
from .gradient import Descent, FloatNetwork, choose_gain, quantise, score_scale
from .hyperparameters import Hyperparameters, follow, steps_for
from .lowering import fits_job, on_all_inputs

_ORDERS = (1,), (1, 2), (1, 2, 3), (2, 3, 4, 5)
_ROUNDS, _ROWS, _FEWEST_ROWS, _MAX_INPUTS, _DECAY = 5, 8000, 30, 64, 0.003
# Above this share of the label's variance, the error is not the rounding's. A round must leave this share.
_ROUNDING_MAY_LIMIT, _LEFT = 0.05, 0.7
# With up to so many more bits after the point, no single input can saturate a unit.
_FINER_BITS = 3


def with_residual_terms(job: Job, training_set: TrainingSet, model: Model) -> Model:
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
    best = _rounds(job, model, examples, held)
    added = sum(term not in model.network.outputs[0] for term in best.network.outputs[0])
    note = counted(added, "residual term") if added else None
    if (added or model.history.encoding) and not training_set.like:
        # The search may have spent many products on what a few shifted terms do better, also on new rows.
        blank = replace(model, network=structs.replace(model.network, outputs=((Term(({},)),),)))
        fresh = _rounds(job, blank, examples, held)
        smaller = fresh.network.nonzero_weights < best.network.nonzero_weights
        if _error(fresh, examples) < (1 / _LEFT if smaller else _LEFT) * _error(best, examples):
            best, note = fresh, "terms refitted one after another, each to what the others leave"
    notes = *model.history.encoding, *([note] if note else [])
    return replace(best, history=structs.replace(model.history, encoding=notes))


def _rounds(job: Job, model: Model, examples: Examples, held: np.ndarray) -> Model:
    rng, arithmetic = job.stream("residual"), model.network.arithmetic
    for _ in range(_ROUNDS):
        coarse = model.network.arithmetic == arithmetic and model.network.nonzero_weights
        finer = _finer(model, examples) if coarse and job.settings.like is None else model
        longer = _extended(job, finer, examples, held, rng)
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
    job: Job, model: Model, examples: Examples, held: np.ndarray, rng: np.random.Generator
) -> Model | None:
    """The model and the small network that best fits what it leaves, if there is one that does."""
    left = _left(model, examples)
    is_free = job.settings.like is None
    left -= examples.mean(left) * is_free
    if not (spread := math.sqrt(examples.mean(left**2))):
        return None
    network = model.network
    inputs = list(range(network.inputs)) if network.inputs <= _MAX_INPUTS else network.read_inputs or [0]
    own = replace(examples, labels=left / spread).select(np.array(inputs))
    # A table that is all one fold is the whole truth.
    training, unseen = own.take(held if held.all() else ~held), own.take(held)
    merits = {}
    for shape in _shapes(network, inputs):
        weights = _fit(shape, training, rng)[1].weights
        error = unseen.error(Descent(shape, unseen, rng).logits(weights))
        if error < _LEFT * unseen.mean(unseen.labels**2):
            # What rounding its own weights leaves is for the next round.
            merits[shape] = (error + 0.003) * math.sqrt(shape.weights)
    for shape in sorted(merits, key=merits.__getitem__):
        descent, fitted = _fit(shape, own, rng)
        step, wanted = score_scale(shape, spread), choose_gain(fitted, own)
        if is_free and not network.nonzero_weights:
            model = replace(model, target=structs.replace(model.target, scale=step * wanted))
        shift = min(max(math.floor(math.log2(model.target.scale / (step * wanted))), 0), MAX_SHIFT)
        gain, steps = model.target.scale / step / 2**shift, steps_for(len(own), shape.weights) // 3
        small = on_all_inputs(quantise(descent, fitted, gain, steps, _DECAY), inputs, model.encoder)
        longer = replace(model, network=_joined(network, small, shift))
        if fits_job(longer, job):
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


def _fit(shape: Shape, examples: Examples, rng: np.random.Generator) -> tuple[Descent, FloatNetwork]:
    must_stop()
    recipe = Hyperparameters(shape.orders, len(shape.links), shape.fan_in - 1, _DECAY, 0)
    descent = Descent(shape, examples, rng)
    return descent, follow(recipe, descent, steps_for(len(examples), shape.weights))


def _joined(network: Network, small: Network, shift: int) -> Network:
    numbers = [network.features.index(feature) for feature in small.features]
    terms = (
        Term(tuple({numbers[old]: weight for old, weight in unit.items()} for unit in term.units), shift)
        for term in small.outputs[0]
    )
    live = tuple(term for term in (*network.outputs[0], *terms) if term.is_live)
    return structs.replace(network, outputs=(live or network.outputs[0],))
