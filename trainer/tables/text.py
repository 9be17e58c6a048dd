"""Separated text, read a block of lines at a time, with each row's line number kept."""

import csv
import io
import re
from collections.abc import Iterator
from itertools import chain, islice
from typing import TextIO

import numpy as np
import polars as pl

from ...model import InputError
from ...support import limits
from ...support.wording import counted, listed
from .grid import Grid, check_size
from .layout import Layout, find_layout
from .numeric import SURELY_POINT
from .options import ReadOptions
from .schema import Schema
from .separators import COMMENT, COMMENT_SIGNS, SPACES, choose_separator, rejoin_names, split_rows
from .spelling import is_number, tidy

_BLOCK_CHARACTERS = 2**24
_TOP_LINES = range(8, 600)
_TOP_CHARACTERS = 2**17
_TOTAL = re.compile(r"(grand )?(totals?|sum|summe|gesamt|average|mean)\b.*", re.IGNORECASE)


def read_text(source: str, text: TextIO, line_count: int, options: ReadOptions, schema: Schema) -> Grid:
    first_line = 1 + sum(1 for _ in islice(text, options.skip_lines))
    top = _top_lines(text)
    separator = choose_separator(top, options.separator, schema)
    try:
        rows = split_rows(top, first_line, separator)
    except csv.Error as error:
        raise InputError(f"{source} is not a table: {error}") from None
    if not rows:
        raise InputError(f"{source} is empty")
    rows = rejoin_names(rows, top, first_line) if separator == SPACES else rows
    layout = find_layout(source, rows, options.header, schema)
    above = layout.titles + layout.headings
    body_line = above[-1].last_line + 1 if above else first_line
    check_size(source, line_count - body_line + 1, len(layout.header))
    body = _Body(source, separator, len(layout.header), text)
    cells, lines, widths = body.read("".join(top[body_line - first_line :]), body_line)

    extra = _repeated_headings(cells, widths, layout) | _footer(cells, widths)
    if len(short := np.flatnonzero((widths < cells.width) & ~extra)):
        raise body.ragged(lines.item(short[0]), widths.item(short[0]))
    skipped = sorted(
        [row.line for row in layout.titles + layout.headings[1:]] + lines[extra].tolist() + body.comments
    )
    # In prediction a row of empty cells needs its answer, or the later ones would be out of line.
    empty = body.empty_rows_among(lines, ~extra) if schema.columns else np.zeros(0, int)
    if extra.any():
        cells, lines = cells.filter(~extra), lines[~extra]
    if len(empty):
        lines = np.concatenate([lines, empty])
        cells, lines = pl.concat([cells, cells.clear(len(empty))])[np.argsort(lines)], np.sort(lines)
    # Trailing separators, or a table that starts in a sheet's second column, leave empty nameless columns.
    used = [
        index
        for index, (name, column) in enumerate(zip(layout.header, cells, strict=True))
        if name or not _is_blank(column) or (not layout.headings and 0 < index < cells.width - 1)
    ]
    header, columns = [layout.header[index] for index in used], [cells.to_series(index) for index in used]
    grid = Grid(source, header, columns, lines, separator=separator)
    if skipped:
        numbers = listed([str(line) for line in skipped], 8)
        grid.notes.append(f"Skipped as titles, headings, comments or totals: line {numbers}")
    return grid


def _top_lines(text: TextIO) -> list[str]:
    lines, size = [], 0
    for line in text:
        lines.append(line if lines else line.removeprefix("\ufeff"))
        size += len(line)
        if len(lines) >= _TOP_LINES.stop or (size > _TOP_CHARACTERS and len(lines) >= _TOP_LINES.start):
            break
    return lines


def _is_blank(column: pl.Series) -> bool:
    return column.dtype == pl.String and all(
        (cells.str.strip_chars().fill_null("") == "").all() for cells in (column.head(1), column)
    )


def _repeated_headings(cells: pl.DataFrame, widths: np.ndarray, layout: Layout) -> np.ndarray:
    """Joined files and restarted loggers repeat the header, often under a title."""
    found = np.zeros(len(cells), bool)
    for heading in layout.headings:
        names = heading.cells[: cells.width]
        index = max(range(len(names)), key=lambda index: len(names[index]))
        if (column := cells.to_series(index)).dtype == pl.String:
            for row in column.str.contains(names[index], literal=True).arg_true():
                found[row] |= _texts(cells, row)[: len(names)] == names
    for row in np.flatnonzero(found).tolist():
        while row and not found[row - 1] and _is_title(_texts(cells, row - 1), widths[row - 1]):
            row -= 1
            found[row] = True
    return found


def _texts(cells: pl.DataFrame, row: int) -> tuple[str, ...]:
    return tuple("" if cell is None else tidy(str(cell)) for cell in cells.row(row))


def _is_title(row: tuple[str, ...], width: int) -> bool:
    filled = list(filter(None, row))
    return (width < len(row) or len(filled) == 1 < len(row) - 1) and not any(map(is_number, filled))


def _footer(cells: pl.DataFrame, widths: np.ndarray) -> np.ndarray:
    """Totals, and remarks of one cell, below the last row."""
    found = np.zeros(len(cells), bool)
    for row in range(len(cells) - 1, max(len(cells) - 6, 0), -1):
        texts = _texts(cells, row)
        index = next((index for index, text in enumerate(texts) if text), 0)
        column = cells.to_series(index)
        over_numbers = is_number(tidy(str(column[0])))
        total = (
            _TOTAL.fullmatch(texts[index])
            and (over_numbers or not all(texts))
            and (column == column[row]).sum() == 1
        )
        if not (total or (widths[row] == 1 and over_numbers and _is_title(texts, 1))):
            break
        found[row] = True
    return found


class _Body:
    """The rows below the header. Polars pads short rows and keeps no line numbers, so we track both."""

    def __init__(self, source: str, separator: str, width: int, text: TextIO) -> None:
        self.source, self.separator, self.width, self.text = source, separator, width, text
        self.mark = f"\\x{ord(separator):02x}"
        self.comments: list[int] = []
        self.empty_rows: list[int] = []
        self.blank_lines: list[int] = []

    def read(self, start: str, first_line: int) -> tuple[pl.DataFrame, np.ndarray, np.ndarray]:
        """The cells, and each row's line number and count of cells."""
        schema = {str(index): pl.String for index in range(self.width)}
        frames, numbers, widths = [pl.DataFrame(schema=schema)], [np.zeros(0, int)], [np.zeros(0, int)]
        float_columns: list[str] | None = None
        for lines, number in self._blocks(start, first_line):
            numbers.append(number)
            block = lines.str.join("\n").cast(pl.Binary).item()
            frame = pl.read_csv(
                block,
                has_header=False,
                separator=self.separator,
                schema=schema,
                truncate_ragged_lines=True,
                extra_columns="ignore",
                missing_columns="insert",
            )
            # If no row is short and the separators add up, none is long, and rows need no counting.
            marks = np.count_nonzero(np.frombuffer(block, np.uint8) == ord(self.separator))
            even = marks == len(lines) * (self.width - 1) and not frame.to_series(-1).has_nulls()
            widths.append(np.full(len(lines), self.width) if even else self._widths(lines, number))
            if float_columns is None:
                float_columns = [column.name for column in frame if _holds_floats(column)]
            floats = frame.select(pl.col(float_columns).cast(pl.Float64, strict=False))
            frames.append(
                frame.with_columns(c for c in floats if c.null_count() == frame[c.name].null_count())
            )
        cells = pl.concat(frames[1:] or frames, how="vertical_relaxed", rechunk=False)
        return cells, np.concatenate(numbers), np.concatenate(widths)

    def empty_rows_among(self, lines: np.ndarray, data: np.ndarray) -> np.ndarray:
        """The lines of rows whose cells are all empty, unless they only pad the table or a heading."""
        empty = np.array(self.empty_rows, int)
        # A line that ends in CR CR LF is read as two.
        doubled = {"\r", "\r\n"} <= set(self.text.newlines or ())
        if self.width > 1 or doubled:
            return empty[np.append(data, False)[np.searchsorted(lines, empty)]]
        # With one column, a blank line is an empty cell, and "" is one even at the end.
        blank = np.setdiff1d(np.array(self.blank_lines, int), self.comments)
        ends = np.append(data, False)[np.searchsorted(lines, blank)] | (blank < empty.max(initial=0))
        return np.concatenate([empty, blank[ends]])

    def ragged(self, line: int, width: int) -> InputError:
        return InputError(
            f"{self.source}, line {line}: {counted(width, 'cell')}, where the other rows have {self.width}. "
            f"Correct or delete it, or give --separator if that is not {self.separator!r}, or "
            "--skip-lines if the table starts here"
        )

    def _blocks(self, start: str, first_line: int) -> Iterator[tuple[pl.Series, np.ndarray]]:
        """Lines that each hold one row in standard quoting, with their numbers."""
        while block := start + self.text.read(_BLOCK_CHARACTERS) + self.text.readline():
            lines = pl.read_lines(block.encode()).to_series()
            if self.separator == SPACES:
                lines = lines.str.strip_chars()
                if "  " in block or "\t" in block:
                    lines = lines.str.replace_all(r"[ \t]{2,}|\t", SPACES)
            if any(sign in block for sign in COMMENT_SIGNS):
                comments = lines.str.contains(COMMENT).arg_true()
                self.comments += (comments + first_line).to_list()
                lines = lines.scatter(comments, "")
            if '"' in block and not lines.str.contains(self._row_pattern('(?:[^"]|"")')).all():
                lines = self._requoted(lines, first_line)
            kept = lines.str.contains(rf'[^\s"\x00\x1a{self.mark}]')
            if not kept.all():
                empty = ~kept & lines.str.contains(f'["{self.mark}]')
                self.empty_rows += (empty.arg_true() + first_line).to_list()
                self.blank_lines += ((~kept & ~empty).arg_true() + first_line).to_list()
            if kept.any():
                yield lines.filter(kept), np.flatnonzero(kept.to_numpy()) + first_line
            start, first_line = "", first_line + len(lines)

    def _row_pattern(self, quotable: str) -> str:
        cell = f'(?:"{quotable}*"|[^"{self.mark}]*)'
        return f"^{cell}(?:{self.mark}{cell})*$"

    def _requoted(self, lines: pl.Series, first_line: int) -> pl.Series:
        """The `csv` module copes with padded quotes, inch marks and line breaks in cells."""
        padded = re.compile(rf'" +(?={self.mark}|$)')
        unpadded = (padded.sub('"', line.rstrip("\n")) + "\n" for line in chain(lines.to_list(), self.text))
        reader = csv.reader(unpadded, delimiter=self.separator, skipinitialspace=True, strict=True)
        standard = io.StringIO()
        writer = csv.writer(standard, delimiter=self.separator, lineterminator="\n")
        while (done := reader.line_num) < len(lines):
            try:
                writer.writerow([cell.replace("\n", " ") for cell in next(reader)])
            except csv.Error:
                raise InputError(
                    f"{self.source}, line {first_line + done}: a quote opens a cell and does not close at "
                    "its end. Close or remove it"
                ) from None
            standard.write("\n" * (reader.line_num - done - 1))
        return pl.read_lines(standard.getvalue().encode()).to_series()

    def _widths(self, lines: pl.Series, numbers: np.ndarray) -> np.ndarray:
        widths = self._count_cells(lines)
        if widths.max() > self.width:
            reach = self._count_cells(lines.str.replace(f'(?:{self.mark} *(?:"")?)+$', ""))
            if len(long := np.flatnonzero(reach > self.width)):
                raise self.ragged(numbers.item(long[0]), reach.item(long[0]))
        return widths

    def _count_cells(self, lines: pl.Series) -> np.ndarray:
        quotes = lines.str.contains('"', literal=True).any()
        if quotes and not lines.str.contains(self._row_pattern(f'[^"{self.mark}]')).all():
            lines = lines.str.replace_all('"[^"]*"', "")
        return lines.str.count_matches(self.separator, literal=True).to_numpy() + 1


def _holds_floats(column: pl.Series) -> bool:
    """Too many distinct decimals to be classes or categories: floats serve, in a fraction of the memory."""
    sample = column.head(4 * limits.MAX_CATEGORIES)
    return (
        len(sample) > limits.MAX_CATEGORIES
        and sample.n_unique() > limits.MAX_CATEGORIES
        and sample.head(100).str.contains(SURELY_POINT).any()
    )
