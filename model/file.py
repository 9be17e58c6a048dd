"""The model file: JSON that reads and diffs well, and the migration of its earlier version."""

import codecs
import json
from collections.abc import Callable
from os import PathLike
from pathlib import Path
from typing import Annotated, Any, TypeVar

import msgspec
import numpy as np
from msgspec import Struct

from ..support.errors import InputError
from ..support.limits import MAX_MODEL_BYTES
from .core_size import CoreSize
from .dense import DenseNetwork, Shape
from .encoding import Encoder
from .history import History
from .network import Network
from .reading import Reading
from .target import Target

FORMAT = "pisigma-model"
VERSION = 2

Made = TypeVar("Made")


class _Versioned(Struct):
    format: str
    version: int


class _Notes(_Versioned, kw_only=True, forbid_unknown_fields=True, omit_defaults=True):
    history: History = msgspec.field(default_factory=History)
    header: tuple[str, ...] = ()
    named: bool = True
    reading: Reading = msgspec.field(default_factory=Reading)


class _Version2(_Notes):
    target: Target
    encoder: Encoder
    network: Network
    capacity: CoreSize | None = None


class _Version1(_Notes):
    target: Target
    encoder: dict[str, Any]
    shape: Shape
    weights: list[list[list[Annotated[int, msgspec.Meta(ge=-(2**62), le=2**62)]]]]


_PARTS = [name for name in _Version2.__struct_fields__ if name not in _Versioned.__struct_fields__]


def dumps(model: Any) -> str:
    stored = msgspec.to_builtins(
        _Version2(FORMAT, VERSION, **{name: getattr(model, name) for name in _PARTS})
    )
    if not stored.get("reading"):
        stored.pop("reading", None)
    if model.capacity and not model.capacity.gates:
        stored["capacity"] = stored["capacity"][:2]
    return _laid_out(stored) + "\n"


def load(path: str | PathLike[str], make: Callable[..., Made]) -> Made:
    """What `make` gives for the parts of the model in a file."""
    try:
        with Path(path).open("rb") as file:
            return loads(file.read(MAX_MODEL_BYTES + 1), make)
    except OSError as error:
        raise InputError(f"cannot read the model {path}: {error.strerror}") from None
    except (msgspec.MsgspecError, InputError, UnicodeError, RecursionError) as error:
        raise InputError(f"{path} is not a valid model file: {error}") from None


def loads(text: bytes, make: Callable[..., Made]) -> Made:
    if len(text) > MAX_MODEL_BYTES:
        raise InputError(f"it is larger than the limit of {MAX_MODEL_BYTES >> 20} MiB")
    text = text.removeprefix(codecs.BOM_UTF8)
    if not text.lstrip().startswith(b"{"):
        raise InputError("it is not a JSON object" if text else "it is empty")
    kind = msgspec.json.decode(text, type=_Versioned)
    if kind.format != FORMAT:
        raise InputError(f"its format is {kind.format!r}, not {FORMAT!r}")
    if kind.version == 1:
        stored = _migrated(msgspec.json.decode(text, type=_Version1))
    elif kind.version == VERSION:
        stored = msgspec.json.decode(text, type=_Version2)
    else:
        advice = "; upgrade pisigma" if kind.version > VERSION else ""
        raise InputError(f"it has version {kind.version}, and this pisigma reads 1 to {VERSION}{advice}")
    return make(**{name: getattr(stored, name) for name in _PARTS})


def _migrated(old: _Version1) -> _Version2:
    """Version 1 held one dense array of weights, and could leave out a number's `integers`."""
    outputs, units, fan_in = old.shape.weight_dims
    if len(old.weights) != outputs or any(
        len(output) != units or any(len(unit) != fan_in for unit in output) for output in old.weights
    ):
        raise InputError(f"the weights have the wrong shape: it should be {outputs} x {units} x {fan_in}")
    columns = msgspec.convert(old.encoder.get("columns"), list[dict[str, Any]])
    columns = [
        {"integers": None} | column if column.get("kind") == "number" else column for column in columns
    ]
    encoder = msgspec.convert(
        old.encoder | {"columns": columns, "missing": old.reading.missing_numbers}, Encoder
    )
    if old.shape.flags != encoder.flags:
        raise InputError(
            f"the shape has flags = {old.shape.flags}, but the rest of the model has {encoder.flags}"
        )
    notes = {name: getattr(old, name) for name in _Notes.__struct_fields__}
    network = DenseNetwork(old.shape, np.array(old.weights)).sparse()
    return _Version2(**notes, target=old.target, encoder=encoder, network=network)


def _laid_out(value: Any, indent: str = "") -> str:
    """JSON with one line for each column, feature or term."""
    inner = indent + "  "
    if isinstance(value, dict) and len(indent) < 4:
        lines = [f"{inner}{json.dumps(key)}: {_laid_out(item, inner)}" for key, item in value.items()]
        return "{\n" + ",\n".join(lines) + f"\n{indent}}}"
    if isinstance(value, list | tuple) and value and isinstance(value[0], list | tuple | dict):
        return "[\n" + ",\n".join(inner + _laid_out(item, inner) for item in value) + f"\n{indent}]"
    return json.dumps(value, ensure_ascii=False, allow_nan=False)
