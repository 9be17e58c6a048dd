"""Inputs and weights that drive a core to its limits."""

import numpy as np
from msgspec.structs import replace

from ...model import Gate, Network, Scaled, Term, Threshold
from ...model.arithmetic import input_one
from ...model.features import Condition, Feature


def extreme_inputs(network: Network, count: int, seed: int = 0) -> np.ndarray:
    """[row, input] encoded inputs. Every few rows repeat the kinds, so a short run still has each of them."""
    rng, inputs, units = np.random.default_rng(seed), network.inputs, list(network.units)
    low, high = network.input_range[0], network.input_range[-1]
    thresholds = [feature for feature in network.features if isinstance(feature, Threshold)]
    conjunctions = [own for f in network.features if isinstance(f, Gate) for own in f.conjunctions if own]
    rows = [np.full(inputs, value) for value in (low, high, 0)]
    while len(rows) < count:
        rising = np.zeros(inputs, bool)
        for number, weight in units[rng.integers(len(units))].items():
            if isinstance(feature := network.features[number], Scaled):
                rising[feature.input] = weight > 0
        anywhere, mild = rng.integers(low, high + 1, (2, inputs))
        mild >>= rng.integers(max(network.input_bits - 1, 1))
        on_thresholds = mild.copy()
        for threshold in (thresholds[at] for at in rng.permutation(len(thresholds))):
            on_thresholds[threshold.input] = min(threshold.above + rng.integers(2), high)
        rows += [mild, np.where(rising, high, low), np.where(rising, low, high), anywhere]
        rows += [on_thresholds if thresholds else rng.choice([low, high], inputs)]
        if conjunctions:
            rows += _around(conjunctions, mild, rng, high)
    values, flags = np.array(rows[:count], np.int16), list(network.flags)
    values[:, flags] = (values[:, flags] > 0) * input_one(network.input_bits)
    return values


def _around(
    conjunctions: list[tuple[Condition, ...]], row: np.ndarray, rng: np.random.Generator, high: int
) -> list[np.ndarray]:
    """The row changed so that some conjunctions just hold, and so that one condition of each just fails."""
    holding, failing, taken = row.copy(), row.copy(), set()
    for conditions in (conjunctions[at] for at in rng.permutation(len(conjunctions))):
        if taken.isdisjoint(read := [bit.input for bit, _ in conditions]):
            taken.update(read)
            for bit, wanted in conditions:
                holding[bit.input] = failing[bit.input] = min(bit.above + wanted, high)
            bit, wanted = conditions[rng.integers(len(conditions))]
            failing[bit.input] = min(bit.above + (not wanted), high)
    return [holding, failing]


def extreme_weights(network: Network, seed: int = 0) -> Network:
    """Another program of no more steps: units all lowest, all highest or random, and some thresholds moved.

    Some terms are zero, and where that takes no more steps the last two outputs tie.
    """
    rng, allowed = np.random.default_rng(seed), network.arithmetic.weight_range
    choices = [weight for weight in allowed if weight]

    def changed(term: Term) -> Term:
        kinds = [[allowed[0]], [allowed[-1]], *[choices] * 3]
        units = [
            {f: int(rng.choice(own)) for f in unit} for unit in term.units for own in [kinds[rng.integers(5)]]
        ]
        return Term(({}, *units[1:]) if rng.random() < 0.1 else tuple(units), term.shift)

    outputs = [tuple(map(changed, terms)) for terms in network.outputs]
    if len(outputs) > 1:
        outputs[-2:] = [
            min(outputs[-2:], key=lambda terms: sum(len(u) for term in terms for u in term.units))
        ] * 2

    def moved(each: Feature) -> Feature:
        if isinstance(each, Gate):
            return replace(each, bits=tuple(map(moved, each.bits)))
        if isinstance(each, Threshold) and network.input_range[0] < each.above < network.input_range[-1]:
            return replace(each, above=each.above - 1)
        return each

    return replace(network, features=tuple(map(moved, network.features)), outputs=tuple(outputs))
