"""The choice of a format's reader, made by a file's content and never by its name."""

import os
import re
import zipfile
from typing import BinaryIO

from ...model import InputError
from .arff import read_arff
from .arrays import BUNDLED, read_bundled, read_npz, read_parquet, refusing_damage
from .grid import Grid
from .libsvm import is_libsvm, read_libsvm
from .options import ReadOptions
from .schema import Schema
from .source import check_bytes, count_lines, decoded, display_name, encoding_of, opened, start_of
from .text import read_text
from .workbook import read_workbook

_NOT_TABLES = {b"BZh9": "bzip2", b"\xfd7zXZ": "xz", b"\x28\xb5\x2f\xfd": "zstd", b"%PDF-": "PDF"}


def read_grid(source: str, options: ReadOptions, schema: Schema) -> Grid:
    if source in BUNDLED and not os.path.isfile(source):
        return read_bundled(source)
    name = display_name(source)
    with opened(source) as file:
        start = start_of(file)
        if start.startswith(b"PAR1") and not start[4:5].isalnum() and b"\0" in start:
            return read_parquet(name, file)
        if start.startswith(b"PK\x03\x04"):
            return _read_zip(name, file, options, schema)
        for signature, kind in _NOT_TABLES.items():
            if start.startswith(signature):
                raise InputError(f"{name} is a {kind} file. Unpack it, or export the table as CSV")
        if start.startswith(b"\xd0\xcf\x11\xe0"):
            raise InputError(f"{name} is an old or encrypted workbook. Save it as xlsx, with no password")
        return _read_lines(name, file, options, schema)


def _read_zip(name: str, file: BinaryIO, options: ReadOptions, schema: Schema) -> Grid:
    with refusing_damage(name, "workbook or .npz"):
        archive = zipfile.ZipFile(file)
    check_bytes(name, sum(member.file_size for member in archive.infolist()))
    if all(member.endswith(".npy") for member in archive.namelist()):
        return read_npz(name, file)
    if "xl/workbook.xml" not in archive.namelist():
        raise InputError(f"{name} is a zip archive, but not xlsx or .npz. Unpack it, or export the table")
    return read_workbook(name, file, archive, options, schema)


def _read_lines(name: str, file: BinaryIO, options: ReadOptions, schema: Schema) -> Grid:
    lines, encoding = count_lines(file, name), options.encoding or encoding_of(file, name)
    # Unicode shows itself, but one code page looks like another.
    guessed = not options.encoding and "1252" in encoding
    encoding = (guessed and schema.reading.encoding) or encoding
    with decoded(file, name, encoding) as text:
        first = next((line for line in iter(text.readline, "") if re.match(r"\s*[^\s%#]", line)), "")
        text.seek(0)
        sparse = is_libsvm(text.read(2**20).splitlines()[:50])
        text.seek(0)
        if first.lstrip().lower().startswith("@relation"):
            grid = read_arff(name, text, lines)
        elif sparse:
            grid = read_libsvm(name, text)
        elif re.match(r'\s*(\[?\s*\{\s*("|$)|\[\s*$|<[?!]|<html)', first):
            raise InputError(f"{name} looks like JSON, XML or HTML, not like a table. Export it as CSV")
        else:
            grid = read_text(name, text, lines, options, schema)
    if guessed and "1252" in encoding:
        grid.notes.append("Text decoded as Windows-1252 (for another code page, give --encoding)")
    return grid
