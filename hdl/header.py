"""The comment that opens a core's Verilog: its options, and what a later model must suit."""

import re
from typing import Any

import msgspec
from msgspec import Struct

from ..model import InputError, Model
from ..model.program import Capacity, interface_of
from ..model.raw import RawPort
from .flashable.layout import CoreLayout
from .options import CoreOptions

_OPTIONS_LINE, _BUILT_IN_LINE = "// pisigma options: ", "// pisigma built in: "


class BuiltIn(Struct):
    """What loading an image cannot change in a flashable core."""

    capacity: Capacity
    interface: dict[str, str]


def header(options: CoreOptions, layout: CoreLayout | None) -> str:
    lines: dict[str, Any] = {_OPTIONS_LINE: options}
    if layout:
        lines[_BUILT_IN_LINE] = BuiltIn(layout.capacity, dict(layout.image.interface))
    return "".join(f"{start}{msgspec.json.encode(value).decode()}\n" for start, value in lines.items())


def options_in(verilog: str) -> CoreOptions | None:
    """The options that a file was written with, if it still says."""
    options = _read(verilog, _OPTIONS_LINE, CoreOptions)
    if options and not options.frozen and _BUILT_IN_LINE not in verilog:
        raise InputError("this core runs no sparse models; write it again with `pisigma verilog`")
    return options


def layout_in(verilog: str, model: Model, name: str) -> tuple[CoreOptions, CoreLayout]:
    """The options of the core in `verilog`, and the model in it. One that it cannot serve is refused."""
    options, built_in = options_in(verilog), _read(verilog, _BUILT_IN_LINE, BuiltIn)
    if options and options.frozen:
        raise InputError(f"{name} is a frozen core, which has no weights to load")
    if not (options and built_in):
        raise InputError(f"{name} does not record its capacity; write it again with `pisigma verilog`")
    takes_raw = options.raw_inputs and any(column.integers for column in model.encoder.numbers)
    own = interface_of(model, RawPort(model.encoder) if takes_raw else None)
    if parts := [part for part, digest in own.items() if built_in.interface.get(part) != digest]:
        retrain = "train it with --like that model, or " * (not built_in.capacity.layers)
        raise InputError(
            f"the model differs from the one that {name} was written for in its {', '.join(parts)}; "
            f"{retrain}write a new core with `pisigma verilog`"
        )
    return options, options.layout(model, built_in.capacity)


def _read(verilog: str, start: str, kind: Any) -> Any:
    found = re.search(rf"^{start}(.*)", verilog, re.MULTILINE)
    try:
        return msgspec.json.decode(found[1], type=kind) if found else None
    except (msgspec.MsgspecError, InputError):
        return None
