"""One island's population of integer weights, and plain DE of whole networks."""

import ctypes
import threading
from collections.abc import Callable
from dataclasses import dataclass, field

import numpy as np

from ...model import Shape
from ..kernels.lanes import BLOCK
from ..kernels.losses import NO_BOUND, Objective
from ..kernels.packing import aligned_zeros
from ..kernels.variation import ROLES, Population
from ..kernels.whole import Workspace, evolve
from ..settings import Settings
from .operators import blank_population, rule_for


@dataclass(eq=False)
class Island:
    """One population of DE. A checkpoint of these fields resumes it exactly."""

    number: int
    members: Population
    random: np.ndarray
    generation: int = 0
    evaluations: int = 0
    loss_at_last_migration: int = NO_BOUND
    curve: list[tuple[int, int]] = field(default_factory=list)

    @property
    def loss(self) -> int:
        return int(self.members.losses.min())

    @property
    def best(self) -> np.ndarray:
        """The best member's genes, and then some padding."""
        return self.members.genes[self.members.losses.argmin()]


class Evolution:
    """A way to evolve islands whose members have so many `genes` in `allowed`, until a loss is `goal`."""

    def __init__(self, settings: Settings, genes: int, allowed: range, goal: int) -> None:
        self.settings, self.genes, self.allowed, self.goal = settings, genes, allowed, goal
        # Adds an array, in place, over the ranks that share the rows.
        self.add_up: Callable[[np.ndarray], None] | None = None
        # Another thread sets this to end a sweep after the unit in hand.
        self.halt = np.zeros(1, np.bool_)
        self.rules = [rule_for(settings, turn, allowed.stop) for turn in range(len(settings.strategy))]
        self.local = threading.local()

    def found(self, number: int, networks: np.ndarray, rng: np.random.Generator) -> Island:
        """An island of one network's genes, or of [member, ...] genes. `measure` it next."""
        members = blank_population(self.settings, self.genes)
        members.genes[:, : self.genes] = networks.reshape(-1, self.genes)
        return Island(number, members, rng.integers(2**63, size=1, dtype=np.uint64))

    def measure(self, island: Island) -> None:
        raise NotImplementedError

    def advance(self, island: Island, generations: int) -> None:
        raise NotImplementedError

    def workspace(self, genes: int, units: int = 1, outputs: int = 1) -> Workspace:
        """This thread's scratch arrays."""
        if not vars(self.local):
            size, trials, add_up = self.settings.members, blank_population(self.settings, genes), self.add_up
            self.local.callback = callback = add_up and ctypes.CFUNCTYPE(None)(lambda: add_up(trials.losses))
            self.local.work = Workspace(
                trials=trials,
                starts=np.zeros((size, units), np.int32),
                bounds=np.zeros(size, np.int64),
                roles=np.zeros(ROLES, np.int64),
                scratch=aligned_zeros((outputs + 1, BLOCK), np.int32),
                add_up=ctypes.cast(callback, ctypes.c_void_p).value or 0 if callback else 0,
            )
        return self.local.work


class WholeEvolution(Evolution):
    """Plain DE, in which a member is a whole dense network."""

    def __init__(self, shape: Shape, objective: Objective, settings: Settings, goal: int = 0) -> None:
        super().__init__(settings, shape.weights, shape.weight_range, goal)
        self.shape, self.objective = shape, objective

    def measure(self, island: Island) -> None:
        island.members.losses[:] = NO_BOUND
        work = self._own_workspace()
        evolve(self.objective, self.rules[0], island.members, island.random, work, 0, 0)
        island.members.losses[:] = work.trials.losses
        island.evaluations += len(island.members.losses)

    def advance(self, island: Island, generations: int) -> None:
        rule, work = self.rules[island.number % len(self.rules)], self._own_workspace()
        done = evolve(self.objective, rule, island.members, island.random, work, generations, self.goal)
        island.generation += done
        island.evaluations += done * len(island.members.losses)

    def _own_workspace(self) -> Workspace:
        return self.workspace(self.genes, self.shape.outputs * self.shape.units, self.shape.outputs)
