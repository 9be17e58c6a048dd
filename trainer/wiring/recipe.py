"""The choices that go into one gate network."""

from typing import NamedTuple

from msgspec import Struct

from ...model import Shape


class Tally(NamedTuple):
    """How a score is made from voters, the gates that have a weight.

    It suits about so many `cells` for each class. A voter takes `adder_cells` of the adders and of the choice
    of class, and has at most `depth` gates in a row. A vote of 1 counts as so many `nats`. The
    annealing ends on a loss of so many `roots`: the fewer, the sooner it gives up on a row.
    """

    weights: tuple[int, ...]
    cells: float
    adder_cells: float
    depth: int
    nats: float
    roots: int


# The first is a list of rules with a default class. The second has learned binary digits for a count, and so
# no adder. The others count their voters exactly.
TALLIES = (
    Tally((2,), 7, 0.7, 6, 2.5, 1),
    Tally((1, 2), 10, 1.5, 5, 2.6, 1),
    Tally((1,) * 3, 16, 1.7, 4, 3.0, 1),
    Tally((1,) * 7, 36, 1.7, 4, 2.0, 2),
    Tally((1,) * 15, 66, 1.7, 3, 1.3, 2),
    Tally((1,) * 31, 120, 1.6, 3, 0.8, 2),
    Tally((1,) * 63, 280, 1.6, 3, 0.6, 2),
)
# One score is only compared with zero, where a vote tells less than in a contest of many.
_LONE_NATS = 0.6


class Wiring(Struct, frozen=True, kw_only=True):
    """The recipe of a gate network. `tally` is a place in `TALLIES`.

    It learns from ever new rows. Each is a training row, plus `spread` times the difference of two rows of
    its class, plus `noise` times each column's range. If it is `taught`, Pi-Sigma networks label those rows.
    If it `is_soft`, a vote counts for less, so that more voters must agree.
    """

    tally: int
    noise: float
    spread: float = 0.0
    taught: bool = False
    is_soft: bool = False


class Voters(NamedTuple):
    """Each voter's class and weight, each class's bias, and what a vote of 1 counts for in nats."""

    classes: list[int]
    weights: list[int]
    biases: list[int]
    nats: float


def voters_for(tally: Tally, classes: int, default: int) -> Voters:
    """`default` is the class that a list of rules answers when none of them holds."""
    if classes == 2:
        # An odd score never ties, and weights of both signs keep the bias small.
        weights = [2 * w // tally.weights[0] * (-1) ** place for place, w in enumerate(tally.weights)]
        bias = -(sum(weights) // 2 | 1)
        return Voters([1] * len(weights), weights, [0, bias], tally.nats * _LONE_NATS * tally.weights[0] / 2)
    is_list = len(tally.weights) == 1
    voting = [number for number in range(classes) if not (is_list and number == default)]
    return Voters(
        [number for number in voting for _ in tally.weights],
        [*tally.weights] * len(voting),
        [int(number not in voting) for number in range(classes)],
        tally.nats,
    )


def possible_tallies(template: Shape) -> list[int]:
    """Those whose weights the model can hold."""
    return [
        place
        for place, tally in enumerate(TALLIES)
        if set(voters_for(tally, template.classes, 0).weights) <= set(template.weight_range)
    ]
