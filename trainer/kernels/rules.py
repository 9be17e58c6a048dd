"""The classical Pi-Sigma learning rules, which change the weights after every row."""

import numpy as np

from .random_numbers import below
from .target import kernel, routine

RULES = "randomised", "asynchronous", "simultaneous"
_RANDOMISED, _ASYNCHRONOUS, _SIMULTANEOUS = range(3)


@routine
def _sum(weights: np.ndarray, inputs: np.ndarray) -> float:
    value = 0.0
    for index in range(len(inputs)):
        value += weights[index] * inputs[index]
    return value


@routine
def _slope(sums: np.ndarray, term_ends: np.ndarray, unit: int, target: float, analog: bool) -> float:
    """`(t - y) * act' * (product of the term's other units)`. Type II has no activation."""
    net, others, first = 0.0, 1.0, 0
    for end in term_ends:
        product = 1.0
        for factor in range(first, end):
            product *= sums[factor]
            if first <= unit < end and factor != unit:
                others *= sums[factor]
        net, first = net + product, end
    value = np.tanh(net) if analog else net
    return (target - value) * (1 - value * value if analog else 1.0) * others


@kernel
def learn(
    weights: np.ndarray,
    term_ends: np.ndarray,
    inputs: np.ndarray,
    targets: np.ndarray,
    rates: np.ndarray,
    order: np.ndarray,
    rule: int,
    analog: bool,
    sums: np.ndarray,
    random: np.ndarray,
) -> None:
    """Show one output's [unit, fan_in] `weights` the rows in `order`, each at its own rate."""
    units = len(weights)
    for place in range(len(order)):
        row = int(order[place])
        for unit in range(units):
            sums[unit] = _sum(weights[unit], inputs[row])
        first = below(random, units) if rule == _RANDOMISED else 0
        for unit in range(first, first + 1 if rule == _RANDOMISED else units):
            change = rates[row] * _slope(sums, term_ends, unit, targets[row], analog)
            for index in range(weights.shape[1]):
                weights[unit, index] += change * inputs[row, index]
            if rule == _ASYNCHRONOUS:
                sums[unit] = _sum(weights[unit], inputs[row])
