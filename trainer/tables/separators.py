"""The separator between cells, as a file's first lines show it."""

import csv
import re
from collections import Counter
from collections.abc import Sequence
from dataclasses import dataclass, replace

from ...model import InputError
from .schema import Schema
from .spelling import is_number, tidy

SPACES = " "
COMMENT_SIGNS = ("#", "%", "`")
COMMENT = r"^\s*(#+(\s|$)|%+( |$)|```)"
_MARKS = "\t;|,"
_ANY_SEPARATOR = f"[{_MARKS}]|[0-9] +[-0-9]"
_NAMED = {"tab": "\t", "\\t": "\t", "space": SPACES, "comma": ",", "semicolon": ";"}


@dataclass(frozen=True)
class Row:
    """A row that is not blank, and its first and last line."""

    cells: tuple[str, ...]
    line: int
    last_line: int
    comment: bool

    @property
    def filled(self) -> int:
        return len(self.cells) - self.cells.count("")

    @property
    def reach(self) -> int:
        """The number of cells, without the empty ones at the end."""
        return next(count for count in range(len(self.cells), 0, -1) if self.cells[count - 1])

    def fits(self, width: int) -> bool:
        return self.reach <= width <= len(self.cells)


def split_rows(lines: Sequence[str], first_line: int, separator: str) -> list[Row]:
    # A comment can be the header, as NumPy writes it.
    bare = [re.sub(r"^[#%]+ +(?=[^\s,;|])", "", line) for line in lines]
    reader = csv.reader(
        [" ".join(line.split()) + "\n" for line in bare] if separator == SPACES else bare,
        delimiter=separator,
        skipinitialspace=True,
    )
    rows, start = [], 0
    for cells in reader:
        row = Row(
            tuple(map(tidy, cells)),
            first_line + start,
            first_line + reader.line_num - 1,
            bool(re.match(COMMENT, lines[start])) and cells[:1] not in (["#"], ["%"]),
        )
        if row.filled:
            rows.append(row)
        start = reader.line_num
    return rows


def rejoin_names(rows: Sequence[Row], lines: Sequence[str], first_line: int) -> list[Row]:
    """Where wider gaps line the columns up, a single space in a heading is part of a name."""
    width, joined = usual_width(rows), []
    for row in rows:
        names = tuple(re.split(r"\s{2,}|\t", lines[row.line - first_line].lstrip("#% ").strip()))
        heading = len(names) == width < len(row.cells) and not any(map(is_number, names))
        joined.append(replace(row, cells=names) if heading else row)
    return joined


def tail_of(rows: Sequence[Row]) -> list[Row]:
    """Rows that are surely below any title or header."""
    plain = [row for row in rows if not row.comment] or list(rows)
    return plain[len(plain) // 2 :][-100:]


def usual_width(rows: Sequence[Row]) -> int:
    counts = Counter(len(row.cells) for row in rows if not row.comment)
    return max((len(row.cells) for row in tail_of(rows)), key=lambda width: (counts[width], width))


def choose_separator(lines: list[str], given: str | None, schema: Schema) -> str:
    """The separator that the user gave, or a `sep=` line, which is blanked, or the lines themselves show."""
    if lines and (declared := re.fullmatch(r'"?sep=([ -~\t])"?\s*', lines[0])):
        given, lines[0] = given or declared[1], "\n"
    if given:
        separator = _NAMED.get(given, given)
        if len(separator) != 1 or not separator.isascii() or separator in '"\r\n\0':
            raise InputError(f"--separator takes one character, tab or space, not {given!r}")
        return separator
    # A lone column of numbers with decimal commas must not be split at them.
    lone = len(schema.columns) == 1 and schema.reading.decimal == ","
    if lone and all(is_number(line.strip()) or not re.search(_ANY_SEPARATOR, line.strip()) for line in lines):
        return ";"
    return _sniff(lines, schema.reading.separator)


def _sniff(lines: Sequence[str], usual: str | None) -> str:
    """Of the marks that split the rows evenly, the one that leaves most numbers whole.

    `usual` is the training table's separator, which may be any character.
    """
    known = _Dialect.of(lines, usual) if usual and usual not in _MARKS + SPACES else None
    if known and not known.uneven:
        return known.separator
    dialects = [dialect for mark in _MARKS if (dialect := _Dialect.of(lines, mark))]
    # A decimal comma also splits rows evenly, and its halves can outnumber the words of a narrow table.
    if any(dialect.has_decimal_commas for dialect in dialects):
        dialects = [dialect for dialect in dialects if dialect.separator != ","]
    best = max(dialects, key=lambda one: (one.numbers / one.width, one.even_rows), default=None)
    spaces = _Dialect.of(lines, SPACES)
    if not best:
        return SPACES if spaces else ","
    if not spaces or spaces.uneven:
        return best.separator
    unquoted = re.sub('"[^"]*"', "x", "".join(lines[row.line - 1] for row in spaces.rows))
    if any(re.search("[,;|]", cell) and not is_number(cell) for cell in unquoted.split()):
        return best.separator
    # Tabs that only line columns up come in uneven runs, or mixed with spaces.
    aligned = best.uneven or spaces.numbers >= best.numbers + 2
    return SPACES if aligned or best.separator != "\t" else best.separator


@dataclass(frozen=True)
class _Dialect:
    """A candidate separator, and how it splits the lines. `numbers` is the count in a typical row."""

    separator: str
    width: int
    rows: list[Row]
    numbers: float
    even_rows: int
    uneven: bool

    @property
    def has_decimal_commas(self) -> bool:
        """Whether this other mark splits every row, and at least half its cells with a comma are numbers."""
        with_commas = [is_number(cell) for row in self.rows for cell in row.cells if "," in cell]
        splits = self.separator != "," and not self.uneven and any(row.filled > 1 for row in self.rows)
        return splits and 2 * sum(with_commas) >= len(with_commas) > 0

    @staticmethod
    def of(lines: Sequence[str], separator: str) -> "_Dialect | None":
        if separator != SPACES and not any(separator in line for line in lines):
            return None
        try:
            rows = split_rows(lines, 1, separator)
        except csv.Error:
            return None
        if not rows or (width := usual_width(rows)) < 2:
            return None
        tail = tail_of(rows)
        if 2 * sum(len(row.cells) > 1 for row in tail) < len(tail):
            return None
        even = [row for row in tail if len(row.cells) == width]
        even_rows = sum(len(row.cells) == width for row in rows)
        numbers = sum(is_number(cell) for row in even for cell in row.cells) / len(tail)
        return _Dialect(separator, width, even, numbers, even_rows, len(even) < len(tail))
