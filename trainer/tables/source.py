"""A table's source, a path or standard input, as bytes that can be read twice and as text."""

import gzip
import io
import sys
import tempfile
import zlib
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager
from typing import BinaryIO, TextIO, cast

import chardet
import numpy as np

from ...model import InputError
from ...support import limits
from .grid import check_size

_CHUNK = 2**16
# A table has too few words to tell code pages apart: offered them all, chardet takes "T (°C)" for Thai.
_ENCODINGS = ["ascii", "utf-8", "utf-8-sig", "utf-16", "utf-16-le", "utf-16-be", "utf-32", "cp1252"]


def display_name(source: str) -> str:
    return "standard input" if source == "-" else source


@contextmanager
def opened(source: str) -> Iterator[BinaryIO]:
    """The source's bytes, decompressed and seekable."""
    name = display_name(source)
    try:
        with ExitStack() as stack:
            file = sys.stdin.buffer if source == "-" else stack.enter_context(open(source, "rb"))
            if source == "-" or not file.seekable():
                spool = stack.enter_context(tempfile.SpooledTemporaryFile(2**24))
                spool.writelines(_chunks(file, name))
                file = cast(BinaryIO, spool)
            check_bytes(name, file.seek(0, io.SEEK_END))
            if start_of(file).startswith(b"\x1f\x8b"):
                file = cast(BinaryIO, stack.enter_context(gzip.open(file)))
            yield file
    except (OSError, EOFError, zlib.error) as error:
        raise InputError(f"cannot read {name}: {getattr(error, 'strerror', None) or error}") from None


def start_of(file: BinaryIO) -> bytes:
    file.seek(0)
    start = file.read(_CHUNK)
    file.seek(0)
    return start


def check_bytes(name: str, size: int) -> None:
    if size > limits.MAX_TABLE_BYTES:
        raise InputError(f"{name} holds more than the limit of {limits.MAX_TABLE_BYTES >> 30} GiB")


@contextmanager
def decoded(file: BinaryIO, name: str, encoding: str) -> Iterator[TextIO]:
    """The file as text, with every kind of line end as a line feed."""
    try:
        text = io.TextIOWrapper(file, encoding)
    except LookupError:
        raise InputError(f"--encoding: {encoding!r} is not the name of an encoding") from None
    try:
        yield text
    except UnicodeError:
        raise InputError(
            f"{name} is neither a known format nor {encoding} text; give its --encoding"
        ) from None


def encoding_of(file: BinaryIO, name: str) -> str:
    file.seek(0)
    # Loggers fill the unused end of a file with NULs.
    content = file.read().rstrip(b"\0")
    file.seek(0)
    found = chardet.detect(content, max_bytes=len(content) + 1, include_encodings=_ENCODINGS)["encoding"]
    if found is None:
        raise InputError(f"{name} is neither a known format nor text. If it is text, give its --encoding")
    return found


def count_lines(file: BinaryIO, name: str) -> int:
    """A text's count of lines. The limits are checked before any memory is spent."""
    rows, line_bytes = 0, 0
    for chunk in _chunks(file, name):
        ends = int(np.count_nonzero(np.frombuffer(chunk, np.uint8) == ord("\n"))) or chunk.count(b"\r")
        rows, line_bytes = rows + ends, 0 if ends else line_bytes + len(chunk)
        check_size(name, rows - 1, 1)
        if line_bytes > limits.MAX_LINE_BYTES:
            raise InputError(f"{name} has a line longer than the limit of {limits.MAX_LINE_BYTES >> 20} MiB")
    file.seek(0)
    return rows


def _chunks(file: BinaryIO, name: str) -> Iterator[bytes]:
    size = 0
    while chunk := file.read(_CHUNK) + file.readline(_CHUNK):
        size += len(chunk)
        check_bytes(name, size)
        yield chunk
