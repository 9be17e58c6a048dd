"""Evolving the islands that one rank holds, on its threads, and breaking off when told to."""

import time
from collections.abc import Callable, Sequence

import numpy as np

from ..job import Job
from .island import Evolution, Island

# Work shorter than this is done on the main thread: sharing it out, or watching it, would cost more.
_WORTH_SHARING, _WORTH_WATCHING = 0.001, 0.05


class IslandRunner:
    """The evolution of one rank's islands.

    In master-worker mode the rank holds a share of the rows, and moves in step with all the others.
    """

    def __init__(self, job: Job, evolution: Evolution) -> None:
        self.job, self.evolution = job, evolution
        self.shares_rows = job.settings.master_worker and job.workers.size > 1
        if self.shares_rows:
            evolution.add_up = self._add_up
        self.failure: BaseException | None = None
        # One island's seconds for one generation.
        self.pace = _WORTH_WATCHING

    @property
    def halted(self) -> bool:
        """Whether work was broken off. The islands are sound then, but not as a whole run would pass them."""
        return bool(self.evolution.halt[0])

    def halt(self) -> None:
        self.evolution.halt[0] = True

    def measure(self, islands: Sequence[Island]) -> None:
        self._work(self.evolution.measure, islands, 1, lambda: None)

    def advance(self, islands: Sequence[Island], generations: int, watch: Callable[[], None]) -> None:
        """If it takes long, `watch` is called every so often meanwhile, and a stop halts it."""

        def advance(island: Island) -> None:
            if not self.halted:
                self.evolution.advance(island, generations)

        def look_out() -> None:
            if self.job.stop and not self.shares_rows:
                self.halt()
            watch()

        self._work(advance, islands, generations, look_out)

    def _work(
        self,
        function: Callable[[Island], None],
        islands: Sequence[Island],
        generations: int,
        watch: Callable[[], None],
    ) -> None:
        def in_turn(group: Sequence[Island]) -> None:
            began = time.thread_time()
            for island in group:
                function(island)
                if self.failure:
                    raise self.failure
            self.pace = (time.thread_time() - began) / max(generations * len(group), 1)

        workers, seconds = self.job.workers, self.pace * generations * len(islands)
        threaded = min(workers.jobs, len(islands)) > 1
        try:
            if self.shares_rows:
                workers.each(in_turn, [islands], watch)
            elif seconds >= _WORTH_WATCHING:
                workers.each(in_turn, [[island] for island in islands], watch)
            elif threaded and seconds >= _WORTH_SHARING:
                workers.each(
                    in_turn, [islands[first :: workers.jobs] for first in range(workers.jobs)], watch
                )
            else:
                in_turn(islands)
        except BaseException:
            # Threads that are still at work must not hold up the exit, nor be left inside MPI.
            self.job.stop.request()
            if self.shares_rows:
                workers.pool.shutdown()
            self.halt()
            raise

    def _add_up(self, losses: np.ndarray) -> None:
        """A kernel calls this, and cannot take an exception. The ranks also agree here on when to halt."""
        if self.failure:
            return
        try:
            sums = np.append(losses, bool(self.job.stop))
            self.job.workers.add_up(sums)
            losses[:] = sums[:-1]
            if sums[-1]:
                self.halt()
        except BaseException as error:
            self.failure = error
            self.halt()
