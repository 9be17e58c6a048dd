"""Text that repeats around every value of a column, as in `knob:3` and `12 kg`."""

import re
from collections import Counter
from collections.abc import Collection, Iterable
from typing import NamedTuple

import polars as pl

from ..data.frames import FEW_CODES
from .spelling import MISSING_NUMBER, as_float, is_number, is_timestamp, tidy

_AROUND_NUMBER = re.compile(
    r"(.*[:=>(\[{] *|[^\d.,+-]*)([-+]?(?:\d+(?:[.,]\d+)*|\.\d+)(?:[eE][-+]?\d+)?)((?![-+.,:/dD]*\d)\D.*|)"
)
_NAME = re.compile(r"\W*([^\W\d][^:=]*?)['\"]? *[:=] *")
_SAMPLE_ROWS = 500


class Decoration(NamedTuple):
    """The text before and after each value."""

    before: str
    after: str

    @property
    def name(self) -> str:
        """The column's name, if each cell gives it."""
        return found[1] if (found := _NAME.fullmatch(self.before)) else ""

    def off_cell(self, cell: str) -> str:
        return cell.removeprefix(self.before.rstrip()).removesuffix(self.after.lstrip()).strip()

    def off_column(self, column: pl.Series) -> pl.Series:
        if column.dtype != pl.String:
            return column
        bare = column.str.strip_chars().str.strip_prefix(self.before.rstrip())
        return bare.str.strip_suffix(self.after.lstrip()).str.strip_chars()


def column_decoration(column: pl.Series, missing: Collection[str]) -> Decoration | None:
    if column.dtype != pl.String or as_float(column[0] or "") is not None:
        return None
    sample = column.drop_nulls()
    cells = map(tidy, sample.gather_every(len(sample) // _SAMPLE_ROWS + 1))
    return decoration_of(cell for cell in cells if cell not in missing)


def decoration_of(sample: Iterable[str]) -> Decoration | None:
    """What stands around the values of these tidy cells. Codes such as `E07` and `Room 1` have none."""
    cells = [cell for cell in sample if cell.lower() not in MISSING_NUMBER]
    if not cells or is_timestamp(cells[0]) or _is_only_a_number(cells[0]):
        return None
    parts = [found.groups() for cell in cells if (found := _AROUND_NUMBER.fullmatch(cell))]
    if not parts:
        names = {found[0] if (found := _NAME.match(cell)) else "" for cell in cells}
        return Decoration(names.pop(), "") if len(names) == 1 and "" not in names else None
    usual, count = Counter(Decoration(before, after) for before, _, after in parts).most_common(1)[0]
    if usual.name:
        # A name and a colon leave no doubt, so a word among such cells is a slip and not a category.
        return usual if 2 * count > len(cells) else None
    if count < len(cells):
        return None
    numbers = {number for _, number, _ in parts}
    measured = len(numbers) > FEW_CODES and any(re.search("[.,]", number) for number in numbers)
    return usual if measured or not re.search(r"[\w#] *$", usual.before) else None


def _is_only_a_number(cell: str) -> bool:
    """Whether all of the cell spells a number, as `45%` and `(3.5)` do."""
    return is_number(cell) and cell.startswith("(") == cell.endswith(")")
