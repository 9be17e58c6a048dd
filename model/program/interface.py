"""What a written core and the design around it cannot change: columns, classes and the outside encoding."""

import hashlib

import msgspec

from ..encoding import Category, Number
from ..model import Model
from ..raw import RawPort


def interface_of(model: Model, raw: RawPort | None = None) -> dict[str, str]:
    """A short digest of each part, under the name that a message gives it."""
    encoder, target = model.encoder, model.target
    inside = {column.name for column in raw.columns.values()} if raw else set()
    encodings = [_encoding(column, column.name in inside) for column in encoder.columns]
    parts = {
        "columns": encoder.names,
        "classes": target.classes,
        "input encoding (scaling or categories)": (
            encodings,
            encoder.input_bits * (not raw or raw.has_encoded_inputs),
        ),
        "regression scale": () if target.task.classifies else _exact(target.scale, target.offset),
        "raw ports": raw and (raw.width, raw.signed),
    }
    return {part: hashlib.sha256(msgspec.json.encode(value)).hexdigest()[:8] for part, value in parts.items()}


def _encoding(column: Number | Category, is_raw: bool) -> object:
    if isinstance(column, Category):
        return column.levels
    outside = _exact(column.centre, column.scale, column.median), column.minus, column.logarithm
    return column.flags_missing, None if is_raw else outside


def _exact(*numbers: float) -> list[str]:
    # Adding zero makes -0.0 the same as 0.0.
    return [float(number + 0.0).hex() for number in numbers]
