"""Adam on a sparse float network that sees the integer model's rounding and saturation."""

# Numba's scalars stand where the annotations say int and float.
# pyright: reportArgumentType=false

from typing import NamedTuple

import numpy as np

from .lanes import BLOCK, Lanes, floats, floor, greatest, least, load, splat, store, total, where
from .random_numbers import below
from .target import inline, kernel, routine

_MOMENTUM, _MEMORY = np.float32(0.9), np.float32(0.99)
# It keeps idle weights out of the slow subnormal range.
_TINY = np.float32(1e-24)
# The fields of a gate's literal. It holds if `(input - above - 0.5) * sense` is positive. Sense 0 is unused.
INPUT, ABOVE, SENSE = range(3)


class Connections(NamedTuple):
    """A sparse network's structure. Each `*_ends` gives, for each part, where its members end.

    The features are the constant one, the inputs, and then the `gates`, which are [gate, literal, field].
    Only the `read` inputs are made.
    """

    term_ends: np.ndarray
    unit_ends: np.ndarray
    weight_ends: np.ndarray
    features: np.ndarray
    read: np.ndarray
    gates: np.ndarray


class Rounding(NamedTuple):
    """The integer arithmetic, as a float fit sees it.

    A unit is its sum times its item of `unit_scales`. Units and products are rounded down to 1 / `grid`
    unless that is 0, and held within `*_limit`. A logit, or a predicted value, is `gain` times a score.
    """

    unit_scales: np.ndarray
    grid: float
    unit_limit: float
    product_limit: float
    gain: float


class Batches(NamedTuple):
    """Shuffled rows, whose first block follows the last row again.

    `inputs` is [input, row]. An input is `fine` times a stored one, plus its `jitters` times noise, rounded
    down and held within `low` and `high`. The network sees it times `scale`. Each literal has noise of its
    own, by `blurs`. A gate that holds is 2, and gains `gate_jitter` times noise.
    """

    inputs: np.ndarray
    labels: np.ndarray
    weights: np.ndarray
    regression: bool
    fine: float
    low: float
    high: float
    scale: float
    jitters: np.ndarray
    blurs: np.ndarray
    gate_jitter: float
    noise: np.ndarray
    random: np.ndarray


class Parameters(NamedTuple):
    """The weights and Adam's state. A weight whose `free` is 0 stays, and none passes its `limits`."""

    weights: np.ndarray
    mean: np.ndarray
    square: np.ndarray
    free: np.ndarray
    decays: np.ndarray
    limits: np.ndarray
    gradient: np.ndarray


class Activations(NamedTuple):
    """One block's features, units, running products and scores, each as [item, row]."""

    features: np.ndarray
    units: np.ndarray
    products: np.ndarray
    scores: np.ndarray


@inline
def _narrow(values: Lanes, grid: float, limit: float) -> Lanes:
    if grid:
        return least(greatest(floor(values * grid) * (1 / grid), -limit), limit - 1 / grid)
    return least(greatest(values, -limit), limit)


@inline
def _unless_saturated(slope: Lanes, values: Lanes, grid: float, limit: float) -> Lanes:
    """A saturated value passes on only the slope that would bring it back."""
    top = limit - 1 / grid if grid else limit
    return where(where(slope > 0, values > -limit, values < top), slope, 0.0)


@inline
def _noise(data: Batches) -> Lanes:
    return load(data.noise, below(data.random, len(data.noise) - BLOCK))


@inline
def _noisy_input(data: Batches, index: int, row: int, spread: float) -> Lanes:
    values = floats(load(data.inputs, index * data.inputs.shape[1] + row)) * data.fine + 0.5 * data.fine
    return values + _noise(data) * spread


@routine
def _present(wiring: Connections, data: Batches, row: int, features: np.ndarray) -> None:
    count = len(data.inputs)
    store(features, 0, 2.0)
    for index in wiring.read:
        values = floor(_noisy_input(data, index, row, data.jitters[index]))
        store(features, (1 + index) * BLOCK, least(greatest(values, data.low), data.high) * data.scale)
    for gate in range(len(wiring.gates)):
        margin = splat(1.0)
        for place in range(wiring.gates.shape[1]):
            sense = wiring.gates[gate, place, SENSE]
            if sense:
                index, edge = wiring.gates[gate, place, INPUT], wiring.gates[gate, place, ABOVE] + 1.0
                values = _noisy_input(data, index, row, data.blurs[index])
                margin = least(margin, (values - edge) * sense)
        values = where(margin > 0, 2.0, 0.0)
        if data.gate_jitter:
            values += _noise(data) * data.gate_jitter
        store(features, (1 + count + gate) * BLOCK, values)


@routine
def _forward(wiring: Connections, form: Rounding, weights: np.ndarray, seen: Activations) -> None:
    term = unit = weight = np.uintp(0)
    one = np.uintp(1)
    for output in range(len(wiring.term_ends)):
        score = splat(0.0)
        while term < wiring.term_ends[output]:
            product, first = splat(0.0), unit
            while unit < wiring.unit_ends[term]:
                value = splat(0.0)
                while weight < wiring.weight_ends[unit]:
                    value += load(seen.features, wiring.features[weight] * BLOCK) * weights[weight]
                    weight += one
                value = _narrow(value * form.unit_scales[unit], form.grid, form.unit_limit)
                product = value if unit == first else _narrow(product * value, form.grid, form.product_limit)
                store(seen.units, np.intp(unit) * BLOCK, value)
                store(seen.products, np.intp(unit) * BLOCK, product)
                unit += one
            score += product
            term += one
        store(seen.scores, output * BLOCK, score * form.gain)


@inline
def _exp(negative: Lanes) -> Lanes:
    power = greatest(negative, -30.0) * (1 / 256) + 1.0
    for _ in range(8):
        power = power * power
    return power


@routine
def _store_errors(data: Batches, row: int, scores: np.ndarray) -> None:
    """Replace the logits by the weighted loss's slope along each."""
    labels, weights = load(data.labels, row), load(data.weights, row)
    if data.regression:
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
def _backward(wiring: Connections, form: Rounding, seen: Activations) -> None:
    """Replace each unit's value by the loss's slope along its sum."""
    term = first = 0
    for output in range(len(wiring.term_ends)):
        while term < np.intp(wiring.term_ends[output]):
            slope, end = load(seen.scores, output * BLOCK) * form.gain, np.intp(wiring.unit_ends[term])
            for unit in range(end - 1, first - 1, -1):
                value, local = load(seen.units, unit * BLOCK), slope
                if unit > first:
                    product = load(seen.products, unit * BLOCK)
                    slope = _unless_saturated(slope, product, form.grid, form.product_limit)
                    local, slope = slope * load(seen.products, (unit - 1) * BLOCK), slope * value
                local = _unless_saturated(local, value, form.grid, form.unit_limit)
                store(seen.units, unit * BLOCK, local * form.unit_scales[unit])
            term, first = term + 1, end


@routine
def _add_gradient(wiring: Connections, seen: Activations, gradient: np.ndarray) -> None:
    weight = np.uintp(0)
    for unit in range(len(wiring.weight_ends)):
        slope = load(seen.units, unit * BLOCK)
        while weight < wiring.weight_ends[unit]:
            gradient[weight] += total(load(seen.features, wiring.features[weight] * BLOCK) * slope)
            weight += np.uintp(1)


@routine
def _step(state: Parameters, rate: float, share: float) -> None:
    weights, gradient, one = state.weights, state.gradient, np.float32(1)
    for index in range(len(weights)):
        slope = gradient[index] * share + state.decays[index] * weights[index]
        mean = state.mean[index] * _MOMENTUM + slope * (one - _MOMENTUM) + _TINY
        square = state.square[index] * _MEMORY + (slope * slope + _TINY) * (one - _MEMORY)
        weight = weights[index] - mean / np.sqrt(square) * state.free[index] * rate
        weights[index] = min(max(weight, -state.limits[index]), state.limits[index])
        state.mean[index], state.square[index], gradient[index] = mean, square, 0


@kernel
def descend(
    wiring: Connections,
    form: Rounding,
    data: Batches,
    state: Parameters,
    seen: Activations,
    rates: np.ndarray,
    row: int,
    blocks: int,
) -> int:
    """Take a step of each of `rates` on the next `blocks` from `row`, and give the row that is next."""
    for rate in rates:
        for _ in range(blocks):
            _present(wiring, data, row, seen.features)
            _forward(wiring, form, state.weights, seen)
            _store_errors(data, row, seen.scores)
            _backward(wiring, form, seen)
            _add_gradient(wiring, seen, state.gradient)
            row = (row + BLOCK) % (len(data.labels) - BLOCK)
        _step(state, rate, np.float32(1 / (blocks * BLOCK)))
    return row


@kernel
def survey(
    wiring: Connections,
    form: Rounding,
    data: Batches,
    weights: np.ndarray,
    seen: Activations,
    row: int,
    as_slopes: bool,
    logits: np.ndarray,
    offered: np.ndarray,
    slopes: np.ndarray,
) -> None:
    """Fill the [block, output, row] `logits` from `row` on, or `as_slopes` the loss's slopes along them.

    If features are then `offered`, also add up the loss's slope along a weight on each in each unit, as
    [unit, feature]. A further row and column get the features' and the units' slopes' sums of squares.
    """
    units = len(wiring.weight_ends)
    for block in range(len(logits)):
        _present(wiring, data, row, seen.features)
        _forward(wiring, form, weights, seen)
        if as_slopes:
            _store_errors(data, row, seen.scores)
        for output in range(len(seen.scores)):
            store(logits[block], output * BLOCK, load(seen.scores, output * BLOCK))
        if len(offered):
            _backward(wiring, form, seen)
            for unit in range(units):
                slope, own = load(seen.units, unit * BLOCK), slopes[unit]
                own[len(offered)] += total(slope * slope)
                for place in range(len(offered)):
                    own[place] += total(load(seen.features, offered[place] * BLOCK) * slope)
            for place in range(len(offered)):
                values = load(seen.features, offered[place] * BLOCK)
                slopes[units, place] += total(values * values)
        row = (row + BLOCK) % (len(data.labels) - BLOCK)
