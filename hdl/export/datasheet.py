"""A core's data sheet, as Markdown."""

import json
import re

from ...model import Category, Number
from ...model.learning import CONTROLS, STATUS
from ...support.templates import templates_beside
from ..assembly import Assembly
from ..flashable import axi_lite
from ..flashable.image import lane_bits
from ..learner.sizes import ring_rows, worst_delay
from ..lib.verilog import ports_of

_PORTS = {
    "clk": "Everything happens on its rising edge.",
    "rst": "Synchronous, active high. Drops the rows in flight and keeps the weights.",
    "s_axis_tdata": "AXI4-Stream of rows, with `s_axis_tvalid` and `s_axis_tready`.",
    "m_axis_tdata": "AXI4-Stream of answers, with `m_axis_tvalid` and `m_axis_tready`.",
    "m_axis_tlast": "High on the last beat of a row's answer.",
    "load_address": "Which weight.",
    "load_data": "The weight, in two's complement.",
    "load_write": "Writes one weight into the spare bank.",
    "load_switch": "A pulse makes the spare bank the serving one.",
    "load_busy": "High during a switch. Writes and switches are ignored meanwhile.",
    "load_bank": "The serving bank, 0 at power-up.",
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
    template = templates_beside(__file__).get_template("datasheet.md.jinja")
    return template.render(
        {part: getattr(assembly, part) for part in ("model", "core", "flashable", "learner", "bus", "raw")},
        name=assembly.options.name,
        ports=ports_of(assembly.core),
        inputs=_inputs(assembly),
        meanings=_PORTS,
        register_meanings=_REGISTERS,
        status=STATUS,
        axi_lite=axi_lite,
        code=_code,
        lane_bits=lane_bits,
        ring_rows=ring_rows,
        worst_delay=worst_delay,
    )


def _inputs(assembly: Assembly) -> list[tuple[str, str, int]]:
    """For each input: its column, what to send, and what to send for a missing value."""
    shape, raw, rows = assembly.model.shape, assembly.raw, []
    for column in assembly.model.encoder.columns:
        if isinstance(column, Category):
            rows += [(column.name, f"{shape.one} for {_code(level)}, else 0", 0) for level in column.levels]
        elif raw and len(rows) in raw.columns:
            send = f"`x` as it is, within {raw.port_range[0]}..{raw.port_range[-1]}"
            rows.append((column.name, send, round(column.median)))
        else:
            rows.append((column.name, *_formula(column, shape.input_range)))
    return rows


def _formula(column: Number, bounds: range) -> tuple[str, int]:
    missing = min(max((column.median - column.centre) * column.scale, bounds[0]), bounds[-1])
    sign = "+" if column.centre < 0 else "-"
    return f"`(x {sign} {abs(column.centre)!r}) * {column.scale!r}`", int(missing // 1)


def _code(text: str) -> str:
    """A user's text as a quoted string that no Markdown reader takes for markup."""
    quoted = json.dumps(text, ensure_ascii=False)
    return "`" + re.sub("[`|<]", lambda found: f"\\u{ord(found[0]):04x}", quoted) + "`"
