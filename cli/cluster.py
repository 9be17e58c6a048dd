"""The set-up of a command that runs as one of many ranks, and its handling of Ctrl-C."""

import signal
import time
from collections.abc import Iterator
from contextlib import contextmanager

from ..trainer.cluster import mpi
from ..trainer.cluster.stopping import Stop
from ..trainer.cluster.workers import Workers
from .console import say
from .main import explain

# A terminal and a launcher may both pass on one Ctrl-C.
_ECHO_SECONDS = 1.0
# Open MPI's mpiexec soon kills the ranks after the first two, but only passes on SIGUSR1. Windows lacks it.
_STOP_SIGNALS = [getattr(signal, name) for name in ("SIGINT", "SIGTERM", "SIGUSR1") if hasattr(signal, name)]


@contextmanager
def joined(jobs: int | None) -> Iterator[Workers]:
    """The threads of this process, or under a launcher all the ranks. A command joins them only once."""
    with mpi.joined(jobs, explain) as workers:
        yield workers
    mpi.leave()


@contextmanager
def stopping_on_signals(stop: Stop, speaks: bool) -> Iterator[list[float]]:
    """Let Ctrl-C, SIGTERM and SIGUSR1 request a stop, and give their times. A second one ends the process."""
    received: list[float] = []

    def handle(number: int, _: object) -> None:
        received.append(time.monotonic())
        if received[-1] > received[0] + _ECHO_SECONDS:
            signal.signal(number, signal.SIG_DFL)
            signal.raise_signal(number)
        stop.request()
        if speaks and len(received) == 1:
            say("Stopping with the best model so far. Interrupt again to quit without it.")

    usual = {number: signal.signal(number, handle) for number in _STOP_SIGNALS}
    try:
        yield received
    finally:
        for number, handler in usual.items():
            signal.signal(number, signal.SIG_IGN if received else handler)
