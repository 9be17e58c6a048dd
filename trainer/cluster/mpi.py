"""MPI ranks as workers, and how a process joins and leaves them."""

import faulthandler
import math
import os
import sys
import threading
import time
import traceback
from collections.abc import Callable, Iterable, Iterator, Sequence
from contextlib import closing, contextmanager, suppress
from typing import Any

import joblib
import numpy as np

from ...model import InputError
from .launcher import OPEN_MPI, Launch, launch, prefer_library
from .mailbox import Mailbox, until
from .workers import Result, Workers

_GRACE_SECONDS = 1.0
_SECONDS_TO_START = 300
_STANDARD_ERROR = 2

Explain = Callable[[BaseException], int | None]


@contextmanager
def joined(jobs: int | None, explain: Explain | None = None) -> Iterator[Workers]:
    """The threads of this process, or under a launcher all the ranks. A failure on any rank ends them all.

    If every rank fails, each raises. Otherwise the job is aborted, after `explain` has had the chance to
    print the failure and give an exit status.
    """
    started = launch()
    if started is None or started.size == 1:
        with closing(Workers(jobs or (1 if started else None))) as workers:
            yield workers
        return
    ranks = None
    try:
        ranks = Ranks(_start(started), jobs)
        yield ranks
        ranks.meet()
    except BaseException as error:
        mpi = _running_mpi()
        if mpi and mpi.COMM_WORLD.size > 1 and not (ranks and ranks.all_failed()):
            status = explain and explain(error)
            if status is None:
                traceback.print_exception(error)
            _abort(status or 1)
        raise
    finally:
        if ranks:
            ranks.close()


def fail_early(error: Exception, explain: Explain) -> None:
    """Join just to fail: a launcher overlooks a rank that ends before it starts MPI, and the rest wait."""
    if not _running_mpi():
        with suppress(type(error), InputError), joined(None, explain):
            raise error


def leave() -> None:
    """End MPI for good, so that no rank waits at its exit for what rank 0 goes on to do alone."""
    if mpi := _running_mpi():
        mpi.Finalize()


def _running_mpi() -> Any:
    """The MPI module, if MPI has been started."""
    mpi = sys.modules.get("mpi4py.MPI")
    return mpi if mpi and mpi.Is_initialized() else None


def _abort(status: int) -> None:
    # The launcher may drop what it has not yet passed on.
    sys.stderr.flush()
    time.sleep(0.1)
    _running_mpi().COMM_WORLD.Abort(status)
    # MPICH may return before the launcher has acted.
    os._exit(status)


def _start(started: Launch) -> Any:
    """Start MPI, and give its communicator of all ranks."""
    prefer_library(started)
    try:
        import mpi4py

        mpi4py.rc(initialize=False, finalize=True)
        from mpi4py import MPI
    except (ImportError, RuntimeError):
        raise InputError(
            "a launcher started this process, but no MPI library loads.\n"
            "Load your site's MPI module, or run: pip install mpich"
        ) from None
    vendor, world = MPI.get_vendor()[0], MPI.COMM_WORLD
    # An MPICH that was built without PMIx aborts at the sight of it, before anything can be explained.
    deaf = started.library == OPEN_MPI and vendor == "MPICH" and "pmix" not in MPI.Get_library_version()
    if not (deaf or MPI.Is_initialized()):
        # MPI holds the GIL while it waits for a rank that never comes, such as one with no library.
        faulthandler.dump_traceback_later(_SECONDS_TO_START, exit=True, file=_STANDARD_ERROR)
        try:
            # Threads take turns at MPI. To ask for more would cost some libraries their fast transports.
            MPI.Init_thread(MPI.THREAD_SERIALIZED)
        finally:
            faulthandler.cancel_dump_traceback_later()
    if not MPI.Is_initialized() or started.rank != world.rank or started.size not in (None, world.size):
        advice = (
            "Give srun --mpi=pmi2 for MPICH or --mpi=pmix for Open MPI"
            if "SLURM_STEP_NUM_TASKS" in os.environ
            else "Use that library's own mpiexec"
        )
        raise InputError(
            f"the launcher does not match the MPI library ({vendor}): every process thinks that it is "
            f"rank 0.\n{advice}, or set MPI4PY_LIBMPI to the path of the launcher's libmpi.so"
        )
    if MPI.Query_thread() < MPI.THREAD_SERIALIZED:
        raise InputError(
            f"the MPI library ({vendor}) runs without MPI_THREAD_SERIALIZED, which training needs.\n"
            "Use a build with thread support. If your script starts MPI, ask for that level or a higher one"
        )
    return world


class Ranks(Workers):
    """The ranks of the communicator `world`. Each has `jobs` threads, as far as its node has the cores."""

    def __init__(self, world: Any, jobs: int | None) -> None:
        from mpi4py import MPI
        from mpi4py.util import pkl5

        self.mpi: Any = MPI
        self.rank, self.size = world.rank, world.size
        self.post, self.failures = world.Dup(), world.Dup()
        self.mailbox, self.queue_mailbox = Mailbox(self.post), Mailbox(world.Dup())
        # pkl5 has no limit of 2 GB on a message.
        self.world = pkl5.Intracomm(world.Dup())
        cores = os.sched_getaffinity(0) if hasattr(os, "sched_getaffinity") else {"any"}
        node = world.Split_type(self.mpi.COMM_TYPE_SHARED)
        sharers = sum(bool(cores & theirs) for theirs in node.allgather(cores))
        self.closed = threading.Event()
        if "SLURM_STEP_NUM_TASKS" in os.environ and sys.platform == "linux":
            self._watch_neighbour(node)
        node.Free()
        super().__init__(max(min(jobs or 1, joblib.cpu_count() // sharers), 1))
        self.jobs_by_rank = self.post.allgather(self.jobs)
        self.polling: tuple[Any, np.ndarray] | None = None

    def _watch_neighbour(self, node: Any) -> None:
        """Unlike mpiexec, srun by default lets a job outlive a killed rank. So each watches another."""
        own = self.rank, os.getpid(), os.readlink("/proc/self/ns/pid")
        visible = [process for process in node.allgather(own) if process[2] == own[2]]
        rank, pid, _ = visible[visible.index(own) - 1]

        def watch() -> None:
            while not self.closed.wait(_GRACE_SECONDS):
                # At the end of a job, it may just have left a moment before this rank.
                if not os.path.exists(f"/proc/{pid}") and not self.closed.wait(2 * _GRACE_SECONDS):
                    print(f"error: rank {rank} was killed", file=sys.stderr)
                    _abort(1)

        threading.Thread(target=watch, daemon=True).start()

    def close(self) -> None:
        self.closed.set()
        super().close()
        assert self.queue_mailbox
        for communicator in self.world, self.post, self.failures, self.queue_mailbox.communicator:
            communicator.Free()

    def all_failed(self) -> bool:
        """After a failure: whether every other rank has one too, so that all can leave in good order."""
        # Lower ranks give up sooner, so one of several failures is heard and not a chorus.
        deadline = time.monotonic() + _GRACE_SECONDS * (1 + math.log10(1 + self.rank) * 2 / 3)
        barrier = self.failures.Ibarrier()
        until(lambda: barrier.Test() or time.monotonic() > deadline)
        return barrier.Test()

    @contextmanager
    def first(self, count: int) -> Iterator[Workers | None]:
        part = self.post.Split(int(self.rank < count))
        with closing(Ranks(part, 1)) as workers:
            part.Free()
            yield workers if self.rank < count else None

    def meet(self) -> None:
        until(self.world.Ibarrier().Test)

    def share(self, value: Result, root: int = 0) -> Result:
        self.meet()
        shared = self.world.bcast(value, root)
        return value if self.rank == root else shared

    def deal(self, values: Sequence[Result] | None) -> Result:
        self.meet()
        return self.world.scatter(values)

    def collect(self, value: Result) -> list[Result]:
        self.meet()
        return self.world.gather(value) or []

    def everyone(self, value: Result) -> list[Result]:
        self.meet()
        return self.post.allgather(value)

    def add_up(self, values: np.ndarray) -> None:
        until(self.world.Iallreduce(self.mpi.IN_PLACE, values).Test)

    def poll(self, values: Sequence[int], wait: bool = True) -> np.ndarray | None:
        if self.polling is None:
            sums = np.array(values, np.int64)
            self.polling = self.world.Iallreduce(self.mpi.IN_PLACE, sums), sums
        request, sums = self.polling
        if wait:
            until(request.Test)
        elif not request.Test():
            return None
        self.polling = None
        return sums

    def send(self, rank: int, letter: Any) -> None:
        self.mailbox.send(rank, letter)

    def receive(self, senders: Iterable[int] | None) -> list[Any]:
        return self.mailbox.receive(senders)

    def settle(self) -> None:
        self.mailbox.settle()
