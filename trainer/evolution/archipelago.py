"""Running all the islands: who holds which, migration between them, saving them, and when to stop."""

import itertools
import time
from collections.abc import Callable, Iterator
from typing import NamedTuple

import numpy as np

from ..cluster.checkpoint import SavedIsland, check_islands
from ..cluster.workers import Workers
from ..job import Job
from .island import Evolution, Island
from .migration import Migration, times
from .runner import IslandRunner

# A curve gains this many points each time that a run doubles in length.
_POINTS_A_DOUBLING = 32
_SECONDS_BETWEEN_LOOKS = 0.25
_INTERVAL = 20


class Outcome(NamedTuple):
    """The best member of all the islands. `curves` has each island's (generation, best loss) pairs."""

    genes: np.ndarray
    loss: int
    generations: int
    evaluations: int
    curves: list[list[tuple[int, int]]]


class _Leg(NamedTuple):
    """The generations from `start` to `end`, and what comes after them."""

    start: int
    end: int
    ends_step: bool
    migrates: bool


class Archipelago:
    """All the islands of a run.

    Island `i` lives on rank `i % size`. In master-worker mode every rank holds them all.
    """

    def __init__(self, job: Job, evolution: Evolution, count: int) -> None:
        self.job, self.evolution, self.count = job, evolution, count
        self.runner = IslandRunner(job, evolution)
        self.hosts = Workers(1) if self.runner.shares_rows else job.workers
        self.lockstep = not job.settings.asynchronous or self.hosts.size == 1
        self.islands: list[Island] = []
        # The islands at the last look and at the one before: a run can resume from either.
        self.snapshot: list[SavedIsland] = []
        self.earlier: list[SavedIsland] = []
        self.resumed_at, self.generations, self.over = 0, 0, False
        # A look makes every rank wait for every other, so quick steps go several at a time.
        self.steps_a_look, self.looked_at = 1, float("-inf")

    def populate(self, start: Callable[[int], np.ndarray]) -> None:
        """Resume the islands, or found them on the weights that `start` gives for each number."""
        job, saved = self.job, self.job.checkpoint.saved
        numbers = range(self.hosts.rank, self.count, self.hosts.size)
        if saved.islands:
            check_islands(saved, self.evolution.genes, self.evolution.allowed, job.settings.members)
            self.islands = [self._restored(saved.islands[number]) for number in numbers]
            self.resumed_at = sum(island.generation for island in saved.islands) // self.count
            if not saved.islands[0].losses:
                self.runner.measure(self.islands)
                self._record(self.resumed_at)
            return
        self.islands = [self.evolution.found(n, start(n), job.stream("island", n)) for n in numbers]
        self.runner.measure(self.islands)
        self._record(0)

    def run(self, generations: int, step: int) -> Outcome:
        """Evolve in steps of `step` generations, and look up between them to save or stop.

        An asynchronous run ends when the islands' mean is at `generations`, so a quick rank goes past it.
        """
        self.generations, self.over = generations, self.job.cut_short
        migration = Migration(self.job.settings, self.count, self.hosts, self.islands)
        # A rank with no islands has nothing to do between two looks.
        waits = self.lockstep or not self.islands
        watch = (lambda: None) if waits else (lambda: self._look(wait=False))
        self._take_snapshot()
        self._look(wait=True)
        steps = 0
        for leg in self._legs(step):
            if self.over:
                break
            self.runner.advance(self.islands, leg.end - leg.start, watch)
            if leg.ends_step and self._worth_a_point(leg.end, step):
                self._record(leg.end)
            if leg.migrates and self.islands:
                migration.exchange(leg.end, self.evolution.genes, self.lockstep)
            steps += leg.ends_step
            if not self.lockstep or steps == self.steps_a_look or leg.end == generations:
                self._take_snapshot()
                self._look(waits)
                steps = 0
        self.hosts.settle()
        return self._outcome()

    def _legs(self, step: int) -> Iterator[_Leg]:
        now = self.resumed_at
        migrations = times(self.job.settings, _INTERVAL) if self.count > 1 else iter(())
        migrations = itertools.dropwhile(lambda generation, begun=now: generation <= begun, migrations)
        migration_at = next(migrations, None)
        while True:
            step_end = (now // step + 1) * step
            if now < self.generations:
                step_end = min(step_end, self.generations)
            end = min(step_end, migration_at or step_end)
            yield _Leg(now, end, end == step_end, end == migration_at)
            if end == migration_at:
                migration_at = next(migrations, None)
            now = end

    def _look(self, wait: bool) -> None:
        """Agree with the other ranks on whether the run is over, and on whether to save it."""
        if self.over:
            return
        job, counted = self.job, self.hosts is self.job.workers or self.job.workers.rank == 0
        done = sum(island.generation for island in self.islands) if counted else 0
        solved = any(island.loss <= self.evolution.goal for island in self.islands)
        offer = [done, solved, bool(job.stop), self.runner.halted, job.checkpoint.due, self._steps_wanted()]
        if (sums := job.workers.poll(offer, wait)) is None:
            return
        done, solved, stopped, halted, due, wanted = sums.tolist()
        self.steps_a_look, self.looked_at = max(wanted, 1), time.monotonic()
        job.progress("Evolving", min(done // self.count, self.generations), self.generations)
        finished = (solved or done >= self.generations * self.count) and not halted
        self.over = bool(finished or stopped or halted)
        if self.over:
            self.runner.halt()
        if (due or self.over) and job.settings.checkpoint is not None:
            self._save(bool(halted))
        job.cut_short |= self.over and not finished

    def _steps_wanted(self) -> int:
        """Rank 0 decides. A run with a goal looks after every step, as its result depends on when it does."""
        if self.hosts.size == 1 or self.hosts.rank or not self.lockstep or self.evolution.goal >= 0:
            return 0
        seconds = max(time.monotonic() - self.looked_at, 1e-6)
        return int(self.steps_a_look * min(_SECONDS_BETWEEN_LOOKS / seconds, 4))

    def _worth_a_point(self, generation: int, step: int) -> bool:
        steps = generation // step
        spacing = 1 << (steps // (2 * _POINTS_A_DOUBLING)).bit_length()
        return steps % spacing == 0 or generation == self.generations

    def _record(self, now: int) -> None:
        for island in self.islands:
            island.curve.append((now, island.loss))

    def _take_snapshot(self) -> None:
        if self.job.settings.checkpoint is not None:
            snapshot = [self._saved(island) for island in self.islands]
            self.earlier, self.snapshot = self.snapshot or snapshot, snapshot

    def _save(self, halted: bool) -> None:
        """If any rank broke off a step, all go back to before it."""
        checkpoint, began = self.job.checkpoint, time.monotonic()
        parts = self.hosts.collect(self.earlier if halted and self.lockstep else self.snapshot)
        saved = checkpoint.saved
        saved.islands = sorted(itertools.chain(*parts), key=lambda island: island.number)
        checkpoint.save(began)

    def _saved(self, island: Island) -> SavedIsland:
        genes, losses, rates = island.members
        return SavedIsland(
            number=island.number,
            genes=genes[:, : self.evolution.genes].tobytes(),
            losses=losses.tolist(),
            rates=rates.tolist(),
            random=int(island.random[0]),
            generation=island.generation,
            evaluations=island.evaluations,
            loss_at_last_migration=island.loss_at_last_migration,
            curve=island.curve.copy(),
        )

    def _restored(self, saved: SavedIsland) -> Island:
        genes = np.frombuffer(saved.genes, np.int8)
        members = self.evolution.found(saved.number, genes, np.random.default_rng(0)).members
        members.losses[:], members.rates[:] = saved.losses or 0, saved.rates
        progress = saved.generation, saved.evaluations, saved.loss_at_last_migration, list(saved.curve)
        return Island(saved.number, members, np.array([saved.random], np.uint64), *progress)

    def _outcome(self) -> Outcome:
        own = [(i.number, i.loss, i.generation, i.evaluations, i.curve) for i in self.islands]
        numbers, losses, generations, evaluations, curves = zip(
            *sorted(itertools.chain(*self.hosts.everyone(own))), strict=True
        )
        best = min(range(len(losses)), key=lambda index: (losses[index], generations[index]))
        held = [
            island.best[: self.evolution.genes] for island in self.islands if island.number == numbers[best]
        ]
        genes = self.hosts.share(held, numbers[best] % self.hosts.size)[0]
        return Outcome(genes, losses[best], generations[best], sum(evaluations), list(curves))
