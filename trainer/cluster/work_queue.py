"""The work queue: rank 0 hands each item to a free thread of any rank, and gets its result back."""

import sys
import time
from collections import deque
from collections.abc import Callable, Iterable, Sequence
from concurrent.futures import Executor, Future
from contextlib import suppress
from enum import Enum, auto
from itertools import count
from queue import Empty, Queue
from typing import Any, NamedTuple, Protocol

from ...model import InputError
from .mailbox import Mailbox
from .stopping import Stop

# MPI cannot wake a sleeping thread, so a rank looks for letters: often if work may wait on one.
_SECONDS_BETWEEN_LOOKS = 0.001
_SECONDS_BETWEEN_LOOKS_FOR_A_STOP = 0.02
_SHORTEST_NAP = 0.00005
# Each MPI call gives up the GIL, and a pool thread that runs Python would keep it for 5 ms.
_SWITCH_INTERVAL = 0.0001


class WorkSource(Protocol):
    """The source of a queue's items, which may depend on earlier results. It lives on rank 0 only."""

    def ready(self) -> Iterable[Any]:
        """The items released since the last call, in the order to run them."""
        ...

    def finished(self, item: Any, result: Any) -> None:
        """Take a result. It is called on rank 0's main thread, in order of arrival."""
        ...


class _Assignment(NamedTuple):
    ticket: int
    item: Any


class _Completion(NamedTuple):
    ticket: int
    result: Any
    refusal: InputError | None = None


class _Notice(Enum):
    STOP = auto()
    END = auto()


class WorkQueue:
    """One rank's end of the queue, for its main thread. A process that is alone has no `mailbox`."""

    def __init__(
        self, function: Callable[[Any], Any], pool: Executor, mailbox: Mailbox | None, stop: Stop
    ) -> None:
        self.function, self.pool, self.mailbox, self.stop = function, pool, mailbox, stop
        # Not a SimpleQueue, whose `get` can wait for ever if its timeout is very short.
        self.done: Queue[Future[_Completion]] = Queue()
        self.stop_is_known = False

    def lead(self, schedule: WorkSource, jobs: Sequence[int]) -> InputError | None:
        """Run `schedule` on ranks that have `jobs` threads, and give the refusal that ended it, if any."""
        usual, others = sys.getswitchinterval(), range(1, len(jobs))
        sys.setswitchinterval(_SWITCH_INTERVAL if others else usual)
        refusal = None
        try:
            self._dispatch(schedule, jobs)
        except InputError as error:
            refusal = error
        finally:
            sys.setswitchinterval(usual)
        self._tell(others, _Notice.END)
        return refusal

    def follow(self, jobs: int) -> None:
        """Run what rank 0 sends, on this rank's `jobs` threads, until it says that the queue has ended."""
        busy = 0
        while True:
            for event in self._events([0], eager=busy < jobs):
                if event is _Notice.END:
                    return
                if isinstance(event, _Assignment):
                    busy += 1
                    self._begin(event)
                else:
                    busy -= 1
                    self._tell([0], event)

    def _dispatch(self, schedule: WorkSource, jobs: Sequence[int]) -> None:
        # A stack with rank 0 on top. The rank that has just finished is awake, and its caches are warm.
        free = [rank for thread in range(max(jobs)) for rank, own in enumerate(jobs) if thread < own][::-1]
        waiting, tickets = deque(schedule.ready()), count()
        running: dict[int, tuple[int, Any]] = {}

        def hand_out() -> None:
            while free and waiting:
                rank, assignment = free.pop(), _Assignment(next(tickets), waiting.popleft())
                running[assignment.ticket] = rank, assignment.item
                if rank:
                    self._tell([rank], assignment)
                else:
                    self._begin(assignment)

        hand_out()
        while running:
            for ticket, result, refusal in self._events(range(1, len(jobs)), eager=len(jobs) > 1):
                if refusal:
                    raise refusal
                rank, item = running.pop(ticket)
                free.append(rank)
                # The schedule may be slow, as when it saves a checkpoint.
                hand_out()
                schedule.finished(item, result)
                waiting.extend(schedule.ready())
                hand_out()

    def _begin(self, assignment: _Assignment) -> None:
        def work() -> _Completion:
            try:
                return _Completion(assignment.ticket, self.function(assignment.item))
            except InputError as error:
                return _Completion(assignment.ticket, None, error)

        self.pool.submit(work).add_done_callback(self.done.put)

    def _tell(self, ranks: Iterable[int], letter: Any) -> None:
        for rank in ranks:
            assert self.mailbox
            self.mailbox.send(rank, letter)

    def _events(self, peers: Iterable[int], eager: bool) -> list[Any]:
        """Wait for letters or this rank's own completions. Meanwhile a stop passes to and from `peers`."""
        began, mailbox = time.monotonic(), self.mailbox
        while True:
            letters = mailbox.receive() if mailbox else []
            events = [letter for letter in letters if letter is not _Notice.STOP]
            if len(events) < len(letters):
                self.stop.request()
            if self.stop and not self.stop_is_known:
                self.stop_is_known = True
                self._tell(peers, _Notice.STOP)
            if events:
                nap = 0
            elif mailbox and mailbox.arriving:
                # A long letter moves only while both of its ends call MPI.
                nap = _SHORTEST_NAP
            elif eager or (mailbox and mailbox.sending):
                nap = min((time.monotonic() - began) / 10, _SECONDS_BETWEEN_LOOKS)
            else:
                nap = _SECONDS_BETWEEN_LOOKS_FOR_A_STOP
            with suppress(Empty):
                events.append(self.done.get(timeout=nap).result())
            if events:
                return events
