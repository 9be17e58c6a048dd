"""The two ways in which a job can fail through no fault of this program."""


class InputError(ValueError):
    """A table, model file or option cannot be used. The message names the cause. Exit status 2."""


class CheckError(RuntimeError):
    """A check did not hold, or an outside tool or a board failed. Exit status 1."""


def require_between(name: str, value: float, low: float, high: float) -> None:
    if not low <= value <= high:
        raise InputError(f"{name} must be from {low:,} to {high:,}, not {value!r}")
