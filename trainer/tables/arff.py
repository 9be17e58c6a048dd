"""Weka's ARFF format, dense or sparse. Cells stay text, so they meet the same rules as in any other table."""

import re
from typing import TextIO

import numpy as np
import polars as pl

from ...model import InputError
from ...support.wording import counted, quoted
from .grid import Grid, check_size

_QUOTED = r"""'(?:[^'\\]|\\.)*'|"(?:[^"\\]|\\.)*\""""
_TOKEN = re.compile(rf"""{_QUOTED}|%.*|[{{}}]|[^\s,{{}}%'"][^\s,{{}}%]*|['"]|(?<=,)\s*(?=,)""")
_PLAIN_ROW = re.compile(r"""[^\s{}%'"]+""")
_ESCAPES = {"n": " ", "r": " ", "t": " "}
_NUMERIC = ("numeric", "real", "integer")


def read_arff(source: str, text: TextIO, line_count: int) -> Grid:
    lines = enumerate(map(str.strip, text), 1)
    names, kinds, rows, numbers, weights = [], [], [], [], []
    at = 0
    try:
        for at, line in lines:  # noqa: B007
            keyword, *rest = _tokens(line) or [""]
            if keyword.lower() == "@data":
                break
            if keyword.lower() == "@attribute":
                kinds.append(_kind(rest[1:]))
                names.append(_unquoted(rest[0]))
            elif keyword.lower() not in ("", "@relation"):
                raise ValueError(f"{quoted(keyword)} is not @relation, @attribute or @data")
        check_size(source, line_count - at, len(names))
        zeros = [kind[0] if isinstance(kind, list) else "0" for kind in kinds]
        for at, line in lines:
            weight = 1.0
            if _PLAIN_ROW.fullmatch(line):
                cells = line.split(",")
            elif tokens := _tokens(line):
                if len(tokens) > 3 and tokens[-3] == "{":
                    if not 0 <= (weight := float(tokens[-2])) < np.inf:
                        raise ValueError("a row's weight must be finite and not negative")
                    del tokens[-3:]
                cells = _dense(tokens, zeros) if tokens[0] == "{" else list(map(_unquoted, tokens))
            else:
                continue
            if len(cells) != len(names):
                raise ValueError(f"{counted(len(cells), 'value')} for {counted(len(names), 'attribute')}")
            rows.append(cells)
            numbers.append(at)
            weights.append(weight)
    except ValueError as error:
        raise InputError(f"{source}, line {at}: not valid ARFF: {error}") from None
    columns = [
        pl.Series(cells, dtype=pl.String).replace(["?", ""], None) for cells in zip(*rows, strict=True)
    ]
    nominal = frozenset(index for index, kind in enumerate(kinds) if isinstance(kind, list))
    numeric = frozenset(index for index, kind in enumerate(kinds) if kind in _NUMERIC)
    grid = Grid(source, names, columns, np.array(numbers), nominal=nominal, numeric=numeric)
    for index in sorted(nominal):
        if len(strays := (~columns[index].is_in(kinds[index])).arg_true()):
            cell = quoted(columns[index][strays[0]])
            raise grid.fault(strays[0], f"{cell} is not among the values of attribute {quoted(names[index])}")
    grid.weights = None if set(weights) == {1} else np.array(weights)
    return grid


def _tokens(line: str) -> list[str]:
    """Words, quoted texts and braces, up to any comment. Commas and blanks stand between them."""
    return [token.strip() for token in _TOKEN.findall(line) if not token.startswith("%")]


def _unquoted(token: str) -> str:
    if token in ("'", '"'):
        raise ValueError("a quote does not close")
    if not token.startswith(("'", '"')):
        return token
    return re.sub(r"\\(.)", lambda found: _ESCAPES.get(found[1], found[1]), token[1:-1])


def _kind(tokens: list[str]) -> str | list[str]:
    """An attribute's type, or its values if it is nominal."""
    if len(tokens) > 2 and tokens[0] == "{" and tokens[-1] == "}":
        return list(map(_unquoted, tokens[1:-1]))
    # A range may follow a numeric type, and a format may follow date.
    kind = re.split(r"[\[(]", tokens[0].lower())[0] if tokens else ""
    if kind not in (*_NUMERIC, "string", "date"):
        raise ValueError("an attribute must be numeric, real, integer, string, date or a list of values")
    return kind


def _dense(tokens: list[str], zeros: list[str]) -> list[str]:
    """The cells of a sparse row, which lists positions and values."""
    if tokens[-1] != "}" or len(tokens) % 2:
        raise ValueError("a sparse row must hold pairs of a position and a value, in braces")
    cells = zeros.copy()
    for position, value in zip(tokens[1:-1:2], tokens[2:-1:2], strict=True):
        if not position.isdecimal() or int(position) >= len(cells):
            raise ValueError(f"there is no attribute at position {quoted(position)}")
        cells[int(position)] = _unquoted(value)
    return cells
