"""The steps that compute a network's scores."""

from collections.abc import Iterator, Sequence
from enum import IntEnum
from functools import cached_property
from typing import Literal, NamedTuple

from msgspec.structs import replace

from ..arithmetic import DSP_BITS
from ..network import Network, Term
from .operands import Check, Lookup, laid_out, parts_of_feature

# Which zero weights get a step all the same, so that a learner can change them.
Fill = Literal["none", "biases", "all"]
KIND_BITS = 3
# The operand of a step that has no weight. In an image it is the last one, which no feature gets.
NO_OPERAND = -1
SETTING_BITS = 4
# The number formats that a `SET` step can change, by the number above the value in its operand.
SETTINGS = "unit_shift", "unit_top", "product_shift", "product_top", "keeps_sign"
# The one setting of a core that takes units of two widths: `keeps_sign`, then whether they are narrow.
SIGN_AND_WIDTH = "sign_and_width"


class Kind(IntEnum):
    """What a step does after adding its weight times its operand. Each ending includes those before it."""

    SUM = 0
    HALVE = 1
    SET = 2
    ENDS_UNIT = 4
    ENDS_TERM = 5
    ENDS_OUTPUT = 6
    ENDS_ROW = 7


class Place(NamedTuple):
    """Where a weight stands in the network. `feature` is a number among the program's `features`."""

    output: int
    term: int
    unit: int
    feature: int


class Step(NamedTuple):
    """One cycle of one lane."""

    operand: int = NO_OPERAND
    weight: int = 0
    kind: Kind = Kind.SUM
    place: Place | None = None


class Program:
    """A network's steps for so many `lanes`. It starts with a step for each of the `settings`.

    The lanes take a word of steps in each cycle. A unit's steps may start in the word that ends the unit
    before it, but no word ends two.

    Unless the network is layered, a gate that is no conjunction is split into several, and each takes a step
    with the gate's weight. In `features`, the first of them stands in the gate's place and the others follow
    those of the network.
    """

    def __init__(
        self, network: Network, lanes: int = 1, settings: Sequence[str] = (), fill: Fill = "none"
    ) -> None:
        self.network, self.lanes, self._settings = network, lanes, settings
        filled = {"none": [], "biases": [0], "all": range(len(network.features))}[fill]
        self.features = list(network.features)
        # For each feature of the network that gets steps, its parts by their numbers in `features`.
        self._parts = {}
        for number in sorted({*network.read_features, *filled}):
            own = self._parts[number] = {}
            for part, feature in parts_of_feature(network, number).items():
                place = len(self.features) if own else number
                own[place], self.features[place : place + 1] = part, [feature]
        self._terms = [
            [
                (
                    number,
                    term.shift,
                    [sorted(f for f in {*unit, *filled} if self._parts[f]) for unit in term.units],
                )
                for number, term in sorted(enumerate(terms), key=lambda numbered: -numbered[1].shift)
                if term.is_live or filled
            ]
            for terms in network.outputs
        ]

        read = sorted({feature for unit in self._units for feature in unit})
        # What the front end does in each of its cycles. A conjunction takes one for each condition.
        self.operands, self._numbers = laid_out((p for f in read for p in self._parts[f].values()), network)

    @property
    def _units(self) -> Iterator[list[int]]:
        return (unit for terms in self._terms for *_, units in terms for unit in units)

    @property
    def needs_gates(self) -> bool:
        return any(isinstance(operand, Check) for operand in self.operands)

    @property
    def needs_layers(self) -> bool:
        return any(isinstance(operand, Lookup) for operand in self.operands)

    @property
    def longest_unit(self) -> int:
        """The most features in a sum. Some may share an operand."""
        return max(map(len, self._units), default=0)

    @property
    def cycles(self) -> int:
        """The cycles of a row, if the lanes never wait for the multiplier."""
        return max(len(self.words), len(self.operands))

    @cached_property
    def words(self) -> list[list[Step]]:
        words: list[list[Step]] = [[]]
        for step in self._steps():
            alone = step.kind in (Kind.HALVE, Kind.SET)
            taken = any(earlier.kind for earlier in words[-1])
            if len(words[-1]) == self.lanes or (words[-1] and alone) or (taken and step.kind):
                words.append([])
            words[-1].append(step)
        return [word + [Step()] * (self.lanes - len(word)) for word in words]

    @cached_property
    def kinds(self) -> list[Kind]:
        """What each word does beside its sums."""
        return [max(step.kind for step in word) for word in self.words]

    @property
    def steps(self) -> int:
        """The steps of all lanes, idle ones included."""
        return len(self.words) * self.lanes

    @cached_property
    def weighted(self) -> list[Step]:
        """The steps that hold a weight of the network, in an order that the lanes do not change."""
        return [step for word in self.words for step in word if step.place]

    def with_weights(self, weights: Sequence[int]) -> Network:
        """The network that has these weights in the `weighted` steps, and no others."""
        outputs = [
            [Term(tuple({} for _ in term.units), term.shift) for term in terms]
            for terms in self.network.outputs
        ]
        for step, weight in zip(self.weighted, weights, strict=True):
            if weight and (place := step.place):
                outputs[place.output][place.term].units[place.unit][place.feature] = int(weight)
        return replace(self.network, features=tuple(self.features), outputs=tuple(map(tuple, outputs)))

    def _steps(self) -> Iterator[Step]:
        arithmetic = self.network.arithmetic
        tops = {"unit_top": arithmetic.unit_bits - 1, "product_top": arithmetic.product_bits - 1}
        for name in self._settings:
            if name == SIGN_AND_WIDTH:
                yield Step(arithmetic.keeps_sign | (arithmetic.unit_bits < DSP_BITS) << 1, kind=Kind.SET)
            else:
                value = tops[name] if name in tops else int(getattr(arithmetic, name))
                yield Step(SETTINGS.index(name) << SETTING_BITS | value, kind=Kind.SET)
        for output in range(len(self._terms)):
            steps = self._steps_of(output)
            yield from steps[:-1]
            yield steps[-1]._replace(
                kind=Kind.ENDS_OUTPUT if output < len(self._terms) - 1 else Kind.ENDS_ROW
            )

    def _steps_of(self, output: int) -> list[Step]:
        """The finest terms come first, and halving the score between terms gives each its shift."""
        steps: list[Step] = []
        terms = self._terms[output]
        for (number, shift, units), (_, next_shift, _) in zip(terms, [*terms[1:], (0, 0, [])], strict=False):
            for position, features in enumerate(units):
                unit = self.network.outputs[output][number].units[position]
                steps += [
                    Step(self._numbers[part], unit.get(f, 0), place=Place(output, number, position, own))
                    for f in features
                    for own, part in self._parts[f].items()
                ] or [Step()]
                steps[-1] = steps[-1]._replace(
                    kind=Kind.ENDS_UNIT if position < len(units) - 1 else Kind.ENDS_TERM
                )
            steps += [Step(kind=Kind.HALVE)] * (shift - next_shift)
        return steps if steps and steps[-1].kind == Kind.ENDS_TERM else [*steps, Step()]
