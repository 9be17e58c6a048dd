"""What the on-chip learner and its software twin agree on: genes, controls, status, chance and the loss."""

from typing import Any, Protocol

import numpy as np
from msgspec import Struct

from ..support.errors import require_between
from ..support.limits import MAX_INPUTS
from .network import Network
from .program import Fill, Program

MEMBERS = 8
MAX_ROWS = 1000
# Rows that can arrive while the engine still works on the ones before them. A power of two.
SPARE_ROWS = 16
LABEL_BITS = 16
LEVEL_BITS = 8
# A row's loss is its level squared, less these low bits.
SQUARE_SHIFT = 4
ROW_LOSS_BITS = 2 * LEVEL_BITS - SQUARE_SHIFT
LOSS_BITS = ROW_LOSS_BITS + MAX_ROWS.bit_length()
DRAW_BITS = 31
CYCLE_BITS = 32
CROSSOVER_BITS = 16
# An input's drift mostly calls for other biases, so they cross over 2**BIAS_FAVOUR times as often.
BIAS_FAVOUR = 3
TRIAL_BITS = 22
# The count of trials wraps before it gets here.
NO_BUDGET = 1 << TRIAL_BITS

# Which bits of a draw do what. A trial's first draw has two offsets among the members. Each weight's draw
# has the crossover's chance at the bottom, and then these.
NUDGE_SIGN_BIT, NUDGE_SIZE_BIT = CROSSOVER_BITS, CROSSOVER_BITS + 1

# In register order, with widths and meanings. `enable` is last, so one burst of writes sets all and starts.
CONTROLS = {
    "seed": (DRAW_BITS, "Starts the random generator. Its lowest bit counts as 1."),
    "crossover": (
        CROSSOVER_BITS,
        "A weight mutates with chance (this + 1) / 65,536; a bias 8 times as often.",
    ),
    "toll": (ROW_LOSS_BITS, "How much lower a loss must be to count as better."),
    "margin": (LEVEL_BITS, "The lead, in levels, past which a row has no loss."),
    "shift": (4, "A level is 2**shift score units."),
    "window": (MAX_ROWS.bit_length(), "Learn from this many of the newest rows. 0 empties the ring."),
    "target": (LOSS_BITS, "Rest while the best loss is at most this."),
    "budget": (TRIAL_BITS + 1, "Rest once this many trials are done. With the top bit set, never."),
    "largest_weight": (7, "The model's largest weight, such as 31."),
    "regress": (1, "The labels are scores to match, not classes."),
    "inputs": (MAX_INPUTS.bit_length(), "The inputs in a row."),
    "count_errors": (1, "A row's loss is at most 1."),
    "random_base": (1, "The strategy is rand/1, not best/1."),
    "copy_base": (1, "Weights that do not mutate come from the base, not from the parent."),
    "random_start": (1, "Start from random weights, not from the serving ones."),
    "pause": (1, "Rest after this trial, and keep the population."),
    "enable": (1, "A rise starts afresh, and a fall stops at once."),
}
# A core that is written for one design has these built in.
MODEL_CONTROLS = "largest_weight", "regress", "inputs"

STATUS = {
    "working": (1, "The engine is neither off nor resting."),
    "halted": (1, "A load of weights has stopped the engine, until `enable` falls."),
    "best": ((MEMBERS - 1).bit_length(), "The best member."),
    "best_loss": (LOSS_BITS, "Its loss on the stored rows."),
    "trials": (TRIAL_BITS, "Trials since the start."),
    "cycles": (CYCLE_BITS, "Clock cycles of work since the start. It wraps."),
}


class Controls(Struct, frozen=True, kw_only=True):
    """The values of `CONTROLS` that describe a run."""

    seed: int
    crossover: int
    toll: int
    margin: int
    shift: int
    window: int
    target: int = 0
    count_errors: bool = False
    random_base: bool = False
    copy_base: bool = False
    random_start: bool = False

    def __post_init__(self) -> None:
        for name in self.__struct_fields__:
            require_between(name, getattr(self, name), 0, (1 << CONTROLS[name][0]) - 1)
        require_between("window", self.window, 1, MAX_ROWS)

    def registers(self, network: Network) -> dict[str, int]:
        """A value for each of `CONTROLS`, which starts the engine with no trials to do."""
        own = {name: int(getattr(self, name)) for name in self.__struct_fields__}
        return dict.fromkeys(CONTROLS, 0) | own | model_controls(network) | {"enable": 1}


class Status(Struct, frozen=True, kw_only=True):
    """The values of `STATUS` at one moment."""

    working: bool
    best: int
    best_loss: int
    trials: int
    cycles: int


class Learner(Protocol):
    """A chip or its twin. A sample is a row of integers: the label, and then the encoded inputs.

    A member is an array of genes: the weights of the `weighted` steps of its `learning_program`.
    """

    def start(self, controls: Controls, samples: np.ndarray) -> None:
        """Start afresh on these samples alone, with a budget of no trials."""

    def stop(self, network: Network | None = None) -> None:
        """Stop at once, and serve `network`, or else the best weights so far."""

    def add_samples(self, samples: np.ndarray) -> None: ...

    def allow(self, budget: int) -> None:
        """Let it go on until it has done this many trials in all."""

    def status(self) -> Status: ...

    def wait(self) -> None:
        """Let a moment pass."""

    def member(self, index: int) -> np.ndarray: ...

    def replace_member(self, index: int, weights: np.ndarray) -> None: ...

    def serving(self) -> Network: ...


def learning_fill(network: Network) -> Fill:
    """The zeros that a learner can change too: the biases, or all if the network has no weight yet."""
    return "biases" if network.nonzero_weights else "all"


def learning_program(network: Network) -> Program:
    return Program(network, fill=learning_fill(network))


def model_controls(network: Network) -> dict[str, int]:
    """A value for each of `MODEL_CONTROLS`."""
    values = network.arithmetic.weight_range[-1], int(not network.task.classifies), network.inputs
    return dict(zip(MODEL_CONTROLS, values, strict=True))


def next_draw(draw: Any) -> Any:
    """Eighteen steps at once of the shift register x^31 + x^13 + 1, on an integer or in gateware."""
    return draw >> 18 | ((draw ^ draw >> 13) & (1 << 18) - 1) << 13


def level_loss(level: Any) -> Any:
    """Rounded up, so that only level 0 is free."""
    return level * level + (1 << SQUARE_SHIFT) - 1 >> SQUARE_SHIFT


def row_losses(network: Network, samples: np.ndarray, controls: Controls) -> np.ndarray:
    """The reference for each sample's loss: a squared hinge, or a squared error, with a ceiling.

    A row's gap is how far its best rival class leads. It is negative just when the class comes out right.
    """
    scores, labels = network.scores(samples[:, 1:]), samples[:, :1].astype(np.int64)
    if network.task.classifies:
        scores = np.hstack([0 * scores, scores]) if network.classes == 2 else scores
        classes = np.arange(scores.shape[1])
        leads = scores - np.take_along_axis(scores, labels, axis=1) - (classes > labels)
        gaps = np.where(classes == labels, np.iinfo(np.int64).min, leads).max(axis=1)
    else:
        gaps = np.maximum(labels - scores, ~(labels - scores))[:, 0]
    top = 1 if controls.count_errors else (1 << LEVEL_BITS) - 1
    return level_loss(((gaps >> controls.shift) + controls.margin).clip(0, top))
