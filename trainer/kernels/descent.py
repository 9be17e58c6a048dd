"""Adam on a float copy of the network that sees the integer model's rounding and saturation."""

from typing import NamedTuple

import numpy as np

from .lanes import BLOCK, Lanes, floats, floor, greatest, least, load, splat, sqrt, store, total, where
from .random_numbers import below
from .target import inline, kernel, routine

_MOMENTUM, _MEMORY = 0.9, 0.99


class Rounding(NamedTuple):
    """The rounding and saturation that a float fit sees.

    Units and products are rounded down to 1 / `grid`, and held within `*_limit`. A logit, or a predicted
    value, is `gain` times a score.
    """

    term_ends: np.ndarray
    grid: float
    unit_limit: float
    product_limit: float
    gain: float
    regression: bool


class Batches(NamedTuple):
    """The training rows, in blocks.

    `inputs` is [block, input, row]. The network sees `(one, inputs, links) * scale - centres`. In training,
    inputs gain `noise` times `jitter`, and links then gain `noise` times `link_jitter`.
    """

    inputs: np.ndarray
    one: float
    links: np.ndarray
    jitter: float
    link_jitter: float
    noise: np.ndarray
    random: np.ndarray
    scale: float
    centres: np.ndarray
    labels: np.ndarray
    weights: np.ndarray


class Parameters(NamedTuple):
    """The weights and Adam's state.

    Flat arrays, one item for each weight. `free` is 0 for a weight that must not move. With `levels`, a
    weight `w` in -1..1 acts as the level at that place along the table.
    """

    weights: np.ndarray
    free: np.ndarray
    decays: np.ndarray
    levels: np.ndarray
    acting: np.ndarray
    gradient: np.ndarray
    mean: np.ndarray
    square: np.ndarray


class Activations(NamedTuple):
    """One block's inputs, units, running products and scores, each as [item, row]."""

    inputs: np.ndarray
    units: np.ndarray
    products: np.ndarray
    scores: np.ndarray


@inline
def _narrow(values: Lanes, grid: float, limit: float) -> Lanes:
    return least(greatest(floor(values * grid) * (1 / grid), -limit), limit - 1 / grid)


@inline
def _unless_saturated(slope: Lanes, values: Lanes, grid: float, limit: float) -> Lanes:
    """A saturated value passes on only the slope that would bring it back."""
    return where(where(slope > 0, values > -limit, values < limit - 1 / grid), slope, 0.0)


@inline
def _noise(data: Batches) -> Lanes:
    return load(data.noise, below(data.random, len(data.noise) - BLOCK))


@routine
def _present(data: Batches, block: int, inputs: np.ndarray) -> None:
    count = data.inputs.shape[1]
    store(inputs, 0, data.one)
    for index in range(count):
        noise = _noise(data) * data.jitter
        store(inputs, (1 + index) * BLOCK, floats(load(data.inputs, (block * count + index) * BLOCK)) + noise)
    for index in range(len(data.links)):
        above = load(inputs, (1 + data.links[index, 0]) * BLOCK) > data.links[index, 1] + 0.5
        noise = _noise(data) * data.link_jitter if data.link_jitter else splat(0.0)
        store(inputs, (1 + count + index) * BLOCK, where(above, data.one, 0.0) + noise)
    for index in range(len(inputs)):
        store(inputs, index * BLOCK, load(inputs, index * BLOCK) * data.scale - data.centres[index])


@routine
def _forward(form: Rounding, data: Batches, block: int, weights: np.ndarray, seen: Activations) -> None:
    fan_in, units = len(seen.inputs), len(seen.units) // len(seen.scores)
    _present(data, block, seen.inputs)
    for output in range(len(seen.scores)):
        score, product, first = splat(0.0), splat(0.0), output * units
        for end in form.term_ends:
            for unit in range(first, output * units + end):
                value, own = splat(0.0), weights[unit * fan_in :]
                for index in range(fan_in):
                    value += load(seen.inputs, index * BLOCK) * own[index]
                value = _narrow(value, form.grid, form.unit_limit)
                product = value if unit == first else _narrow(product * value, form.grid, form.product_limit)
                store(seen.units, unit * BLOCK, value)
                store(seen.products, unit * BLOCK, product)
            score += product
            first = output * units + end
        store(seen.scores, output * BLOCK, score * form.gain)


@inline
def _exp(negative: Lanes) -> Lanes:
    power = greatest(negative, -30.0) * (1 / 256) + 1.0
    for _ in range(8):
        power = power * power
    return power


@routine
def _store_errors(form: Rounding, data: Batches, block: int, scores: np.ndarray) -> None:
    """Replace the logits by the weighted loss's slope along each score."""
    labels, weights = load(data.labels, block * BLOCK), load(data.weights, block * BLOCK) * form.gain
    if form.regression:
        store(scores, 0, (load(scores, 0) - labels) * weights)
        return
    # With two classes the first has a logit of zero, and the second has the only score.
    two = len(scores) == 1
    top = splat(0.0 if two else -1e30)
    for output in range(len(scores)):
        top = greatest(top, load(scores, output * BLOCK))
    mass = _exp(0.0 - top) if two else splat(0.0)
    for output in range(len(scores)):
        odds = _exp(load(scores, output * BLOCK) - top)
        store(scores, output * BLOCK, odds)
        mass += odds
    share = weights / mass
    for output in range(len(scores)):
        wanted = where(labels == output + two, weights, 0.0)
        store(scores, output * BLOCK, load(scores, output * BLOCK) * share - wanted)


@routine
def _backward(form: Rounding, seen: Activations, gradient: np.ndarray) -> None:
    fan_in, units = len(seen.inputs), len(seen.units) // len(seen.scores)
    for output in range(len(seen.scores)):
        first = output * units
        for end in form.term_ends:
            slope = load(seen.scores, output * BLOCK)
            for unit in range(output * units + end - 1, first - 1, -1):
                value, local = load(seen.units, unit * BLOCK), slope
                if unit > first:
                    product = load(seen.products, unit * BLOCK)
                    slope = _unless_saturated(slope, product, form.grid, form.product_limit)
                    local, slope = slope * load(seen.products, (unit - 1) * BLOCK), slope * value
                local = _unless_saturated(local, value, form.grid, form.unit_limit)
                own = gradient[unit * fan_in :]
                for index in range(fan_in):
                    own[index] += total(load(seen.inputs, index * BLOCK) * local)
            first = output * units + end


@routine
def _quantise(state: Parameters) -> None:
    half = np.float32(len(state.levels) // 2)
    for index in range(len(state.weights) if len(state.levels) else 0):
        state.acting[index] = state.levels[np.uint32(state.weights[index] * half + half)]


@kernel
def descend(
    form: Rounding,
    data: Batches,
    state: Parameters,
    seen: Activations,
    schedule: np.ndarray,
    rates: np.ndarray,
    logits: np.ndarray,
) -> None:
    """Take a step of `rates[step]` on the blocks `schedule[step]`, then fill the blocks of `logits`."""
    acting, limit = (state.acting, 1.0) if len(state.levels) else (state.weights, 1e6)
    for step in range(len(schedule)):
        _quantise(state)
        for block in schedule[step]:
            _forward(form, data, block, acting, seen)
            _store_errors(form, data, block, seen.scores)
            _backward(form, seen, state.gradient)
        for at in range(0, len(state.weights), BLOCK):
            weights = load(state.weights, at)
            slope = load(state.gradient, at) + load(state.decays, at) * weights
            # The small constants keep idle weights out of the slow subnormal range.
            mean = load(state.mean, at) * _MOMENTUM + slope * (1 - _MOMENTUM) + 1e-24
            square = load(state.square, at) * _MEMORY + (slope * slope + 1e-24) * (1 - _MEMORY)
            weights = weights - mean / sqrt(square) * load(state.free, at) * rates[step]
            store(state.weights, at, least(greatest(weights, -limit), limit))
            store(state.mean, at, mean)
            store(state.square, at, square)
            store(state.gradient, at, 0.0)
    _quantise(state)
    for block in range(len(logits)):
        _forward(
            form, data, block, acting, Activations(seen.inputs, seen.units, seen.products, logits[block])
        )


def bias_correction(steps: np.ndarray) -> np.ndarray:
    """What Adam's rate is multiplied by, at steps counted from 1, because its averages start at zero."""
    return np.sqrt(1 - _MEMORY**steps) / (1 - _MOMENTUM**steps)
