"""The comment that opens a core's Verilog: its options, and digests of what new weights cannot change."""

import hashlib
import re
from typing import Any

import msgspec

from ..model import InputError, Model, Number
from .options import CoreOptions
from .raw import raw_columns, raw_port

_OPTIONS_LINE, _DIGESTS_LINE = "// pisigma options: ", "// pisigma model: "


def header(model: Model, options: CoreOptions) -> str:
    lines = {_OPTIONS_LINE: options, _DIGESTS_LINE: _digests(model, options)}
    return "".join(f"{start}{msgspec.json.encode(value).decode()}\n" for start, value in lines.items())


def options_in(verilog: str) -> CoreOptions | None:
    """The options that a file was written with, if it still says."""
    return _read(verilog, _OPTIONS_LINE, CoreOptions)


def check_loadable(model: Model, verilog: str, name: str) -> CoreOptions:
    """The options of the core in `verilog`. It is refused unless it would be right with `model`'s weights."""
    options, recorded = options_in(verilog), _read(verilog, _DIGESTS_LINE, dict[str, str])
    if options and options.frozen:
        raise InputError(f"{name} is a frozen core, which has no weights to load")
    if not (options and recorded):
        raise InputError(
            f"{name} does not record the model that it was written for; write it again with `pisigma verilog`"
        )
    if parts := [part for part, digest in _digests(model, options).items() if recorded.get(part) != digest]:
        raise InputError(
            f"the model differs from the one that {name} was written for in its {', '.join(parts)}; "
            "write a core for it with `pisigma verilog`"
        )
    return options


def _digests(model: Model, options: CoreOptions) -> dict[str, str]:
    """A digest of each part that the core, or the design around it, has built in."""
    encoder, target = model.encoder, model.target
    encodings = [
        _exact(column.centre, column.scale, column.median) if isinstance(column, Number) else column.levels
        for column in encoder.columns
    ]
    parts = {
        "columns": encoder.names,
        "classes": target.classes,
        "input encoding (scaling or categories)": (encoder.input_bits, encodings),
        "shape": msgspec.structs.replace(model.shape, links=()),
        "links": model.shape.links,
        "regression scale": () if target.task.classifies else _exact(target.scale, target.offset),
    }
    if options.raw_inputs:
        port = raw_port(encoder)
        parts["raw ports"] = list(raw_columns(encoder)), port.width, port.signed
    return {part: hashlib.sha256(msgspec.json.encode(value)).hexdigest()[:8] for part, value in parts.items()}


def _exact(*numbers: float) -> list[str]:
    # Adding zero makes -0.0 the same as 0.0.
    return [float(number + 0.0).hex() for number in numbers]


def _read(verilog: str, start: str, kind: Any) -> Any:
    found = re.search(rf"^{start}(.*)", verilog, re.MULTILINE)
    try:
        return msgspec.json.decode(found[1], type=kind) if found else None
    except msgspec.DecodeError:
        return None
