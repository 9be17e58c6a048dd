"""Islands of whole models, whose trials come from a queue. No island waits, except for its migrants."""

import itertools
import math
from collections.abc import Callable, Iterator
from typing import Any, Generic, NamedTuple, TypeVar

import msgspec
import numpy as np
from msgspec import Struct

from ..cluster.stopping import attempt
from ..evolution.migration import displaced, emigrants, routes, times
from ..evolution.operators import blank_population, first_rates, rule_for, trials_for
from ..job import Job
from ..strategies import BEST, STRATEGIES
from .space import LIMIT, STEP, Space

Fit = TypeVar("Fit")

_INTERVAL = 2
# Differences vanish as an island converges, so every trial also takes a small step, in spreads.
_WOBBLE = 0.2


class Member(Struct, Generic[Fit], frozen=True):
    """A candidate: its genes, its own F and CR, what fitting it gave, and its loss."""

    genes: list[int]
    rates: list[float]
    fit: Fit
    loss: float


class Colony(Struct, Generic[Fit]):
    """One island, after so many generations. `arrived` has the trials of the next that are done, by place."""

    members: list[Member[Fit]] = []
    generation: int = 0
    migrated_at: int = 0
    loss_at_last_migration: float = math.inf
    curve: list[float] = []
    arrived: dict[int, Member[Fit]] = {}


class Migrants(Struct, Generic[Fit], frozen=True):
    """The members that have left one island for another after a generation."""

    generation: int
    source: int
    destination: int
    members: list[Member[Fit]]


class SavedStage(Struct, Generic[Fit]):
    """A stage of the search, as a checkpoint holds it.

    `tried` has every candidate's generation, island and place, and the candidate without its networks.
    """

    colonies: list[Colony[Fit]]
    under_way: list[Migrants[Fit]] = []
    tried: list[tuple[int, int, int, Member[Any]]] = []


class Trial(NamedTuple):
    """A candidate to fit. It may go on from a `parent`, and it must beat its `rival`."""

    generation: int
    island: int
    place: int
    genes: list[int]
    rates: list[float]
    parent: Member[Any] | None
    rival: Member[Any] | None


class Stage(NamedTuple):
    """What the islands do for some `generations`, with so many `members` each.

    `judge` fits a trial, and gives that fit, of the type `kind`, and its loss. `summary` is what the record
    keeps of a fit. Without a `space`, trials have no genes and differ only by chance.
    """

    name: str
    label: str
    kind: type
    judge: Callable[[Trial, np.random.Generator], tuple[Any, float]]
    summary: Callable[[Any], Any]
    space: Space | None
    members: int
    generations: int


def evolved(job: Job, stage: Stage, finish: Callable[[SavedStage[Any]], Any]) -> Any:
    """What `finish` makes of the islands, once they are done or stopped. Every rank gets it."""

    def work(trial: Trial) -> tuple[Any, float] | None:
        rng = job.stream(stage.name, trial.generation, trial.island, trial.place)
        return attempt(lambda: stage.judge(trial, rng), job.stop, essential=False)[0]

    schedule = IslandSchedule(job, stage) if job.workers.rank == 0 else None
    job.workers.serve(work, schedule, job.stop)
    whole, outcome = job.workers.share(schedule and (schedule.is_done, finish(schedule.state))) or (
        True,
        None,
    )
    if not whole:
        job.checkpoint.save()
        job.cut_short = True
    return outcome


class IslandSchedule:
    """Rank 0's view of a stage. Each island's next generation is released as soon as it can be."""

    def __init__(self, job: Job, stage: Stage) -> None:
        self.job, self.stage, self.settings = job, stage, job.settings
        stages, count = job.checkpoint.saved.stages, job.checkpoint.saved.island_count
        stored = msgspec.to_builtins(stages.get(stage.name), builtin_types=(bytes,))
        self.state: SavedStage[Any] = SavedStage([Colony() for _ in range(count)])
        if stored:
            self.state = msgspec.convert(stored, SavedStage[stage.kind])
        stages[stage.name] = self.state
        self.idle = set(range(count))
        migrations = times(self.settings, _INTERVAL) if self.settings.preset.evolves else iter(())
        self.migrations = set(
            itertools.takewhile(lambda generation: generation < stage.generations, migrations)
        )

    @property
    def is_done(self) -> bool:
        return all(colony.generation >= self.stage.generations for colony in self.state.colonies)

    def ready(self) -> Iterator[Trial]:
        for number in sorted(self.idle):
            colony = self.state.colonies[number]
            if colony.generation < self.stage.generations and not self.job.stop and self._admit(number):
                self.idle.remove(number)
                yield from (trial for trial in self._trials(number) if trial.place not in colony.arrived)

    def finished(self, item: Trial, result: tuple[Any, float] | None) -> None:
        if result is None:
            return
        state, stage, colony = self.state, self.stage, self.state.colonies[item.island]
        member = colony.arrived[item.place] = Member(item.genes, item.rates, *result)
        state.tried.append((*item[:3], msgspec.structs.replace(member, fit=stage.summary(member.fit))))
        if len(colony.arrived) == stage.members:
            trials = [colony.arrived.pop(place) for place in range(stage.members)]
            pairs = zip(trials, colony.members or trials, strict=True)
            colony.members = [trial if trial.loss <= old.loss else old for trial, old in pairs]
            colony.generation += 1
            colony.curve.append(min(member.loss for member in colony.members))
            self._send(item.island)
            self.idle.add(item.island)
        self.job.progress(
            stage.label, len(state.tried), len(state.colonies) * stage.members * stage.generations
        )
        if self.job.checkpoint.due:
            self.job.checkpoint.save()

    def _trials(self, number: int) -> list[Trial]:
        colony, settings, size = self.state.colonies[number], self.settings, self.stage.members
        evolves = bool(colony.members and settings.preset.evolves)
        genes, rates = self._offspring(number) if evolves else self._drawn(number)
        rivals: list[Any] = colony.members or [None] * size
        parents = rivals if evolves else [None] * size
        strategy = STRATEGIES[settings.strategy[number % len(settings.strategy)]]
        if evolves and BEST in (strategy.base, *(plus for _, plus, _ in strategy.differences)):
            parents = [min(colony.members, key=lambda member: member.loss)] * size
        parts = zip(genes.tolist(), rates.tolist(), parents, rivals, strict=True)
        return [Trial(colony.generation, number, place, *part) for place, part in enumerate(parts)]

    def _drawn(self, number: int) -> tuple[np.ndarray, np.ndarray]:
        """This island's share of one even draw for all of them. The very first member is the centre."""
        size, space, generation = self.stage.members, self.stage.space, self.state.colonies[number].generation
        rates = np.tile(first_rates(self.settings), (size, 1))
        if space is None:
            return np.zeros((size, 0), int), rates
        genes = space.drawn(size * len(self.state.colonies), self.job.stream("founders", generation))
        genes[0] *= generation > 0
        return genes[number * size :][:size], rates

    def _offspring(self, number: int) -> tuple[np.ndarray, np.ndarray]:
        colony, settings = self.state.colonies[number], self.settings
        if self.stage.space is None:
            return self._drawn(number)
        count, rng = len(self.stage.space.genes), self.job.stream("offspring", colony.generation, number)
        members = blank_population(settings, count)
        members.genes[:, :count] = [member.genes for member in colony.members]
        members.rates[:] = [member.rates for member in colony.members]
        members.losses[:] = _losses(colony).argsort(kind="stable").argsort()
        random = rng.integers(2**63, size=1, dtype=np.uint64)
        trials = trials_for(settings, rule_for(settings, number, LIMIT), members, count, random)
        genes = trials.genes[:, :count] + rng.normal(0, _WOBBLE * STEP, (settings.members, count))
        return np.rint(genes).clip(-LIMIT, LIMIT - 1).astype(int), trials.rates

    def _routes(self, generation: int) -> list[tuple[int, int]]:
        return (
            routes(self.settings, len(self.state.colonies), generation)
            if generation in self.migrations
            else []
        )

    def _send(self, number: int) -> None:
        colony, losses = self.state.colonies[number], _losses(self.state.colonies[number])
        if destinations := [to for source, to in self._routes(colony.generation) if source == number]:
            leaving = emigrants(
                self.settings, losses, colony.loss_at_last_migration, number, colony.generation
            )
            colony.loss_at_last_migration = float(losses.min())
            members = [colony.members[place] for place in leaving]
            self.state.under_way += [Migrants(colony.generation, number, to, members) for to in destinations]

    def _admit(self, number: int) -> bool:
        """Let in this generation's migrants. It is false while some that must be waited for have yet to leave."""
        state, colony = self.state, self.state.colonies[number]
        expected = sum(to == number for _, to in self._routes(colony.generation))
        if not expected or colony.migrated_at == colony.generation:
            return True
        waits = not self.settings.asynchronous
        due = [
            m
            for m in state.under_way
            if m.destination == number and (m.generation == colony.generation or not waits)
        ]
        if waits and len(due) < expected:
            return False
        state.under_way = [party for party in state.under_way if not any(party is own for own in due)]
        arrivals = [
            member for party in sorted(due, key=lambda party: party.source) for member in party.members
        ]
        places = displaced(self.settings, _losses(colony), number, colony.generation)
        for place, member in zip(places, sorted(arrivals, key=lambda member: member.loss), strict=False):
            colony.members[place] = member
        colony.migrated_at = colony.generation
        return True


def _losses(colony: Colony[Any]) -> np.ndarray:
    return np.array([member.loss for member in colony.members])
