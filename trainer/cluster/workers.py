"""Who does the work. `Workers` is the threads of one process, and `mpi.Ranks` extends it over a cluster.

Every rank runs the same training code. Work is named by numbers that do not depend on the workers, so
neither does the result. Long work runs on the pool, which leaves the main thread free for signals,
messages and checkpoints.
"""

from collections import deque
from collections.abc import Callable, Iterable, Iterator, Sequence
from concurrent.futures import FIRST_EXCEPTION, ThreadPoolExecutor, wait
from contextlib import closing, contextmanager
from typing import Any, TypeVar

import joblib
import numpy as np

from ...model import CheckError, InputError
from .mailbox import Mailbox
from .stopping import Stop
from .work_queue import WorkQueue, WorkSource

Item = TypeVar("Item")
Result = TypeVar("Result")

_SECONDS_BETWEEN_WATCHES = 0.02


class _Batch:
    """The schedule of items that are all known at the start. Its items are their places, dearest first."""

    def __init__(self, costs: Sequence[float], progress: Callable[[int, Any], object]) -> None:
        self.unreleased = sorted(range(len(costs)), key=lambda place: -costs[place])
        self.results: list[Any] = [None] * len(costs)
        self.progress = progress

    def ready(self) -> list[int]:
        released, self.unreleased = self.unreleased, []
        return released

    def finished(self, item: int, result: Any) -> None:
        self.results[item] = result
        self.progress(item, result)


class Workers:
    """The threads of one process. `jobs` is this rank's threads, and `threads` those of all ranks."""

    rank = 0
    size = 1
    queue_mailbox: Mailbox | None = None

    def __init__(self, jobs: int | None = None) -> None:
        # Unlike the system's count, this one heeds both the affinity and a container's quota.
        self.jobs: int = jobs or joblib.cpu_count()
        self.jobs_by_rank = [self.jobs]
        self.pool = ThreadPoolExecutor(self.jobs)

    @property
    def threads(self) -> int:
        return sum(self.jobs_by_rank)

    def close(self) -> None:
        self.pool.shutdown(wait=False, cancel_futures=True)

    @contextmanager
    def first(self, count: int) -> "Iterator[Workers | None]":
        """So many threads, or the first so many ranks. The other ranks get None."""
        with closing(Workers(count)) as workers:
            yield workers

    def each(
        self,
        function: Callable[[Item], Result],
        items: Sequence[Item],
        watch: Callable[[], object] = lambda: None,
    ) -> list[Result]:
        """Apply `function` on this rank's threads, and call `watch` every so often meanwhile."""
        futures = [self.pool.submit(function, item) for item in items]
        busy = set(futures)
        try:
            while busy:
                done, busy = wait(busy, _SECONDS_BETWEEN_WATCHES, FIRST_EXCEPTION)
                for future in done:
                    future.result()
                if busy:
                    watch()
        finally:
            for future in busy:
                future.cancel()
        return [future.result() for future in futures]

    def serve(
        self, function: Callable[[Any], Any], schedule: WorkSource | None, stop: Stop | None = None
    ) -> None:
        """Apply `function` to the items of rank 0's `schedule`, until none is ready or running.

        Every rank calls this. A `stop` on one rank spreads to all, and the items still run: it is for
        `function` to give up. An `InputError` ends the queue, and is raised on every rank.
        """
        if self.threads == 1:
            assert schedule is not None
            waiting = deque(schedule.ready())
            while waiting:
                item = waiting.popleft()
                schedule.finished(item, function(item))
                waiting.extend(schedule.ready())
            return
        stop = Stop() if stop is None else stop
        queue = WorkQueue(function, self.pool, self.queue_mailbox, stop)
        try:
            if self.rank == 0:
                assert schedule is not None
                refusal = queue.lead(schedule, self.jobs_by_rank)
            else:
                refusal = queue.follow(self.jobs)
            if self.queue_mailbox:
                self.queue_mailbox.settle()
            # This also keeps the next queue's letters from a rank that is still dropping this one's.
            refusals, stops = zip(*self.everyone((refusal, bool(stop))), strict=True)
            if refusals[0]:
                raise refusals[0]
        except BaseException:
            # Threads that are still at work must not hold up the exit.
            stop.request()
            raise
        if any(stops):
            stop.request()

    def map(
        self,
        function: Callable[[Item], Result],
        items: Sequence[Item],
        costs: Sequence[float] | None = None,
        stop: Stop | None = None,
        progress: Callable[[int, Result], object] = lambda place, result: None,
    ) -> list[Result]:
        """Apply `function` to `items`, which every rank has, dearest first. Every rank gets every result.

        Rank 0 calls `progress` with each item's place and result, as they come.
        """
        if not items:
            return []
        batch = _Batch(costs or [1.0] * len(items), progress)
        self.serve(lambda place: function(items[place]), None if self.rank else batch, stop)
        return self.share(batch.results)

    def on_root(self, function: Callable[[], Result]) -> Result | None:
        """Call `function` on rank 0 alone. A foreseen failure in it is raised on every rank."""
        result = failure = None
        if self.rank == 0:
            try:
                result = function()
            except (InputError, CheckError, OSError) as error:
                failure = error
        if failure := self.share(failure):
            raise failure
        return result

    def share(self, value: Result, root: int = 0) -> Result:
        """`root`'s value, on every rank."""
        return value

    def deal(self, values: Sequence[Result] | None) -> Result:
        """This rank's item of rank 0's `values`."""
        assert values
        return values[0]

    def collect(self, value: Result) -> list[Result]:
        """Every rank's value on rank 0, and nothing elsewhere."""
        return [value]

    def everyone(self, value: Result) -> list[Result]:
        """Every rank's value, on every rank."""
        return [value]

    def add_up(self, values: np.ndarray) -> None:
        """Sum `values` over the ranks, in place."""

    def poll(self, values: Sequence[int], wait: bool = True) -> np.ndarray | None:
        """Offer `values` to a sum over the ranks. Without `wait`, give an earlier sum once it is in."""
        return np.array(values)

    def send(self, rank: int, letter: Any) -> None:
        raise ValueError("one process has no other rank to write to")

    def receive(self, senders: Iterable[int] | None) -> list[Any]:
        """One letter from each of `senders`, or with None whatever has arrived."""
        return []

    def settle(self) -> None:
        """Wait until no rank has a letter on its way, and drop those that arrive."""
