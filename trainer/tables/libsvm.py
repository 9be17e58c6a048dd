"""LIBSVM's format: a label, then `index:value` for each entry that is not zero."""

import io
import re
from collections.abc import Sequence
from typing import TextIO

import numpy as np
import polars as pl

from ...model import InputError
from .grid import Grid, check_size
from .spelling import is_timestamp

_NUMBER = r"[-+]?[\d.]+(?:[eE][-+]?\d+)?"
_ROW = re.compile(rf"{_NUMBER}(\s+(\d+|qid):{_NUMBER})*")


def is_libsvm(lines: Sequence[str]) -> bool:
    rows = [row for line in lines if (row := line.partition("#")[0].strip())]
    paired = [row.split() for row in rows if ":" in row and _ROW.fullmatch(row)]
    # A row such as "21.5 12:30" may be a reading and a time of day. Classes have one digit.
    if any(len(row) > 2 or not is_timestamp(row[1]) for row in paired):
        return True
    return len(paired) == len(rows) > 0 and all(re.fullmatch(r"[-+]?\d", row[0]) for row in paired)


def read_libsvm(source: str, text: TextIO) -> Grid:
    from sklearn.datasets import load_svmlight_file

    rows = {at: row for at, line in enumerate(text, 1) if (row := line.partition("#")[0].strip())}
    try:
        content = io.BytesIO("\n".join(rows.values()).encode())
        matrix = load_svmlight_file(content, zero_based=True)[0]  # pyright: ignore[reportArgumentType]
    except (ValueError, OverflowError) as error:
        where = next((f", line {at}" for at, row in rows.items() if not _ROW.fullmatch(row)), "")
        raise InputError(f"{source}{where}: not valid LIBSVM: {error}") from None
    check_size(source, *matrix.shape)
    dense = matrix.toarray(order="F")
    indices = range(0 if 0 in matrix.indices else 1, dense.shape[1])
    labels = pl.Series([row.split(None, 1)[0] for row in rows.values()])
    columns = [labels, *(pl.Series(dense[:, index]) for index in indices)]
    names = ["class", *(f"x{index}" for index in indices)]
    return Grid(source, names, columns, np.array(list(rows)), label=0, sparse=True)
