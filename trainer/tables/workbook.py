"""A workbook's sheet, passed on as text so that its titles, headers and numbers meet the same rules."""

import csv
import io
import re
import zipfile
from dataclasses import replace
from typing import BinaryIO

from python_calamine import CalamineSheet, CalamineWorkbook, SheetVisibleEnum

from ...model import InputError
from ...support import limits
from ...support.wording import listed, quoted
from .arrays import refusing_damage
from .grid import Grid
from .options import ReadOptions
from .schema import Schema
from .spelling import name_key, tidy
from .text import read_text

_EXTENT = re.compile(rb'<(?:\w+:)?dimension ref="\w+:([A-Z]{1,3})(\d{1,9})"')
# Beside the largest sheet, one with less than this share of its cells holds notes or a legend.
_NOTES_SHARE = 0.25


def read_workbook(
    source: str, file: BinaryIO, archive: zipfile.ZipFile, options: ReadOptions, schema: Schema
) -> Grid:
    with refusing_damage(source, "a workbook"):
        _check_extents(source, archive)
        file.seek(0)
        workbook = CalamineWorkbook.from_filelike(file)
        usual = schema.reading.sheet if schema.reading.sheet in workbook.sheet_names else None
        names = _candidates(source, workbook, options.sheet or usual)
        sheets = [workbook.get_sheet_by_name(name, load_merged_cells=False) for name in names]
        largest = max(map(_size, sheets))
        sheet = next(sheet for sheet in sheets if _size(sheet) >= _NOTES_SHARE * largest)
        rows = sheet.to_python(skip_empty_area=False)
    text = io.StringIO()
    csv.writer(text, lineterminator="\n").writerows(map(_cell_text, row) for row in rows)
    text.seek(0)
    grid = read_text(source, text, len(rows), replace(options, separator=","), schema)
    if len(workbook.sheet_names) > 1:
        grid.notes.append(
            f"Read sheet {quoted(sheet.name)} of {listed(workbook.sheet_names, 6)} (--sheet chooses)"
        )
    return grid


def _check_extents(source: str, archive: zipfile.ZipFile) -> None:
    """A sheet is loaded as one rectangle, so a stray cell in its far corner would take all memory."""
    for member in archive.namelist():
        with archive.open(member) as part:
            extent = _EXTENT.search(part.read(4096))
        if extent:
            columns = sum((letter - ord("A") + 1) * 26**at for at, letter in enumerate(extent[1][::-1]))
            if columns * int(extent[2]) > limits.MAX_SHEET_CELLS:
                raise InputError(
                    f"{source} has a sheet that reaches cell {(extent[1] + extent[2]).decode()}, past the "
                    f"limit of {limits.MAX_SHEET_CELLS:,} cells. Delete stray cells, or export it as CSV"
                )


def _candidates(source: str, workbook: CalamineWorkbook, wanted: str | None) -> list[str]:
    names = workbook.sheet_names
    if wanted is not None:
        choices = {str(at): name for at, name in enumerate(names, 1)} | {name_key(n): n for n in names}
        if name_key(wanted) not in choices:
            raise InputError(f"--sheet: {source} has no sheet {quoted(wanted)}, only {listed(names)}")
        return [choices[name_key(wanted)]]
    visible = [sheet.name for sheet in workbook.sheets_metadata if sheet.visible == SheetVisibleEnum.Visible]
    return visible or names


def _size(sheet: CalamineSheet) -> int:
    """A table has at least two columns, so one long column of remarks counts for nothing."""
    return sheet.height * max(sheet.width - 1, 0)


def _cell_text(cell: object) -> str:
    if isinstance(cell, bool):
        return str(cell).upper()
    # A workbook stores every number as a float, and shows a whole one without a point.
    return repr(cell).removesuffix(".0") if isinstance(cell, float) else tidy(str(cell))
