"""The operands that the front end makes of some features, in the order in which their inputs arrive."""

import functools
from collections.abc import Iterable, Mapping

from msgspec import Struct

from ..features import Condition, Feature, Gate, One, Scaled, Simple, Threshold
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


Operand = Simple | Check
# What has one operand, which steps can name.
Part = Simple | Conjunction


# A search lowers the same features again and again.
@functools.lru_cache(1 << 14)
def lowered(feature: Feature, input_range: range) -> Mapping[Part, Feature]:
    """The parts that add up to a feature, each as the front end makes it and as a feature of its own.

    A feature that is always zero has none.
    """
    top = input_range[-1]
    if not isinstance(feature, Gate):
        return {} if isinstance(feature, Threshold) and feature.above >= top else {feature: feature}
    parts, conjunctions = {}, feature.conjunctions
    for conjunction in conjunctions:
        conditions = _tightest(conjunction, top)
        if conditions == ():
            # It always holds, but a learner would take a weight on the constant one for a bias.
            bits = (Threshold(feature.reads[0], input_range[0]),)
            return {**lowered(Gate(bits, 0b01), input_range), **lowered(Gate(bits, 0b10), input_range)}
        if conditions:
            parts[_plain(conditions)] = (
                feature if len(conjunctions) == 1 else Gate.conjunction(*zip(*conjunction, strict=True))
            )
    return parts


def _tightest(conjunction: Conjunction, top: int) -> Conjunction | None:
    """At most a lower and an upper bound for each input, or None if no row can meet them."""
    bounds: dict[tuple[int, bool], int] = {}
    for bit, wanted in conjunction:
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
    """The constant one and then each input's operands, one at least, and the number of each part's own."""
    by_input: list[list[tuple[Part, Condition | None]]] = [[] for _ in range(network.inputs)]
    for part in dict.fromkeys(parts):
        if isinstance(part, tuple):
            for condition in part:
                by_input[condition.bit.input].append((part, condition))
        elif part.reads:
            by_input[part.reads[0]].append((part, None))
    operands: list[Operand] = [One()]
    numbers: dict[Part, int] = {One(): 0}
    shift = network.input_bits - network.arithmetic.feature_bits
    for place, own in enumerate(by_input):
        for part, condition in own or [(Scaled(place, shift), None)]:
            number = numbers.setdefault(part, len(operands))
            operands.append(Check(condition, number) if condition else part)  # pyright: ignore
    return operands, numbers
