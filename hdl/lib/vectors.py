"""Inputs and weights that drive a core to its limits."""

import itertools
from collections.abc import Iterator

import numpy as np
from msgspec.structs import replace

from ...model import Flag, Gate, Network, Scaled, Term, Threshold
from ...model.arithmetic import input_one
from ...model.features import MAX_GATE_BITS, Condition, Part, simple_features

_CANDIDATE_ROWS = 512


def extreme_inputs(network: Network, count: int, seed: int = 0) -> np.ndarray:
    """[row, input] encoded inputs. Every few rows repeat the kinds, so a short run still has each of them."""
    rng, inputs, units = np.random.default_rng(seed), network.inputs, list(network.units)
    low, high = network.input_range[0], network.input_range[-1]
    thresholds = [feature for feature in network.features if isinstance(feature, Threshold)]
    gates = [] if network.is_layered else [f for f in network.features if isinstance(f, Gate)]
    conjunctions, covering = (
        [own for gate in gates for own in gate.conjunctions if own],
        _covering(network, rng),
    )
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
        if network.is_layered:
            rows += itertools.islice(covering, 5)
    return _with_whole_flags(network, np.array(rows[:count], np.int16))


def _with_whole_flags(network: Network, rows: np.ndarray) -> np.ndarray:
    flags = list(network.flags)
    rows[:, flags] = (rows[:, flags] > 0) * input_one(network.input_bits)
    return rows


def _covering(network: Network, rng: np.random.Generator) -> Iterator[np.ndarray]:
    """Of many random rows, each time the one that reaches the most and rarest new entries of gates' tables.

    No row can be built backwards from a deep gate, as one can from a conjunction.
    """
    bounds = network.input_range
    rows = rng.integers(bounds.start, bounds.stop, (_CANDIDATE_ROWS, network.inputs), np.int16)
    thresholds = [each for each in simple_features(network.features) if isinstance(each, Threshold)]
    for threshold in thresholds:
        near = rng.integers(len(rows), size=4 + len(rows) * network.inputs // (4 * len(thresholds)))
        rows[near, threshold.input] = np.minimum(
            threshold.above + rng.integers(2, size=len(near)), bounds[-1]
        )
    values = network.feature_values(_with_whole_flags(network, rows))
    gates = [feature for feature in network.features if isinstance(feature, Gate)]
    cases = np.column_stack([gate.cases(rows, network.arithmetic, values) for gate in gates])
    entries = cases + (np.arange(len(gates)) << MAX_GATE_BITS)
    rarity = 1 / np.bincount(entries.ravel()).clip(1)
    while True:
        worth = rarity.copy()
        while (gains := worth[entries].sum(axis=1)).any():
            worth[entries[best := gains.argmax()]] = 0
            yield rows[best]


def _around(
    conjunctions: list[tuple[Condition, ...]], row: np.ndarray, rng: np.random.Generator, high: int
) -> list[np.ndarray]:
    """The row changed so that some conjunctions just hold, and so that one condition of each just fails."""
    holding, failing, taken = row.copy(), row.copy(), set()
    for conditions in (conjunctions[at] for at in rng.permutation(len(conjunctions))):
        cuts = [(bit, wanted) for bit, wanted in conditions if isinstance(bit, Flag | Threshold)]
        if taken.isdisjoint(read := [bit.input for bit, _ in cuts]):
            taken.update(read)
            for bit, wanted in cuts:
                holding[bit.input] = failing[bit.input] = min(bit.above + wanted, high)
            bit, wanted = cuts[rng.integers(len(cuts))]
            failing[bit.input] = min(bit.above + (not wanted), high)
    return [holding, failing]


def extreme_weights(network: Network, seed: int = 0) -> Network:
    """Another program of no more steps: units all lowest, all highest or random, and some thresholds moved.

    Some terms are zero, and where that takes no more steps the last two outputs tie. A layered network's
    gates get other tables.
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

    def moved(each: Part) -> Part:
        if isinstance(each, Gate):
            # Where gates are looked up, another table takes no more room.
            flips = int(rng.integers(1 << (1 << len(each.bits)))) if network.is_layered else 0
            return replace(each, bits=tuple(map(moved, each.bits)), table=each.table ^ flips)
        if isinstance(each, Threshold) and network.input_range[0] < each.above < network.input_range[-1]:
            return replace(each, above=each.above - 1)
        return each

    return replace(network, features=tuple(map(moved, network.features)), outputs=tuple(outputs))
