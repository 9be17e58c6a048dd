"""A core's data sheet, as Markdown."""

import json
import re
from collections.abc import Iterable, Sequence

from ...model import Category, Number
from ...model.learning import CONTROLS, STATUS
from ..assembly import Assembly
from ..flashable import axi_lite
from ..flashable.image import lane_bits
from ..learner.axi_lite import LearningAxiLite
from ..learner.sizes import ring_rows, worst_delay
from ..lib.verilog import ports_of
from ..raw import RawInputs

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


def data_sheet(assembly: Assembly) -> str:
    ports = [
        (f"`{port}`", direction, width, _PORTS[port])
        for port, (direction, width) in ports_of(assembly.core).items()
        if port in _PORTS
    ]
    parts = [
        f"# {assembly.options.name}",
        _summary(assembly),
        "## Ports",
        _table(("Port", "Direction", "Bits", "Meaning"), ports),
        "## Rows in",
        *_rows_in(assembly),
        "## Answers out",
        *_answers(assembly),
        *_loading(assembly),
        *_learning(assembly),
    ]
    return "\n\n".join(parts) + "\n"


def _summary(assembly: Assembly) -> str:
    shape, core = assembly.model.shape, assembly.core
    kind = "Frozen: the weights are wiring"
    if assembly.flashable:
        schedule = assembly.flashable.schedule
        kind = (
            f"Flashable, lanes: {schedule.lanes}, {'infers DSP blocks' if schedule.dsp else 'no DSP blocks'}"
        )
    orders = " + ".join(map(str, shape.orders))
    facts = [
        ("Core", kind),
        ("Network", f"Terms of order {orders}; {shape.weights:,} weights of {shape.weight_bits} bits"),
        ("Cycles a row", f"{core.cycles_per_row:,}, when rows follow each other with no stall"),
        (
            "Latency",
            f"{core.latency:,} cycles, from a row's last beat into an idle core to its last beat out",
        ),
    ]
    return _table(("Predicts", _code(assembly.model.target.name)), facts)


def _rows_in(assembly: Assembly) -> list[str]:
    packing, shape = assembly.core.packing, assembly.model.shape
    field, bounds = packing.input_field, shape.input_range
    layout = (
        f"A row is one beat. Input `i` is in the {field} bits from bit `{field} * i`."
        if packing.whole_rows
        else f"A row is {packing.inputs} beats, one for each input, in this order. The core counts them."
    )
    coding = "0 or 1" if shape.input_bits == 1 else f"{shape.input_bits}-bit two's complement"
    encoded = (
        f"{'An encoded' if assembly.raw else 'A'} value is {coding}, in the low bits of its field. Where there "
        f"is a formula, round it down and clip it to {bounds[0]}..{bounds[-1]}."
    )
    rules = [layout, *([_raw_rule(assembly.raw)] if assembly.raw else [])]
    rules += [encoded] if not assembly.raw or assembly.raw.has_encoded_inputs else []
    rows = []
    for column in assembly.model.encoder.columns:
        if isinstance(column, Category):
            for level in column.levels:
                rows.append((len(rows), _code(column.name), f"{shape.one} for {_code(level)}, else 0", "0"))
        elif assembly.raw and len(rows) in assembly.raw.columns:
            held = assembly.raw.port_range
            send = f"`x` as it is, within {held[0]}..{held[-1]}"
            rows.append((len(rows), _code(column.name), send, round(column.median)))
        else:
            rows.append((len(rows), _code(column.name), *_formula(column, bounds)))
    return [" ".join(rules), _table(("Input", "Column", "Send", "If missing"), rows)]


def _raw_rule(raw: RawInputs) -> str:
    stated = raw.encoder.raw_range
    coding = "two's complement" if raw.port.signed else "unsigned"
    rule = f"A raw value is {raw.port.width}-bit {coding}, in the low bits of its field"
    rule += f", for the model's raw range of {stated[0]}..{stated[1]}." if stated else "."
    if raw.port.signed:
        return f"{rule} Widen a narrower unsigned reading with zeros, and a signed one with its sign bit."
    return f"{rule} Widen a narrower reading with zeros."


def _formula(column: Number, bounds: range) -> tuple[str, int]:
    missing = min(max((column.median - column.centre) * column.scale, bounds[0]), bounds[-1])
    sign = "+" if column.centre < 0 else "-"
    return f"`(x {sign} {abs(column.centre)!r}) * {column.scale!r}`", int(missing // 1)


def _answers(assembly: Assembly) -> list[str]:
    packing, target = assembly.core.packing, assembly.model.target
    field, count = packing.score_field, packing.scores_a_beat
    score = "The score, in two's complement."
    if packing.signs_only:
        score = "Only the sign of the model's score, in two's complement: -1, 0 or 1."
    elif count > 1:
        score = f"The score of class `k`, in two's complement, in the {field} bits from bit `{field} * k`."
    if not target.task.classifies:
        score += f" The prediction is `score * {target.scale!r} + {target.offset!r}`."
    fields = [(f"{count * field - 1}:0", score)]
    winner = "The class: 1 if the score is above zero, else 0."
    if packing.outputs > 1:
        winner = (
            "The class"
            if packing.whole_rows
            else "The best class so far: the row's class with `m_axis_tlast`"
        )
        winner += ". A tie goes to the lowest number."
    if target.task.classifies:
        fields.append((f"{packing.result_width - 1}:{count * field}", winner))
    beats = packing.outputs // count
    layout = (
        f"An answer is {beats} beats, one for each class in order." if beats > 1 else "An answer is one beat."
    )
    classes = ", ".join(f"{index} = {_code(name)}" for index, name in enumerate(target.classes))
    return [layout, _table(("Bits", "Meaning"), fields), *([f"Classes: {classes}."] if classes else [])]


def _loading(assembly: Assembly) -> list[str]:
    if not assembly.flashable:
        return []
    shape, lanes, words = (
        assembly.model.shape,
        assembly.flashable.schedule.lanes,
        assembly.flashable.addresses,
    )
    address = f"u * {shape.fan_in} + j"
    if lanes > 1:
        address = f"(u / {lanes} * {shape.fan_in} + j) * {1 << lane_bits(lanes)} + u % {lanes}"
    in_flight = "either model" if assembly.raw else "the old weights"
    parts = [
        "## Loading weights",
        f"Both banks hold this model at power-up. Write all {words:,} words of the spare bank, then switch. "
        f"Rows that are already complete finish on {in_flight}, later rows use the new weights, and no row "
        "sees a mix. The switch waits for those rows to be answered, and later ones wait for the switch. "
        "After it, the spare bank holds the previous weights.",
        f"`pisigma export MODEL --for {assembly.options.name}.v` gives the words in address order: weight `j` "
        f"(bias, inputs, links) of unit `u` (counted through all outputs) is word `{address}`. It refuses a "
        "model whose columns, classes, scaling, shape or links are not this one's.",
    ]
    if bus := assembly.bus:
        registers = [
            (f"{axi_lite.ID:#x}", "read", f"ID: {axi_lite.ID_VALUE:#x}"),
            (f"{axi_lite.WORDS:#x}", "read", f"Words in a bank: {words}"),
            (f"{axi_lite.CONTROL:#x}", "write", "1 starts a switch"),
            (f"{axi_lite.CONTROL:#x}", "read", "Bit 0: a switch is under way. Bit 1: the serving bank"),
            (
                f"{bus.spare_bank:#x} + 4 * word",
                "write, read",
                f"The spare bank, in the low {shape.weight_bits} bits",
            ),
            (f"{bus.serving_bank:#x} + 4 * word", "read", "The serving bank"),
        ]
        parts += [
            "## Register map",
            _table(("Byte address", "Access", "Meaning"), registers),
            "Any other access gets SLVERR. During a switch, so do all writes and reads of a bank.",
        ]
    return parts


def _learning(assembly: Assembly) -> list[str]:
    if not assembly.learner:
        return []
    shape, schedule = assembly.model.shape, assembly.learner.core.schedule
    label = "its class's number" if shape.task.classifies else "the score that it should get"
    parts = [
        "## Learning",
        f"A labelled row is {shape.inputs + 1} words: {label}, and then its inputs as above. "
        f"Set `window`, to at most {ring_rows(assembly.learner.words, shape):,}, before sending any. "
        "Once the ring has that many rows "
        "and `enable` is high, the engine works until it reaches `budget` or `target`. While it is enabled, "
        "change only those two, `window` and `pause`. `pisigma learn MODEL DATA --json` prints `controls` "
        "that suit the model.",
        f"Rows to serve go first, and learning delays an answer by at most {worst_delay(schedule):,} cycles. "
        "Better weights are switched in between two rows. Lower `enable` before loading weights.",
    ]
    if isinstance(assembly.bus, LearningAxiLite):
        meanings = {name: ("write, read", meaning) for name, (_, meaning) in CONTROLS.items()}
        meanings |= {name: ("read", meaning) for name, (_, meaning) in STATUS.items()}
        meanings |= {
            "sample": ("write, read", "The next word of a row. While it reads 1, a write gets SLVERR."),
            "member": ("write, read", _PORTS["learn_member"]),
            "member_address": ("write, read", "Which of its weights, as a word of a bank."),
            "member_data": ("write, read", "That weight. SLVERR while the engine works."),
        }
        rows = [(f"{at:#x}", f"`{name}`", *meanings[name]) for name, at in assembly.bus.registers.items()]
        parts.append(_table(("Byte address", "Register", "Access", "Meaning"), rows))
    return parts


def _table(headings: Sequence[str], rows: Iterable[Sequence[object]]) -> str:
    lines = [headings, ["---"] * len(headings), *rows]
    return "\n".join("| " + " | ".join(map(str, line)) + " |" for line in lines)


def _code(text: str) -> str:
    """A user's text as a quoted string that no Markdown reader takes for markup."""
    quoted = json.dumps(text, ensure_ascii=False)
    return "`" + re.sub("[`|<]", lambda found: f"\\u{ord(found[0]):04x}", quoted) + "`"
