"""How a long job tells its caller where it stands."""

from collections.abc import Callable

# Called with what is being done, the steps done and the steps in all (None when unknown).
Progress = Callable[[str, int, int | None], None]


def silent(stage: str, done: int, total: int | None) -> None:
    """The progress of a job that nobody watches."""
