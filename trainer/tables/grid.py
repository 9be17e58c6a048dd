"""A table's cells, before anything is known of what they mean."""

from collections.abc import Iterable, Sequence
from dataclasses import dataclass, field

import numpy as np
import polars as pl

from ...model import InputError
from ...support import limits
from ...support.wording import listed, quoted
from ..data.dataset import distinct_names
from .spelling import name_key, tidy


@dataclass
class Grid:
    """A table's cells, as its file holds them.

    `header` has "" for a column without a name. `lines` has each row's line or row number in the file.
    Some formats also declare the `label`'s index, the `nominal` and the `numeric` columns, the rows'
    `weights`, and that absent columns hold zeros (`sparse`).
    """

    source: str
    header: Sequence[str]
    columns: list[pl.Series]
    lines: np.ndarray
    unit: str = "line"
    separator: str = ""
    label: int = -1
    nominal: frozenset[int] = frozenset()
    numeric: frozenset[int] = frozenset()
    weights: np.ndarray | None = None
    sparse: bool = False
    notes: list[str] = field(default_factory=list)

    def __post_init__(self) -> None:
        if not len(self.lines) or not self.columns:
            raise InputError(f"{self.source} has no data rows")
        check_size(self.source, len(self.lines), len(self.columns))
        self.rename(self.header)

    def rename(self, header: Iterable[str]) -> None:
        self.header = [tidy(name) for name in header]
        self.names = distinct_names(name or positional_name(index) for index, name in enumerate(self.header))

    def quoted(self, index: int) -> str:
        return quoted(self.names[index])

    def fault(self, row: int, cause: str) -> InputError:
        return InputError(f"{self.source}, {self.unit} {self.lines[row]}: {cause}")

    def keep_rows(self, kept: np.ndarray) -> None:
        self.columns = [column.filter(kept) for column in self.columns]
        self.lines = self.lines[kept]
        self.weights = None if self.weights is None else self.weights[kept]

    def find(self, option: str, column: str) -> int:
        """The index of the column that a user gave by name or by 1-based position."""
        if len(found := self._matches(column)) == 1:
            return found[0]
        if found:
            raise InputError(f"{option} {quoted(column)} fits several columns; give its position instead")
        raise InputError(
            f"{option}: {self.source} has no column {quoted(column)}. "
            f"Its columns, 1 to {len(self.names)}, are {listed(self.names)}"
        )

    def find_all(self, option: str, lists: Iterable[str]) -> set[int]:
        parts = [part for text in lists for part in ([text] if self._matches(text) else text.split(","))]
        return {self.find(option, part) for part in parts}

    def _matches(self, column: str) -> list[int]:
        column = tidy(column)
        if column in self.names:
            return [self.names.index(column)]
        if column.isdecimal() and len(column) < 10 and 1 <= int(column) <= len(self.names):
            return [int(column) - 1]
        key = name_key(column)
        return [index for index, name in enumerate(self.names) if name_key(name) == key]


def positional_name(index: int) -> str:
    return f"column{index + 1}"


def check_size(source: str, rows: int, columns: int) -> None:
    for count, limit, what in (
        (rows, limits.MAX_ROWS, "rows"),
        (columns, limits.MAX_COLUMNS, "columns"),
        (rows * columns, limits.MAX_CELLS, "cells"),
    ):
        if count > limit:
            raise InputError(f"{source} has more than the limit of {limit:,} {what}")
