"""A model as one C99 header, for a microcontroller or a soft CPU."""

import re
import textwrap
from collections.abc import Iterable
from fractions import Fraction
from string import Template

from ...model import Category, InputError, Model, Number
from . import c_templates

DEFAULT_PREFIX = "pisigma"


def c_header(model: Model, prefix: str = DEFAULT_PREFIX) -> str:
    """Every name that the header defines starts with `prefix`, so several models can share a program."""
    if not re.fullmatch(r"[A-Za-z](_?[A-Za-z0-9]){0,31}", prefix):
        raise InputError(
            f"the name {prefix!r} must start with a letter and have at most 32 letters and digits, "
            "with single underscores between them"
        )
    shape, columns = model.shape, model.encoder.columns
    numbers = [column for column in columns if isinstance(column, Number)]
    has_categories = len(numbers) < len(columns)
    takes_integers = all(map(_exact_in_integers, numbers))
    parts = [
        c_templates.OPENING,
        c_templates.SCORES,
        c_templates.ENCODE,
        c_templates.ENCODE_INTEGERS if takes_integers else "",
        c_templates.CATEGORY if has_categories else "",
        c_templates.CLASSIFY if shape.task.classifies else c_templates.REGRESS,
        c_templates.CLOSING,
    ]
    links = (
        f"    factors[{position}] = inputs[{link.source}] > {link.threshold} ? {shape.one} : 0;\n"
        for position, link in enumerate(shape.links, 1 + shape.inputs)
    )
    levels = (
        f"{{{index}, {code}, {_text(level)}}}"
        for index, column in enumerate(columns)
        if isinstance(column, Category)
        for code, level in enumerate(column.levels)
    )
    units = model.network.weights.reshape(-1, shape.fan_in).tolist()
    return Template("".join(parts)).substitute(
        p=prefix,
        P=prefix.upper(),
        columns=len(columns),
        inputs=shape.inputs,
        outputs=shape.outputs,
        classes=shape.classes,
        fan_in=shape.fan_in,
        one=shape.one,
        lowest=shape.input_range[0],
        highest=shape.input_range[-1],
        terms=len(shape.orders),
        orders=_braced(shape.orders),
        unit_format=f"{shape.unit_shift}, {shape.unit_range[-1]}",
        product_format=f"{shape.product_shift}, {shape.product_range[-1]}",
        keep_sign="    if (value > 0 && shifted == 0) return 1;\n" if shape.keeps_sign else "",
        links="".join(links),
        weights=_rows(textwrap.fill(_braced(unit), 100, subsequent_indent=" " * 9) for unit in units),
        encodings=_rows(map(_encoding, columns)),
        integer_encodings=_rows(map(_integer_encoding, columns)),
        levels=_rows(levels),
        column_names=_rows(map(_text, model.encoder.names)),
        class_names=_rows(map(_text, model.target.classes)),
        decision="scores[0] > 0" if shape.outputs == 1 else "best",
        scale=float(model.target.scale),
        offset=float(model.target.offset),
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


def _rows(items: Iterable[str]) -> str:
    return "{\n" + "".join(f"        {item},\n" for item in items) + "    }"
