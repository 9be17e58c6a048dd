"""A core's data sheet, as Markdown."""

import json
import re

import numpy as np

from ...model import Category, Encoder, Number
from ...model.arithmetic import input_one, input_range
from ...model.learning import CONTROLS, STATUS
from ...model.summary import features_text, terms_text
from ...support.templates import templates_beside
from ..assembly import Assembly
from ..flashable import axi_lite
from ..learner.sizes import ring_rows, worst_delay
from ..lib.verilog import ports_of

_PORTS = {
    "clk": "Everything happens on its rising edge.",
    "rst": "Synchronous, active high. Drops the rows in flight and keeps the model.",
    "s_axis_tdata": "AXI4-Stream of rows, with `s_axis_tvalid` and `s_axis_tready`.",
    "m_axis_tdata": "AXI4-Stream of answers, with `m_axis_tvalid` and `m_axis_tready`.",
    "m_axis_tlast": "High on the last beat of a row's answer.",
    "load_address": "Which word of the image.",
    "load_data": "That word.",
    "load_write": "Writes one word into the spare bank.",
    "load_switch": "A pulse makes the spare bank the serving one, if its image is whole and right.",
    "load_busy": "High during a switch. Writes and switches are ignored meanwhile.",
    "load_bank": "The serving bank, 0 at power-up.",
    "load_refused": "High after a switch that was refused, until the next write or switch.",
    "s_sample_tdata": "AXI4-Stream of labelled rows, with `s_sample_tvalid` and `s_sample_tready`.",
    **{f"learn_{name}": meaning for name, (_, meaning) in (CONTROLS | STATUS).items()},
    "learn_member": "Which member, while the engine is off or paused.",
    "learn_member_address": "Which of its weights, numbered as for `load_address`.",
    "learn_member_data": "A weight to write.",
    "learn_member_write": "Writes it.",
    "learn_member_read_data": "The weight that was addressed in the last cycle.",
    "s_axil_awaddr": "32-bit AXI4-Lite, with the usual `aw`, `w`, `b`, `ar` and `r` signals and no `prot`.",
}
# The learner's AXI-Lite registers that do not mean what the port of the same name does.
_REGISTERS = {
    "sample": "The next word of a row. While it reads 1, a write gets SLVERR.",
    "member_address": "Which of its weights, as a word of a bank.",
    "member_data": "That weight. SLVERR while the engine works.",
}


def data_sheet(assembly: Assembly) -> str:
    template, network = templates_beside(__file__).get_template("datasheet.md.jinja"), assembly.model.network
    return template.render(
        {part: getattr(assembly, part) for part in ("model", "core", "flashable", "learner", "bus", "raw")},
        name=assembly.options.name,
        features=features_text(network),
        terms=terms_text(network),
        ports=ports_of(assembly.core),
        inputs=_inputs(assembly),
        meanings=_PORTS,
        register_meanings=_REGISTERS,
        status=STATUS,
        axi_lite=axi_lite,
        code=_code,
        ring_rows=ring_rows,
        worst_delay=worst_delay,
    )


def _inputs(assembly: Assembly) -> list[tuple[str, str, int | str]]:
    """For each input: its column, what to send, and what to send for a missing value."""
    encoder, raw, rows = assembly.model.encoder, assembly.raw, []
    one = input_one(encoder.input_bits)
    for column in encoder.columns:
        if isinstance(column, Category):
            rows += [(column.name, f"{one} for {_code(level)}, else 0", 0) for level in column.levels]
            continue
        if raw and len(rows) in raw.columns:
            less = "" if column.minus is None else f". The core subtracts {_code(column.minus)}"
            send = f"`x` as it is, within {raw.values[0]}..{raw.values[-1]}{less}"
            rows.append((column.name, send, round(column.median)))
        else:
            rows.append((column.name, *_formula(column, encoder)))
        if column.flags_missing:
            rows.append((column.name, f"{one} if the value is missing, else 0", one))
    return rows


def _formula(column: Number, encoder: Encoder) -> tuple[str, int | str]:
    value = "log2(x)" if column.logarithm else "x" if column.minus is None else "x - y"
    formula = f"`({value} {'+' if column.centre < 0 else '-'} {abs(column.centre)!r}) * {column.scale!r}`"
    if column.minus is None:
        bounds = input_range(encoder.input_bits)
        return formula, int(column.unsaturated(np.array([np.nan])).clip(bounds[0], bounds[-1])[0])
    other = next(each for each in encoder.numbers if each.name == column.minus)
    return (
        f"{formula}, where `y` is {_code(other.name)}, or {other.median!r} if that is missing",
        f"The same, with `x` = {column.median!r}",
    )


def _code(text: str) -> str:
    """A user's text as a quoted string that no Markdown reader takes for markup."""
    quoted = json.dumps(text, ensure_ascii=False)
    return "`" + re.sub("[`|<]", lambda found: f"\\u{ord(found[0]):04x}", quoted) + "`"
