"""Who does the work. `Workers` is the threads of one process, and `mpi.Ranks` extends it over a cluster.

Every rank runs the same training code. Work is named by numbers that do not depend on the workers, so
neither does the result. Long work runs on the pool, which leaves the main thread free for signals,
messages and checkpoints.
"""

import heapq
import os
from collections.abc import Callable, Iterable, Iterator, Sequence
from concurrent.futures import FIRST_EXCEPTION, Future, ThreadPoolExecutor, wait
from contextlib import closing, contextmanager
from typing import Any, NamedTuple, TypeVar

import numpy as np

from ...model import CheckError, InputError
from .stopping import Stop

Item = TypeVar("Item")
Result = TypeVar("Result")

_SECONDS_BETWEEN_REPORTS = 0.1
_SECONDS_BETWEEN_WATCHES = 0.02


def usable_cores() -> set[int]:
    return os.sched_getaffinity(0) if hasattr(os, "sched_getaffinity") else set(range(os.cpu_count() or 1))


class _Report(NamedTuple):
    """What a rank tells the others. `backlog` is its unfinished items, less one for each of its threads."""

    results: dict[int, Any]
    refusals: list[InputError]
    backlog: int
    stopped: bool


class Workers:
    """The threads of one process. `jobs` is this rank's threads, and `threads` those of all ranks."""

    rank = 0
    size = 1

    def __init__(self, jobs: int | None = None) -> None:
        self.jobs = self.threads = jobs or len(usable_cores())
        self.pool = ThreadPoolExecutor(self.jobs)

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

    def map(
        self, function: Callable[[Item], Result], items: Sequence[Item], costs: Sequence[float] | None = None
    ) -> list[Result]:
        """Apply `function` over all ranks. Every rank gets every result."""
        results = {}
        for batch in self.batches(function, items, costs):
            results |= batch
        return [results[index] for index in range(len(items))]

    def batches(
        self,
        function: Callable[[Item], Result],
        items: Sequence[Item],
        costs: Sequence[float] | None = None,
        stop: Stop | None = None,
    ) -> Iterator[dict[int, Result]]:
        """As `map`, but give the results by their items' places as they come, and spread a `stop`.

        The dearest items go first, and a rank that runs out takes over what the others have not begun.
        """
        if self.size == 1 and min(self.jobs, len(items)) == 1:
            yield from ({index: function(item)} for index, item in enumerate(items))
            return
        costs, stop = costs or [1.0] * len(items), Stop() if stop is None else stop
        running: dict[Future[Result], int] = {}
        unclaimed, loads, left = list(range(len(items))), [0.0] * self.size, len(items)
        try:
            while left:
                for index in self._own_share(unclaimed, costs, loads):
                    running[self.pool.submit(function, items[index])] = index
                done = wait(running, _SECONDS_BETWEEN_REPORTS, FIRST_EXCEPTION).done
                reports = self.everyone(self._report({running.pop(f): f for f in done}, len(running), stop))
                for report in reports:
                    if report.refusals:
                        raise report.refusals[0]
                    if report.stopped:
                        stop.request()
                backlogs, unclaimed = [report.backlog for report in reports], []
                if min(backlogs) < 0 < max(backlogs):
                    given_up = [running.pop(future) for future in list(running) if future.cancel()]
                    offers = self.everyone((given_up, sum(costs[index] for index in running.values()) / 2))
                    unclaimed = [index for indices, _ in offers for index in indices]
                    loads = [load for _, load in offers]
                batch = {index: result for report in reports for index, result in report.results.items()}
                left -= len(batch)
                yield batch
        finally:
            for future in running:
                future.cancel()

    def _own_share(self, indices: list[int], costs: Sequence[float], loads: list[float]) -> Iterator[int]:
        ranks = sorted((load, rank) for rank, load in enumerate(loads)) if indices else []
        for index in sorted(indices, key=lambda index: -costs[index]):
            load, rank = ranks[0]
            heapq.heapreplace(ranks, (load + costs[index], rank))
            if rank == self.rank:
                yield index

    def _report(self, done: dict[int, Future[Any]], unfinished: int, stop: Stop) -> _Report:
        results, refusals = {}, []
        for index, future in done.items():
            try:
                results[index] = future.result()
            except InputError as error:
                refusals.append(error)
        return _Report(results, refusals, unfinished - self.jobs, bool(stop))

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
