"""A model as one C99 header, for a microcontroller or a soft CPU."""

import re
import textwrap
from collections.abc import Iterable
from fractions import Fraction

from ...model import Category, InputError, Model, Number
from ...support.templates import templates_beside

DEFAULT_PREFIX = "pisigma"


def c_header(model: Model, prefix: str = DEFAULT_PREFIX) -> str:
    """Every name that the header defines starts with `prefix`, so several models can share a program."""
    if not re.fullmatch(r"[A-Za-z](_?[A-Za-z0-9]){0,31}", prefix):
        raise InputError(
            f"the name {prefix!r} must start with a letter and have at most 32 letters and digits, "
            "with single underscores between them"
        )
    shape, columns = model.shape, model.encoder.columns
    takes_integers = all(_exact_in_integers(column) for column in columns if isinstance(column, Number))
    levels = (
        f"{{{index}, {code}, {_text(level)}}}"
        for index, column in enumerate(columns)
        if isinstance(column, Category)
        for code, level in enumerate(column.levels)
    )
    units = model.network.weights.reshape(-1, shape.fan_in).tolist()
    template = templates_beside(__file__).get_template("header.h.jinja")
    return template.render(
        p=prefix,
        shape=shape,
        target=model.target,
        orders=_braced(shape.orders),
        weights=[textwrap.fill(_braced(unit), 100, subsequent_indent=" " * 9) for unit in units],
        encodings=list(map(_encoding, columns)),
        integer_encodings=list(map(_integer_encoding, columns)) if takes_integers else [],
        levels=list(levels),
        column_names=map(_text, model.encoder.names),
        class_names=map(_text, model.target.classes),
    )


def _exact_in_integers(column: Number) -> bool:
    """Whether the column held integers, and 64-bit integers and doubles both encode any int32 exactly."""
    gain, _, shift = column.integer_form()
    short_centre = abs(column.centre) < 2**32 and Fraction(column.centre).denominator <= 2**20
    return column.integers is not None and short_centre and gain < 2**24 and shift < 40


def _encoding(column: Number | Category) -> str:
    if isinstance(column, Category):
        return _braced([len(column.levels), 0.0, 0.0, 0.0])
    return _braced([0, float(column.centre), float(column.scale), float(column.median)])


def _integer_encoding(column: Number | Category) -> str:
    return _braced(
        [len(column.levels), 0, 0, 0] if isinstance(column, Category) else [0, *column.integer_form()]
    )


def _text(text: str) -> str:
    """A string literal of UTF-8, in which no byte can end it or start a comment or a trigraph."""
    return (
        '"' + re.sub(rb"[^\w .,:=+()<>-]", lambda byte: b"\\%03o" % byte[0][0], text.encode()).decode() + '"'
    )


def _braced(items: Iterable[object]) -> str:
    return "{" + ", ".join(map(str, items)) + "}"
