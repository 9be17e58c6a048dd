"""Pickled letters between ranks, and a wait that holds no core."""

import os
import time
from collections.abc import Callable, Iterable
from typing import Any, TypeVar

Result = TypeVar("Result")

_SPIN_SECONDS = 0.0005
_LONGEST_NAP = 0.002


class Mailbox:
    """The letters that one rank sends and receives on `communicator`. Sending never blocks."""

    def __init__(self, communicator: Any) -> None:
        self.communicator = communicator
        self.sending: list[Any] = []
        self.arriving: list[Any] = []

    def send(self, rank: int, letter: Any) -> None:
        self.sending.append(self.communicator.issend(letter, rank))

    def receive(self, senders: Iterable[int] | None = None) -> list[Any]:
        """One letter from each of `senders`, or with None whatever has arrived."""
        self.sending = [request for request in self.sending if not request.Test()]
        if senders is not None:
            return [until(lambda s=sender: self.communicator.improbe(s)).recv() for sender in senders]
        # A probe that finds nothing only then takes in what has come, so it takes two to see a new letter.
        while message := self.communicator.improbe() or self.communicator.improbe():
            self.arriving.append(message.irecv())
        tested = [(request, *request.test()) for request in self.arriving]
        self.arriving = [request for request, done, _ in tested if not done]
        return [letter for _, done, letter in tested if done]

    def settle(self) -> None:
        """Wait until no rank has a letter on its way, and drop those that arrive."""

        def drained(finished: Callable[[], bool]) -> bool:
            self.receive()
            return finished() and not self.arriving

        # A synchronous send ends only once it is being received, so after the barrier none is left.
        until(lambda: drained(lambda: not self.sending))
        barrier = self.communicator.Ibarrier()
        until(lambda: drained(barrier.Test))


def until(attempt: Callable[[], Result | None]) -> Result:
    """Wait without holding a core, as MPI's own waits do, and with signal handlers able to run."""
    began = time.monotonic()
    while not (result := attempt()):
        if (waited := time.monotonic() - began) < _SPIN_SECONDS and hasattr(os, "sched_yield"):
            os.sched_yield()
        else:
            time.sleep(min(waited / 10, _LONGEST_NAP))
    return result
