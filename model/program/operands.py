"""The operands that the front end makes of some features, in the order in which their inputs arrive."""

import functools
from collections.abc import Iterable, Mapping

from msgspec import Struct

from ..features import (
    MAX_GATE_BITS,
    Bit,
    Condition,
    Feature,
    Flag,
    Gate,
    One,
    Scaled,
    Simple,
    Threshold,
    Wire,
)
from ..network import Network

# What must hold of each input, in the inputs' order.
Conjunction = tuple[Condition, ...]


class Check(Struct, frozen=True):
    """One condition of a conjunction. The first makes the operand `target`, and a later one may zero it."""

    condition: Condition
    target: int

    @property
    def reads(self) -> tuple[int, ...]:
        return self.condition.bit.reads


class Lookup(Struct, frozen=True):
    """A gate of a layered network: its `table` over four earlier operands, the `sources`.

    An unused source is 0. The last input, which it `reads`, waits on the bus until the gates are done.
    """

    sources: tuple[int, ...]
    table: int
    reads: tuple[int, ...]


Operand = Simple | Bit | Check | Lookup
# What has one operand, which steps and lookups can name. A wire stands for a gate that is looked up.
Part = Simple | Bit | Conjunction | Wire


def parts_of_feature(network: Network, number: int) -> Mapping[Part, Feature]:
    """The parts that add up to a feature, each as the front end makes it and as a feature of its own.

    A feature that is always zero may have none.
    """
    feature = network.features[number]
    if isinstance(feature, Gate) and network.is_layered:
        return {Wire(number): feature}
    return _lowered(feature, network.input_range)


# A search lowers the same features again and again.
@functools.lru_cache(1 << 14)
def _lowered(feature: Feature, input_range: range) -> Mapping[Part, Feature]:
    top = input_range[-1]
    if not isinstance(feature, Gate):
        return {} if _never_holds(feature, top) else {feature: feature}
    parts, conjunctions = {}, feature.conjunctions
    for conjunction in conjunctions:
        conditions = _tightest(conjunction, top)
        if conditions == ():
            # It always holds, but a learner would take a weight on the constant one for a bias.
            bits = (Threshold(feature.reads[0], input_range[0]),)
            return {**_lowered(Gate(bits, 0b01), input_range), **_lowered(Gate(bits, 0b10), input_range)}
        if conditions:
            parts[_plain(conditions)] = (
                feature if len(conjunctions) == 1 else Gate.conjunction(*zip(*conjunction, strict=True))
            )
    return parts


def _never_holds(part: Part, top: int) -> bool:
    """No record can hold such a threshold."""
    return isinstance(part, Threshold) and part.above >= top


def _tightest(conjunction: Conjunction, top: int) -> Conjunction | None:
    """At most a lower and an upper bound for each input, or None if no row can meet them."""
    bounds: dict[tuple[int, bool], int] = {}
    for bit, wanted in conjunction:
        assert isinstance(bit, Flag | Threshold)
        bounds[bit.input, wanted] = (max if wanted else min)(
            bounds.get((bit.input, wanted), bit.above), bit.above
        )
    if any(wanted and above >= bounds.get((place, False), top) for (place, wanted), above in bounds.items()):
        return None
    return tuple(
        Condition(Threshold(place, above), wanted)
        for (place, wanted), above in sorted(bounds.items())
        if above < top
    )


def _plain(conditions: Conjunction) -> Part:
    """A lone threshold shares its operand, and needs no core that has gates."""
    return conditions[0].bit if len(conditions) == 1 and conditions[0].wanted else conditions


def laid_out(parts: Iterable[Part], network: Network) -> tuple[list[Operand], dict[Part, int]]:
    """The operands, and the number of each part's own.

    They are the constant one, then each input's, one at least, and then the gates that are looked up.
    """
    parts, top = list(parts), network.input_range[-1]
    behind = network.with_gates_behind(part.feature for part in parts if isinstance(part, Wire))
    gates = {Wire(number): gate for number in behind if isinstance(gate := network.features[number], Gate)}
    parts += [bit for gate in gates.values() for bit in gate.bits if not _never_holds(bit, top)]
    by_input: list[list[tuple[Part, Condition | None]]] = [[] for _ in range(network.inputs)]
    for part in dict.fromkeys(parts):
        if isinstance(part, tuple):
            for condition in part:
                by_input[condition.bit.reads[0]].append((part, condition))
        elif part.reads:
            by_input[part.reads[0]].append((part, None))
    operands: list[Operand] = [One()]
    numbers: dict[Part, int] = {One(): 0}
    shift = network.input_bits - network.arithmetic.feature_bits
    for place, own in enumerate(by_input):
        for part, condition in own or [(Scaled(place, shift), None)]:
            number = numbers.setdefault(part, len(operands))
            operands.append(Check(condition, number) if condition else part)  # pyright: ignore
    for wire, gate in gates.items():
        sources = [numbers.get(bit, 0) for bit in gate.bits] + [0] * (MAX_GATE_BITS - len(gate.bits))
        table = gate.full_table([place for place, source in enumerate(sources) if not source])
        numbers[wire] = len(operands)
        operands.append(Lookup(tuple(sources), table, (network.inputs - 1,)))
    return operands, numbers
