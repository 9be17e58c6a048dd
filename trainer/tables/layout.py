"""A text table's layout: which rows are titles, the header or units, and where the data starts."""

import re
from collections import Counter
from collections.abc import Sequence
from dataclasses import dataclass, replace
from functools import cache
from itertools import pairwise

from ...model import InputError
from ...support.wording import counted
from .decoration import decoration_of
from .grid import check_size
from .schema import Schema
from .separators import Row, tail_of, usual_width
from .spelling import MISSING_NUMBER, MISSING_TEXT, as_float, is_number, is_timestamp, name_key

_LABEL_NAMES = {"class", "label", "target", "y", "category", "type"}
_UNIT = re.compile(
    r"[(\[].*[)\]]|[-=:]*|%|°.?|([kcmµμun]?(m|g|s|v|a|w|l|hz|pa|bar)|deg ?[cf]?|(volt|amp|sec)s?|rpm|db|k|h)"
    r"(/.*)?",
    re.IGNORECASE,
)


@dataclass(frozen=True)
class Layout:
    """What stands above the data: titles, then the `headings`, which are the header and any units."""

    header: list[str]  # A name or "" for each column.
    headings: list[Row]
    titles: list[Row]


@dataclass
class _Ballots:
    """How a row's cells compare with their columns.

    `numbers` and `familiar` values speak for data. `words` in columns of numbers, and `novel` values in
    columns of a few categories, speak for a heading.
    """

    numbers: int = 0
    familiar: int = 0
    words: int = 0
    novel: int = 0

    @property
    def data(self) -> int:
        return self.numbers + self.familiar


def find_layout(source: str, rows: Sequence[Row], has_header: bool | None, schema: Schema) -> Layout:
    rows = _undecorated(rows)
    top = _Head(source, rows, schema)
    header = None if has_header is False else top.header(sure=bool(has_header))
    if header is None:
        return Layout([""] * top.width, [], top.titles(sure=has_header is False))
    at = rows.index(header)
    if len(numeric := [row for row in rows[:at] if not row.comment and _is_mostly_numbers(row)]) > 2:
        raise InputError(
            f"{source}, line {numeric[0].line}: rows of numbers stand above the header in line "
            f"{header.line}. Correct them, or ignore them with --skip-lines {header.line - 1}"
        )
    headings = [header]
    for row in rows[at + 1 : min(top.first_data, len(rows) - 1)]:
        if not top.is_units(row):
            break
        headings.append(row)
    unnamed = [""] * (top.width - len(header.cells))
    return Layout([*unnamed, *header.cells[: top.width]], headings, list(rows[:at]))


def _undecorated(rows: Sequence[Row]) -> list[Row]:
    """The rows with `knob:3` as 3, which is plainly data and no name."""
    width = usual_width(rows)
    columns = zip(*(row.cells for row in tail_of(rows) if len(row.cells) == width), strict=True)
    found = list(map(decoration_of, columns))

    def bare(row: Row) -> Row:
        pairs = zip(found, row.cells, strict=True)
        cells = tuple(around.off_cell(cell) or cell if around else cell for around, cell in pairs)
        changed = [new for new, old in zip(cells, row.cells, strict=True) if new != old]
        return replace(row, cells=cells) if any(map(is_number, changed)) else row

    return [bare(row) if any(found) and len(row.cells) == width else row for row in rows]


def _is_mostly_numbers(row: Row) -> bool:
    return 2 * sum(map(is_number, row.cells)) > row.filled


def _is_measure(cell: str) -> bool:
    return is_number(cell) or is_timestamp(cell)


class _Head:
    """The first rows of a file, among which the header is sought."""

    def __init__(self, source: str, rows: Sequence[Row], schema: Schema) -> None:
        self.source, self.rows, self.schema = source, rows, schema
        self.width = min(usual_width(rows), max(row.reach for row in rows))
        check_size(source, 1, self.width)
        fitting = [row.cells[: self.width] for row in rows if row.fits(self.width)]
        self.copies = Counter(fitting)
        self.counts = [Counter(column) for column in zip(*fitting, strict=True)]
        tail = [row.cells[: self.width] for row in tail_of(rows) if len(row.cells) >= self.width]
        self.tail_columns = [
            [cell for cell in column if cell.lower() not in MISSING_NUMBER]
            for column in zip(*tail, strict=True)
        ]
        self.numeric = [0 < len(cells) <= 2 * sum(map(_is_measure, cells)) for cells in self.tail_columns]
        self.votes = cache(self._count_votes)
        self.first_data = next((at for at, row in enumerate(rows) if self._is_data(row)), len(rows))

    def header(self, sure: bool) -> Row | None:
        above = self.rows[: self.first_data]
        if named := self._named_as_in_schema():
            return named
        candidates = [row for row in above if self._is_full(row) or self._lacks_first_name(row)]
        wordy = [row for row in candidates if self._is_heading(row)]
        if wordy and any(self.numeric):
            return max(wordy, key=self._header_rank)
        if wordy and wordy[0] is candidates[0]:
            # Among words alone, only a row that is new in every column can be the header under a title.
            return next((row for row in candidates[1:2] if self.votes(row).novel == self.width), wordy[0])
        first = next((row for row in self.rows if self._is_full(row) and not row.comment), None)
        return first if first and (sure or self._has_numbers_for_names(first)) else None

    def titles(self, sure: bool) -> list[Row]:
        """What stands above the data of a table that has no header."""
        titles: list[Row] = []
        for row in self.rows[: self.first_data]:
            votes = self.votes(row)
            if not row.comment:
                if self._is_full(row) and not sure and (votes.words or votes.novel > votes.data):
                    raise self._doubt(row)
                like_data = row.fits(self.width) and votes.data and not votes.words
                if like_data or self._is_full(row) or _is_mostly_numbers(row):
                    break
            titles.append(row)
        if titles and not sure and not titles[-1].comment and titles[-1].filled > max(self.width / 2, 1):
            last = titles[-1]
            raise InputError(
                f"{self.source}, line {last.line}: {counted(last.reach, 'cell')} stand above rows of "
                f"{counted(self.width, 'cell')}. Correct the header, or ignore it with "
                f"--skip-lines {last.last_line}"
            )
        return titles

    def is_units(self, row: Row) -> bool:
        votes = self.votes(row)
        return not votes.data and (
            (votes.words > 1 and len(set(row.cells) - {""}) > 1)
            or (self.width > 1 and all(_UNIT.fullmatch(cell) for cell in row.cells))
            or (votes.words == row.filled == 1 and self.width > 2 and row.fits(self.width))
        )

    def _count_votes(self, row: Row) -> _Ballots:
        cells = (("",) * (self.width - len(row.cells)) + row.cells)[: self.width]
        votes = _Ballots()
        if set(cells) <= MISSING_TEXT:
            # Nobody heads a table with NaN or #DIV/0! alone.
            return _Ballots(familiar=row.filled)
        copies = max(self.copies[cells], 1)
        gaps_only = all(cell.lower() in MISSING_NUMBER for cell in cells)
        for cell, numeric, counts in zip(cells, self.numeric, self.counts, strict=False):
            if cell.lower() in MISSING_NUMBER:
                # In a row of nothing else, a class such as None is the only sign of data.
                votes.familiar += gaps_only and bool(cell) and counts[cell] > copies
            elif numeric and _is_measure(cell):
                votes.numbers += 1
            elif cell in self.schema.values or counts[cell] > copies + numeric:
                votes.familiar += 1
            elif numeric:
                votes.words += 1
            elif 2 * (len(counts) - 1) <= counts.total():
                votes.novel += 1
        return votes

    def _is_full(self, row: Row) -> bool:
        return row.fits(self.width) and (2 * row.filled > self.width or row.cells[0] == "" < row.cells[-1])

    def _is_data(self, row: Row) -> bool:
        if row.comment or not self._is_full(row):
            return False
        votes = self.votes(row)
        return not votes.words and (votes.numbers > 0 or votes.familiar > votes.novel)

    def _is_heading(self, row: Row) -> bool:
        votes = self.votes(row)
        return not votes.data or votes.words + (0 if votes.numbers else votes.novel) > votes.data

    def _header_rank(self, row: Row) -> tuple[bool, int, bool, int]:
        """Names differ from each other more than group names do, are no units, and stand below any title."""
        names = {cell for cell in row.cells if not _UNIT.fullmatch(cell)}
        return not self.votes(row).data, len(names), not row.comment, row.line

    def _lacks_first_name(self, row: Row) -> bool:
        """R, among others, gives no name to a first column of row names or row numbers."""
        if not 1 < row.filled == len(row.cells) == self.width - 1:
            return False
        first = self.tail_columns[0]
        counting = all(cell.isdecimal() for cell in first) and len(set(first)) == len(first)
        return counting or not all(map(is_number, first))

    def _named_as_in_schema(self) -> Row | None:
        def matches(row: Row) -> int:
            return len(self.schema.keys.intersection(map(name_key, row.cells)))

        fitting = [r for r in self.rows[: self.first_data + 1] if self._is_full(r)]
        if not self.schema.keys or not fitting:
            return None
        best = max(fitting, key=matches)
        # A row of data can hold a few of the names by chance, above all if they are numbers.
        needed = best.filled if self._is_data(best) else best.filled // 2
        return best if matches(best) >= max(min(needed, len(self.schema.keys)), 1) else None

    def _has_numbers_for_names(self, row: Row) -> bool:
        """Spectra name their columns by wavelength, and pandas by 0, 1, 2 and so on."""
        cells, votes = row.cells[: self.width], self.votes(row)
        numbers = [value for cell in cells if (value := as_float(cell)) is not None]
        steps = {after - before for before, after in pairwise(numbers)}
        counting = len(numbers) > 2 and steps == {1} and numbers[0] in (0, 1)
        rising = len(numbers) > 2 and min(steps) > 0
        if votes.words or votes.novel:
            labelled = not _LABEL_NAMES.isdisjoint(map(name_key, cells))
            return not votes.familiar and (counting or labelled or (rising and len(numbers) > 7))
        if not counting or votes.familiar or len(numbers) < row.filled:
            return False
        fractions = any("." in cell for column in self.tail_columns for cell in column)
        if fractions != (len(numbers) > 3):
            raise self._doubt(row)
        return fractions

    def _doubt(self, row: Row) -> InputError:
        return InputError(
            f"{self.source}, line {row.line}: this could be the columns' names or a row of data, as it is "
            "partly like the rows below. Say which with --header or --no-header"
        )
