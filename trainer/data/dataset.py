"""Typed columns and their labels: what the reader and the estimators hand to the trainer."""

from collections.abc import Iterable
from dataclasses import dataclass, replace

import numpy as np

from ...model import Values


@dataclass(frozen=True, eq=False)
class Dataset:
    """A table as typed columns. `labels` is `Coded` for classes, floats for regression, or None.

    Rows with equal `groups` stay on one side of every split. `weights` say how much each row counts.
    """

    names: tuple[str, ...]
    columns: tuple[Values, ...]
    label_name: str = "class"
    labels: Values | None = None
    groups: np.ndarray | None = None
    weights: np.ndarray | None = None

    def __len__(self) -> int:
        return len(self.columns[0])

    def take(self, rows: np.ndarray | slice) -> "Dataset":
        optional = {name: getattr(self, name) for name in ("labels", "groups", "weights")}
        taken = {name: values[rows] for name, values in optional.items() if values is not None}
        return replace(self, columns=tuple(column[rows] for column in self.columns), **taken)

    def named(self, names: Iterable[str]) -> list[Values]:
        by_name = dict(zip(self.names, self.columns, strict=True))
        return [by_name[name] for name in names]


def sorted_levels(levels: Iterable[str]) -> tuple[str, ...]:
    """The order of classes and categories: by value if all are numbers, otherwise as text."""
    ordered = sorted(levels)
    try:
        values = np.array([float(level) for level in ordered])
    except ValueError:
        return tuple(ordered)
    return tuple(ordered[index] for index in np.argsort(values, kind="stable"))


def distinct_names(names: Iterable[str]) -> list[str]:
    """The names, with the second `x` as `x (2)`."""
    taken: dict[str, int] = {}
    for name in names:
        candidate = name
        while candidate in taken:
            taken[name] += 1
            candidate = f"{name} ({taken[name]})"
        taken[candidate] = 1
    return list(taken)
