"""Islands of whole models, whose trials come from a queue. No island waits, except for its migrants."""

import functools
import itertools
from collections.abc import Callable, Iterator
from typing import Any, NamedTuple

import msgspec
import numpy as np

from ..cluster.stopping import attempt
from ..evolution.migration import displaced, emigrants, routes, times
from ..evolution.operators import blank_population, first_rates, rule_for, trials_for
from ..job import Job
from ..strategies import BEST, STRATEGIES
from .colonies import Colony, Member, Migrants, SavedStage, StagePlan, opened
from .space import LIMIT, STEP, RecipeSpace

_INTERVAL = 2
# Differences vanish as an island converges, so every trial also takes a small step, in spreads.
_WOBBLE = 0.2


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
    keeps of a fit. Without a `space`, trials have no genes and differ only by chance. A loss is over so many
    `folds`. `lightened` gives a fit without its networks, which rivals and losing trials do not need.
    """

    name: str
    label: str
    kind: type
    judge: Callable[[Trial, np.random.Generator], tuple[Any, float]]
    summary: Callable[[Any], Any]
    space: RecipeSpace | None
    members: int
    generations: int
    folds: int = 0
    lightened: Callable[[Any], Any] = lambda fit: fit


def evolved(job: Job, stage: Stage, finish: Callable[[SavedStage[Any]], Any]) -> Any:
    """What `finish` makes of the islands, once they are done or stopped. Every rank gets it."""

    def work(trial: Trial) -> tuple[Any, float] | None:
        rng = job.stream(stage.name, trial.generation, trial.island, trial.place)
        found = attempt(lambda: stage.judge(trial, rng), job.stop, essential=False)[0]
        if found and trial.rival and found[1] > trial.rival.loss:
            return stage.lightened(found[0]), found[1]
        return found

    schedule = job.workers.on_root(lambda: IslandSchedule(job, stage))
    job.workers.serve(work, schedule, job.stop)
    whole, outcome = job.workers.share(
        (schedule.is_done, finish(schedule.state)) if schedule else (True, None)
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
        self.state = stages[stage.name] = opened(stages.get(stage.name), self._plan(), stage.kind, count)
        # A stage that starts afresh may end in another choice than the later ones were made for.
        while not self.state.tried and list(stages)[-1] != stage.name:
            stages.popitem()
        # Of the islands that have no trials out, only the stirred ones may have become able to go on.
        self.idle, self.stirred = set(range(count)), set(range(count))
        self._routes = functools.cache(self._routes_after)

    @property
    def is_done(self) -> bool:
        return all(colony.generation >= self.stage.generations for colony in self.state.colonies)

    def ready(self) -> Iterator[Trial]:
        stirred, self.stirred = sorted(self.stirred & self.idle), set()
        for number in stirred:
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
            self._send(item.island)
            self.idle.add(item.island)
            self.stirred.add(item.island)
        self.job.progress(
            stage.label, len(state.tried), len(state.colonies) * stage.members * stage.generations
        )
        if self.job.checkpoint.due:
            self.job.checkpoint.save()

    def _plan(self) -> StagePlan:
        stage, genes = self.stage, self.stage.space.genes if self.stage.space else []
        migrations = times(self.settings, _INTERVAL) if self.settings.preset.evolves else iter(())
        return StagePlan(
            genes=[gene.name for gene in genes],
            spreads=[gene.spread for gene in genes],
            centre=stage.space and stage.space.centre,
            folds=stage.folds,
            members=stage.members,
            generations=stage.generations,
            migrations=list(itertools.takewhile(lambda when: when < stage.generations, migrations)),
        )

    def _trials(self, number: int) -> list[Trial]:
        colony, settings, size = self.state.colonies[number], self.settings, self.stage.members
        evolves = bool(colony.members and settings.preset.evolves)
        genes, rates = self._offspring(number) if evolves else self._drawn(number)
        rivals: list[Any] = colony.members or [None] * size
        parents = rivals if evolves else [None] * size
        strategy = STRATEGIES[settings.strategy[number % len(settings.strategy)]]
        if evolves and BEST in (strategy.base, *(plus for _, plus, _ in strategy.differences)):
            parents = [min(colony.members, key=lambda member: member.loss)] * size
        rivals = [own and msgspec.structs.replace(own, fit=self.stage.lightened(own.fit)) for own in rivals]
        parts = zip(genes.tolist(), rates.tolist(), parents, rivals, strict=True)
        return [Trial(colony.generation, number, place, *part) for place, part in enumerate(parts)]

    def _drawn(self, number: int) -> tuple[np.ndarray, np.ndarray]:
        """This island's share of one even draw for all of them. The very first member is the centre."""
        size, space, colony = self.stage.members, self.stage.space, self.state.colonies[number]
        rates = np.tile(first_rates(self.settings), (size, 1))
        if space is None:
            return np.zeros((size, 0), int), rates
        genes = space.drawn(size * len(self.state.colonies), self.job.stream("founders", colony.generation))
        own = genes[number * size :][:size]
        if not colony.generation:
            genes[0] = 0
            for place, founder in enumerate(colony.founders):
                own[place] = np.clip(founder, -LIMIT, LIMIT - 1)
        return own, rates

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

    def _routes_after(self, generation: int) -> np.ndarray:
        """[route, end] islands: a source, and its destination."""
        migrates = generation in self.state.plan.migrations
        found = routes(self.settings, len(self.state.colonies), generation) if migrates else []
        return np.array(found, int).reshape(-1, 2)

    def _send(self, number: int) -> None:
        colony, losses = self.state.colonies[number], _losses(self.state.colonies[number])
        sources, ends = self._routes(colony.generation).T
        if destinations := ends[sources == number].tolist():
            leaving = emigrants(
                self.settings, losses, colony.loss_at_last_migration, number, colony.generation
            )
            members = [colony.members[place] for place in leaving]
            self.state.under_way += [Migrants(colony.generation, number, to, members) for to in destinations]
            self.stirred.update(destinations)
        # The first interval's stagnation is measured from the founders.
        if destinations or colony.generation == 1:
            colony.loss_at_last_migration = float(losses.min())

    def _admit(self, number: int) -> bool:
        """Let in the migrants that are due. It is false while some that must be waited for are missing."""
        state, colony, waits = self.state, self.state.colonies[number], not self.settings.asynchronous
        expected = np.count_nonzero(self._routes(colony.generation)[:, 1] == number)
        if colony.migrated_at == colony.generation or (waits and not expected):
            return True

        def is_due(party: Migrants[Any]) -> bool:
            return party.destination == number and (party.generation == colony.generation or not waits)

        due = list(filter(is_due, state.under_way))
        if waits and len(due) < expected:
            return False
        state.under_way = list(itertools.filterfalse(is_due, state.under_way))
        newest = {party.source: party.members for party in due if party.members}
        arrivals = [member for source in sorted(newest) for member in newest[source]]
        places = displaced(self.settings, _losses(colony), number, colony.generation)
        for place, member in zip(places, sorted(arrivals, key=lambda member: member.loss), strict=False):
            colony.members[place] = member
        colony.migrated_at = colony.generation
        return True


def _losses(colony: Colony[Any]) -> np.ndarray:
    return np.array([member.loss for member in colony.members])
