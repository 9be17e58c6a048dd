"""Cells as numbers, under the table's decimal mark."""

from dataclasses import dataclass

import numpy as np
import polars as pl

from ...model.reading import DecimalMark, Reading
from ...support.wording import quoted
from .grid import Grid
from .spelling import CURRENCY, MISSING_NUMBER, as_float, is_number, tidy

_SAMPLE_CELLS = 60_000
_FEW_WORDS = 100
_MANY_CELLS = 20
_FEW_COLUMNS = 100
_GROUP = "[1-9][0-9]{0,2}"


def _surely_decimal(mark: str, other: str) -> str:
    """Numbers that make sense only with `mark` as the decimal mark. 1.234 and 1,234 are not among them."""
    fraction = (
        rf"[0-9]*[{mark}]([0-9]{{1,2}}|[0-9]{{4,}}|[0-9]*[eE][-+]?[0-9]+)|(0?|[0-9]{{4,}})[{mark}][0-9]+"
    )
    grouped = rf"{_GROUP}(([{other}'\s][0-9]{{3}})+[{mark}][0-9]+|([{other}][0-9]{{3}}){{2,}})"
    return rf"^[^0-9A-Za-z.,]*({fraction}|{grouped})[^0-9A-Za-z.,]*$"


SURELY_POINT = _surely_decimal(".", ",")
_SURELY_COMMA = _surely_decimal(",", ".")
_COMMA_GROUPS = rf"^\W*{_GROUP}(,[0-9]{{3}})+(\.[0-9]*)?\W*$"


@dataclass(frozen=True)
class ParsedColumn:
    """A column read as numbers: `values` is NaN in missing cells, and in the rows that `words` lists."""

    values: np.ndarray
    words: np.ndarray


class NumberReader:
    """A reader of a grid's columns as numbers.

    The decimal mark is the one given as `decimal`, else the one that the table shows, else that of `usual`.
    """

    def __init__(self, grid: Grid, decimal: DecimalMark | None, usual: Reading) -> None:
        self.grid, self.usual = grid, usual
        self.decimal: DecimalMark | None = decimal
        self.marks: dict[str, DecimalMark] = {}
        self.missing_words = [*MISSING_NUMBER, *(text.strip().lower() for text in usual.missing)]
        self.missing_values = np.array(usual.missing_numbers)
        self.sample_rows = max(_SAMPLE_CELLS // len(grid.columns), 20)
        samples = [self._sample(column) for column in grid.columns if column.dtype == pl.String]
        self.points, self.commas = _evidence(pl.concat(samples)) if samples else (0, 0)
        self.groups_by_commas = bool(samples) and pl.concat(samples).str.contains(_COMMA_GROUPS).any()
        self.points += any(column.dtype.is_float() for column in grid.columns)
        self.drops_zeros = bool(self.commas) and any(map(_drops_zeros, samples[:_FEW_COLUMNS]))

    def parse(self, index: int) -> ParsedColumn:
        column, words = self.grid.columns[index], np.zeros(0, np.intp)
        if column.dtype == pl.String:
            values, words = self._from_text(index)
        elif column.dtype.is_numeric():
            values = column.cast(pl.Float64).to_numpy()
        else:
            values, words = np.full(len(column), np.nan), column.is_not_null().arg_true().to_numpy()
        if len(codes := self.missing_values):
            codes = codes.astype(np.float32) if column.dtype == pl.Float32 else codes
            values = np.where(np.isin(values, codes), np.nan, values)
        return ParsedColumn(values, words)

    def settled_marks(self) -> tuple[DecimalMark | None, dict[str, DecimalMark]]:
        """The table's decimal mark if a later table could need it, or each column's if it mixes the two."""
        marks = set(self.marks.values())
        if len(marks) > 1:
            return None, self.marks
        return self.decimal or ("," if "," in marks else "." if marks and self.groups_by_commas else None), {}

    def numbers(self, index: int, advice: str = "") -> np.ndarray:
        """The values of a column that must hold nothing else."""
        parsed = self.parse(index)
        if len(parsed.words):
            raise self.stray(index, int(parsed.words[0]), advice)
        return parsed.values

    def stray(self, index: int, row: int, advice: str) -> Exception:
        cell, name = str(self.grid.columns[index][row]).strip(), self.grid.quoted(index)
        if is_number(cell):
            return self._doubt(index, row)
        return self.grid.fault(
            row,
            f"{quoted(cell)} is not a number, in column {name} of numbers. Correct it, or give "
            f"--missing {quoted(cell)} if it stands for no value{advice}",
        )

    def _doubt(self, index: int, row: int) -> Exception:
        cell, name = quoted(self.grid.columns[index][row].strip()), self.grid.quoted(index)
        return self.grid.fault(
            row,
            f"the decimal mark of {cell} in column {name} is in doubt, or unlike that of the other cells. "
            "Correct it, or give --decimal . or --decimal ,",
        )

    def _sample(self, column: pl.Series) -> pl.Series:
        step = len(column) // self.sample_rows
        return column.gather(np.arange(0, len(column), step)) if step > 1 else column

    def _mark(self, index: int) -> DecimalMark | None:
        """The column's decimal mark, or None if nothing shows it."""
        if self.decimal:
            return self.decimal
        column = self.grid.columns[index]
        usual = self.usual.decimals.get(self.grid.names[index]) or self.usual.decimal
        if usual and (self.usual.decimals or bool(self.points) == bool(self.commas)):
            return self._own_or_usual(index, usual)
        only_commas = self.drops_zeros and not usual and not self.points
        if only_commas and not _evidence(column.head(self.sample_rows))[1]:
            # A table that writes 18 beside 18,7 would not have three decimals in row after row.
            grouped = column.str.contains(rf"^\W*{_GROUP},[0-9]{{3}}\s*$").arg_true()
            if len(grouped) >= _MANY_CELLS and not _evidence(column)[1]:
                raise self._doubt(index, grouped[0])
        if bool(self.points) != bool(self.commas):
            return "." if self.points else ","
        if self.points or self.grid.separator == ";":
            if own := _own_mark(column):
                return own
            # Where decimal commas are at home, 1.234 beside 987 is as likely to be 1234.
            dotted = column.str.contains(rf"^\W*{_GROUP}\.[0-9]{{3}}\s*$")
            if dotted.any() and column.str.contains(r"^[\s-]*[0-9]{2,3}\s*$").any():
                raise self._doubt(index, dotted.arg_true()[0])
        return None

    def _own_or_usual(self, index: int, usual: DecimalMark) -> DecimalMark:
        column = self.grid.columns[index]
        if own := _own_mark(column):
            return own
        dotted = column.str.contains(".", literal=True).arg_true()
        # Commas between the cells speak for decimal points, unless the training table had them too.
        if usual == "," and len(dotted) and self.grid.separator in (",", "") and not self.usual.decimals:
            if self.usual.separator == self.grid.separator:
                raise self._doubt(index, dotted[0])
            return "."
        return usual

    def _from_text(self, index: int) -> tuple[np.ndarray, np.ndarray]:
        column, mark = self.grid.columns[index], self._mark(index)
        if mark:
            self.marks[self.grid.names[index]] = mark
        values = _plain(column, mark)
        if values.null_count() > len(column) // 8:
            values = _plain(column.str.strip_chars(), mark)
        if values.null_count() == column.null_count():
            return values.to_numpy(), np.zeros(0, np.intp)
        rows = (values.is_null() & column.is_not_null()).arg_true()
        cells = column.gather(rows)
        distinct = cells.unique()
        if (meanings := self._spelled(distinct, mark)).is_null().all():
            return values.to_numpy(), rows.to_numpy()
        spelled = cells.replace_strict(distinct, meanings, return_dtype=pl.Float64)
        return values.scatter(rows, spelled).to_numpy(), rows.filter(spelled.is_null()).to_numpy()

    def _spelled(self, cells: pl.Series, mark: str | None) -> pl.Series:
        """Numbers in their less usual forms. A missing value gives NaN, and a word gives null."""
        if len(cells) < _FEW_WORDS and not any(map(str.isdigit, "".join(cells))):
            # The usual case, and a wide table would pay for the long way round in every column.
            words = [tidy(word).lower() for word in cells]
            values = [np.nan if word in self.missing_words else as_float(word) for word in words]
            return pl.Series(values, dtype=pl.Float64)
        cell = pl.col("cell")
        separators = {".": ", '", ",": ". '", None: " '"}[mark]
        grouped = cell.str.contains(
            rf"^[-+]?{_GROUP}([{separators}][0-9]{{3}})+([^0-9{separators}][0-9]*)?%?$"
        )
        bare = cell.str.strip_suffix("%").str.strip_chars_end()
        frame = (
            cells.to_frame("cell")
            .select(cell.str.normalize("NFKC").str.strip_chars(" \t\0'\ufeff").str.to_lowercase())
            .with_columns(
                cell.str.replace_many({"\N{MINUS SIGN}": "-", "\N{RIGHT SINGLE QUOTATION MARK}": "'"})
                .str.replace(f" ?{CURRENCY} ?", "")
                .str.replace(r"^\((.+)\)$|^(.+)-$", "-$1$2"),
                missing=cell.is_in(self.missing_words),
            )
            .with_columns(pl.when(grouped).then(cell.str.replace_all(f"[{separators}]", "")).otherwise(cell))
        )
        return frame.select(
            pl.coalesce(
                pl.when("missing").then(float("nan")),
                _plain(frame.select(bare).to_series(), mark) / pl.when(bare == cell).then(1).otherwise(100),
                cell.str.extract("^0x([0-9a-f]{1,15})$").str.to_integer(base=16).cast(pl.Float64),
            )
        ).to_series()


def _plain(cells: pl.Series, mark: str | None) -> pl.Series:
    if mark != ",":
        return cells.cast(pl.Float64, strict=False)
    values = cells.str.replace(",", ".", literal=True).cast(pl.Float64, strict=False)
    return values.scatter(cells.str.contains(".", literal=True).arg_true(), None)


def _drops_zeros(cells: pl.Series) -> bool:
    return cells.str.contains("^-?[0-9]+$").any() and cells.str.contains(_SURELY_COMMA).any()


def _own_mark(cells: pl.Series) -> DecimalMark | None:
    points, commas = _evidence(cells)
    return "," if commas > points else "." if points else None


def _evidence(cells: pl.Series) -> tuple[int, int]:
    """How many cells must have a decimal point, and how many a decimal comma."""
    return int(cells.str.contains(SURELY_POINT).sum()), int(cells.str.contains(_SURELY_COMMA).sum())
