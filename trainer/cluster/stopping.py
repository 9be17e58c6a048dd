"""Finishing early: the wish to, and how a long fit gets to hear of it."""

import time
from collections.abc import Callable
from contextvars import ContextVar
from typing import TypeVar

Result = TypeVar("Result")

_hurried: ContextVar[Callable[[], bool]] = ContextVar("must_stop", default=lambda: False)


class Stop:
    """A wish to finish early with the best model so far. A signal handler may `request` it."""

    def __init__(self, seconds: float | None = None) -> None:
        self.deadline = float("inf") if seconds is None else time.monotonic() + seconds

    def request(self) -> None:
        self.deadline = float("-inf")

    def __bool__(self) -> bool:
        return time.monotonic() >= self.deadline


class _AbandonedError(Exception):
    pass


def must_stop() -> bool:
    """Whether a long fit should make do with what it has. Work that nobody needs any more ends in here."""
    return _hurried.get()()


def attempt(work: Callable[[], Result], stop: Stop, essential: bool) -> tuple[Result | None, bool]:
    """The result of `work`, and whether it is whole. A stop hurries `essential` work and abandons other."""
    whole = True

    def ask() -> bool:
        nonlocal whole
        whole = not stop
        if not (whole or essential):
            raise _AbandonedError
        return not whole

    if stop and not essential:
        return None, False
    token = _hurried.set(ask)
    try:
        return work(), whole
    except _AbandonedError:
        return None, False
    finally:
        _hurried.reset(token)
