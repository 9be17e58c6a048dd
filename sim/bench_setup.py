"""The set-up that `verify` hands to a bench. The simulator imports this too, so it stays light."""

from dataclasses import dataclass

SETUP_FILE = "setup.pickle"
RECORD_FILE = "record.txt"

Beats = list[int]
# Runs of words, each with its first address.
Bursts = list[tuple[int, list[int]]]


@dataclass(frozen=True)
class Reload:
    """A load of other weights in the middle of a test.

    `old_rows` go in before the switch to `image`, and some of them after a switch to a damaged one.
    """

    image: Bursts
    old_rows: list[Beats]
    new_rows: list[Beats]


@dataclass(frozen=True)
class BenchSetup:
    """The rows of each stage, in the order in which they are sent. `timed` go in with no stalls.

    `first_image` is loaded before them all. `spare_bank` and `control` are AXI-Lite addresses.
    """

    ports: dict[str, tuple[str, int]]
    cycles_per_row: int
    latency: int
    answer_beats: int
    timed: list[Beats]
    stalled: list[Beats]
    after_reset: list[Beats]
    reload: Reload | None
    first_image: Bursts | None
    spare_bank: int
    control: int


@dataclass(frozen=True)
class Generation:
    """One generation of a learner's test.

    Send `words` of samples and work until `budget`. `answers` are those of each model served meanwhile.
    """

    words: list[int]
    budget: int
    status: dict[str, int]
    population: list[list[int]]
    answers: list[Beats]


@dataclass(frozen=True)
class LearningSetup:
    """The set-up of a learner's bench.

    `registers` are AXI-Lite addresses, or None for plain ports. A member's weights are at `addresses`.
    An idle core takes `answer_cycles` from the `question`'s first beat to the answer's last.
    """

    ports: dict[str, tuple[str, int]]
    registers: dict[str, int] | None
    controls: dict[str, int]
    addresses: list[int]
    generations: list[Generation]
    question: Beats
    answer_cycles: int
    worst_delay: int
    evaluation_cycles: int
