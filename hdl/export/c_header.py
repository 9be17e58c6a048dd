"""A model as one C99 header, for a microcontroller or a soft CPU."""

import re
import textwrap
from collections.abc import Iterable, Sequence
from fractions import Fraction
from itertools import pairwise

from msgspec.structs import replace

from ...model import (
    Category,
    Encoder,
    InputError,
    Model,
    Network,
    Number,
)
from ...model.arithmetic import input_one, signed_range
from ...support.templates import templates_beside
from .c_features import feature_loops

DEFAULT_PREFIX = "pisigma"
# The narrowest first. Signed values never get `uint16_t`, which a 16-bit `int` would compare wrongly.
_TYPES = {
    "int8_t": signed_range(8),
    "uint8_t": range(2**8),
    "int16_t": signed_range(16),
    "uint16_t": range(2**16),
    "int32_t": signed_range(32),
}
# The logarithm of any int32 is exact with so many bits after the point.
_LOG_POINT = 30


def c_header(model: Model, prefix: str = DEFAULT_PREFIX) -> str:
    """Every name that the header defines starts with `prefix`, so several models can share a program."""
    if not re.fullmatch(r"[A-Za-z](_?[A-Za-z0-9]){0,31}", prefix):
        raise InputError(
            f"the name {prefix!r} must start with a letter and have at most 32 letters and digits, "
            "with single underscores between them"
        )
    network, encoder = model.network.without_idle_parts(), model.encoder
    loops, places = feature_loops(network, prefix)
    integer_codes = [int(code) for code in encoder.missing if _is_int32(code)]
    takes_integers = all(_exact_in_integers(column, bool(integer_codes)) for column in encoder.numbers)
    levels = (
        f"{{{index}, {code}, {_text(level)}}}"
        for index, column in enumerate(encoder.columns)
        if isinstance(column, Category)
        for code, level in enumerate(column.levels)
    )
    uses = {
        "minus": any(column.minus is not None for column in encoder.numbers),
        "logarithm": any(column.logarithm for column in encoder.numbers),
        "flags_missing": any(column.flags_missing for column in encoder.numbers),
    }
    options = _column_options(encoder, [name for name, used in uses.items() if used])
    columns = list(zip(encoder.columns, options, strict=True))
    template = templates_beside(__file__).get_template("header.h.jinja")
    return template.render(
        p=prefix,
        network=network,
        target=model.target,
        flag_on=input_one(encoder.input_bits),
        loops=loops,
        features=sum(loop.length for loop in loops),
        tables=_term_tables(network, places),
        uses=uses,
        missing=list(map(float, encoder.missing)),
        integer_missing=integer_codes,
        encodings=[_braced([*_encoding(column), *own]) for column, own in columns],
        integer_encodings=[
            _braced([*_integer_encoding(column, bool(integer_codes)), *own])
            for column, own in columns
            if takes_integers
        ],
        log_point=_LOG_POINT,
        levels=list(levels),
        column_names=map(_text, encoder.names),
        class_names=map(_text, model.target.classes),
        array=_array,
        type_of=_type_of,
    )


def _term_tables(network: Network, places: dict[int, int]) -> dict[str, list[int]]:
    """The finest terms come first. Shifting the score after each is exact, and needs no wider integer."""
    outputs = [sorted(terms, key=lambda term: -term.shift) for terms in network.outputs]
    units = [unit for terms in outputs for term in terms for unit in term.units]
    shifts = [a - b for terms in outputs for a, b in pairwise([*(term.shift for term in terms), 0])]
    return {
        "terms": list(map(len, outputs)),
        "orders": [len(term.units) for terms in outputs for term in terms],
        **({"shifts": shifts} if any(shifts) else {}),
        "lengths": list(map(len, units)),
        # C has no empty array.
        "operands": [places[feature] for unit in units for feature in unit] or [0],
        "weights": [weight for unit in units for weight in unit.values()] or [0],
    }


def _column_options(encoder: Encoder, used: Sequence[str]) -> list[list[int]]:
    """The `used` options of each column, as integers."""
    place = {None: -1} | {name: index for index, name in enumerate(encoder.names)}
    return [
        [
            place[getattr(column, name, None)] if name == "minus" else int(getattr(column, name, False))
            for name in used
        ]
        for column in encoder.columns
    ]


def _encoding(column: Number | Category) -> list[float]:
    if isinstance(column, Category):
        return [len(column.levels), 0.0, 0.0, 0.0]
    return [0, float(column.centre), float(column.scale), float(column.median)]


def _integer_encoding(column: Number | Category, with_median: bool) -> list[int]:
    if isinstance(column, Category):
        return [len(column.levels), 0, 0, 0, *[0] * with_median]
    return [0, *_integer_form(column), *[int(column.median)] * with_median]


def _integer_form(column: Number) -> tuple[int, int, int]:
    """That of the column, or of its logarithm in fixed point."""
    point = 2.0**_LOG_POINT if column.logarithm else 1
    return replace(column, centre=column.centre * point, scale=column.scale / point).integer_form()


def _exact_in_integers(column: Number, may_be_missing: bool) -> bool:
    """Whether the column held integers, and 64-bit integers and doubles both encode any int32 exactly."""
    if column.integers is None or (may_be_missing and not _is_int32(column.median)):
        return False
    centre_bits, point, gain_bits, most_shift = (
        (10, _LOG_POINT, 12, 62) if column.logarithm else (32, 20, 24, 39)
    )
    if abs(column.centre) >= 2**centre_bits or Fraction(column.centre).denominator > 2**point:
        return False
    gain, _, shift = _integer_form(column)
    return gain < 2**gain_bits and shift <= most_shift


def _is_int32(number: float) -> bool:
    return number == int(number) and int(number) in _TYPES["int32_t"]


def _type_of(values: Sequence[int]) -> str:
    return next(name for name, held in _TYPES.items() if min(values) in held and max(values) in held)


def _array(name: str, values: Sequence[int], indent: int = 4) -> str:
    text = f"static const {_type_of(values)} {name}[] = {_braced(values)};"
    return textwrap.fill(text, 110, initial_indent=" " * indent, subsequent_indent=" " * (indent + 4))


def _text(text: str) -> str:
    """A string literal of UTF-8, in which no byte can end it or start a comment or a trigraph."""
    return (
        '"' + re.sub(rb"[^\w .,:=+()<>-]", lambda byte: b"\\%03o" % byte[0][0], text.encode()).decode() + '"'
    )


def _braced(items: Iterable[object]) -> str:
    return "{" + ", ".join(map(str, items)) + "}"
