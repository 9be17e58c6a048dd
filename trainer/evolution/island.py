"""One island's population, and the two ways to evolve it."""

import ctypes
import threading
from collections.abc import Callable
from dataclasses import dataclass, field

import numpy as np

from ...model import DenseNetwork, Shape
from ..kernels import variation
from ..kernels.lanes import BLOCK
from ..kernels.losses import NO_BOUND, Objective
from ..kernels.packing import aligned_zeros, gene_rows
from ..kernels.unitwise import FACTORS, Cache, Costs, sweep
from ..kernels.variation import Population, Rule
from ..kernels.whole import Workspace, evolve
from ..settings import Settings
from ..strategies import STRATEGIES
from .objective import weight_costs

# Generations that a unit gets before the next has its turn.
VISIT = 20
TWEAK_SHARE = 0.6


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

    def best(self, shape: Shape) -> DenseNetwork:
        genes = self.members.genes[self.members.losses.argmin(), : shape.weights]
        return DenseNetwork(shape, genes.reshape(shape.weight_dims))


class WholeEvolution:
    """Plain DE, in which a member is a whole network. It ends when a loss is down to `goal`."""

    def __init__(self, shape: Shape, objective: Objective, settings: Settings, goal: int = 0) -> None:
        self.shape, self.objective, self.settings, self.goal = shape, objective, settings, goal
        # Adds an array, in place, over the ranks that share the rows.
        self.add_up: Callable[[np.ndarray], None] | None = None
        # Another thread sets this to end a sweep after the unit in hand.
        self.halt = np.zeros(1, np.bool_)
        self.rules = [self._rule(name) for name in settings.strategy]
        self.local = threading.local()

    def found(self, number: int, networks: np.ndarray, rng: np.random.Generator) -> Island:
        """An island of one network's weights, or of [member, ...] weights. `measure` it next."""
        members = self._population(self.shape.weights)
        members.genes[:, : self.shape.weights] = networks.reshape(-1, self.shape.weights)
        return Island(number, members, rng.integers(2**63, size=1, dtype=np.uint64))

    def measure(self, island: Island) -> None:
        island.members.losses[:] = NO_BOUND
        work = self._workspace("whole", self.shape.outputs * self.shape.units)
        evolve(self.objective, self.rules[0], island.members, island.random, work, 0, 0)
        island.members.losses[:] = work.trials.losses
        island.evaluations += len(island.members.losses)

    def advance(self, island: Island, generations: int) -> None:
        rule = self.rules[island.number % len(self.rules)]
        work = self._workspace("whole", self.shape.outputs * self.shape.units)
        done = evolve(self.objective, rule, island.members, island.random, work, generations, self.goal)
        island.generation += done
        island.evaluations += done * len(island.members.losses)

    def _rule(self, name: str) -> Rule:
        strategy, settings = STRATEGIES[name], self.settings
        crossover = variation.BINOMIAL if settings.crossover == "binomial" else variation.EXPONENTIAL
        textbook = settings.preset.textbook
        return Rule(
            base=strategy.base,
            differences=np.array(strategy.differences, np.int64),
            picks=strategy.picks,
            crossover=crossover if strategy.crosses else variation.NO_CROSSOVER,
            k=round(settings.k * variation.MILLE),
            limit=self.shape.weight_range.stop,
            wraps=textbook,
            adapts_f=not textbook and settings.f is None,
            adapts_cr=not textbook and settings.cr is None,
        )

    def _population(self, genes: int) -> Population:
        settings, size = self.settings, self.settings.members
        rates = 0.5 if settings.f is None else settings.f, 0.7 if settings.cr is None else settings.cr
        return Population(gene_rows(size, genes), np.zeros(size, np.int64), np.tile(rates, (size, 1)))

    def _workspace(self, name: str, units: int) -> Workspace:
        """This thread's scratch arrays for trials of so many units."""
        if name not in vars(self.local):
            size, trials = self.settings.members, self._population(units * self.shape.fan_in)
            add_up = self.add_up
            callback = add_up and ctypes.CFUNCTYPE(None)(lambda: add_up(trials.losses))
            work = Workspace(
                trials=trials,
                starts=np.zeros((size, units), np.int32),
                bounds=np.zeros(size, np.int64),
                roles=np.zeros(7, np.int64),
                scratch=aligned_zeros((self.shape.outputs + 1, BLOCK), np.int32),
                add_up=ctypes.cast(callback, ctypes.c_void_p).value or 0 if callback else 0,
            )
            vars(self.local)[name] = work, callback
        return vars(self.local)[name][0]


class UnitEvolution(WholeEvolution):
    """DE of one unit at a time, with a cost for each weight. A generation is one for every unit."""

    def __init__(self, shape: Shape, objective: Objective, settings: Settings, costs: Costs) -> None:
        super().__init__(shape, objective, settings, -1)
        self.costs = costs

    def measure(self, island: Island) -> None:
        super().measure(island)
        island.members.losses[:] += [
            weight_costs(self.costs, self.shape, row) for row in island.members.genes
        ]

    def advance(self, island: Island, generations: int) -> None:
        shape, members, blocks = self.shape, island.members, len(self.objective.rows)
        cache = Cache(
            scores=aligned_zeros((blocks, shape.outputs, BLOCK), np.int32),
            context=aligned_zeros((blocks, FACTORS + max(shape.orders), BLOCK), np.int32),
            starts=np.zeros(shape.outputs * shape.units, np.int32),
            variants=self._population(shape.fan_in)._replace(rates=members.rates),
            halt=self.halt,
        )
        rule, work = self.rules[island.number % len(self.rules)], self._workspace("unit", 1)
        sweep(self.objective, rule, self.costs, members, island.random, cache, work, generations, TWEAK_SHARE)
        if not self.halt[0]:
            island.generation += generations
            island.evaluations += (generations + 1) * members.losses.size * shape.outputs * shape.units
        self.measure(island)
