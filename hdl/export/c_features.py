"""A network's features as loops over tables, which fill one C array."""

from collections import defaultdict
from typing import NamedTuple

from ...model import Bit, Flag, Gate, Network, One, Scaled, Threshold, Wire
from ...model.features import Simple


class FeatureLoop(NamedTuple):
    """A C `expression` that gives `length` features, one for each entry `i` of the `tables`."""

    expression: str
    length: int
    tables: dict[str, list[int]]


def feature_loops(network: Network, prefix: str) -> tuple[list[FeatureLoop], dict[int, int]]:
    """The loops, and where each needed feature then stands in the array.

    What is made of one input comes first, a kind after another. The gates follow, and read the array.
    """
    one, needed = network.arithmetic.one, {n: network.features[n] for n in network.needed_features or [0]}
    gates = {Wire(number): gate for number, gate in needed.items() if isinstance(gate, Gate)}
    alike: dict[str, dict[Simple | Bit | Wire, dict[str, int]]] = defaultdict(dict)
    for part in *needed.values(), *(bit for gate in gates.values() for bit in gate.bits):
        if not isinstance(part, Gate | Wire):
            expression, entries = _of_one_input(part, one, prefix)
            alike[expression][part] = entries
    in_order = [*(part for members in alike.values() for part in members), *gates]
    places = {part: place for place, part in enumerate(in_order)}

    width = max((len(gate.bits) for gate in gates.values()), default=0)
    case = f"\n{' ' * 12}| ".join(f"(features[bit{at}[i]] != 0) << {at}" for at in range(width))
    for wire, gate in gates.items():
        bits = {f"bit{at}": places[gate.bits[at % len(gate.bits)]] for at in range(width)}
        table = gate.full_table() % (1 << (1 << width))
        alike[f"(table[i] >> ({case}) & 1) ? {one} : 0"][wire] = {"table": table} | bits

    loops = []
    for expression, members in alike.items():
        rows = list(members.values())
        tables = {name: [row[name] for row in rows] for name in rows[0]}
        loops.append(FeatureLoop(expression, len(rows), tables))
    return loops, {n: places[Wire(n) if isinstance(each, Gate) else each] for n, each in needed.items()}


def _of_one_input(feature: Simple | Bit, one: int, prefix: str) -> tuple[str, dict[str, int]]:
    """The feature as a C expression, and its entry `i` in each table that the expression reads."""
    match feature:
        case One():
            return str(one), {}
        case Scaled():
            value = "inputs[input[i]]"
            shifted = f"{prefix}_shift({value}, {feature.shift})" if feature.shift else value
            return shifted, {"input": feature.input}
        case Flag():
            return f"inputs[input[i]] > 0 ? {one} : 0", {"input": feature.input}
        case Threshold():
            entries = {"input": feature.input, "above": feature.above}
            return f"inputs[input[i]] > above[i] ? {one} : 0", entries
        case Bit():
            entries = {"input": feature.input, "place": feature.place}
            return "(unsigned)inputs[input[i]] >> place[i] & 1u", entries
