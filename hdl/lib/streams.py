"""The interface of every core: two AXI4-Streams, and where each value sits in their beats."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any, Self

import numpy as np
from amaranth import Cat, Const, Module, Signal, Value
from amaranth.lib import wiring
from amaranth.lib.wiring import In, Out

from ...model import Network
from ...model.arithmetic import input_range, signed_bits, signed_range
from ...model.circuit.form import DEFAULT_FORM, FrozenForm
from ...model.program import Capacity

SIGNS = range(-1, 2)


def whole_bytes(bits: int) -> int:
    """`bits`, rounded up to a multiple of 8."""
    return -(-bits // 8) * 8


def axi_stream(width: int, *, last: bool = False) -> wiring.Signature:
    """An AXI4-Stream as its sender sees it."""
    members = {"tdata": Out(width), "tvalid": Out(1), "tready": In(1)}
    return wiring.Signature(members | {"tlast": Out(1)} if last else members)


def connect_through_register(m: Module, source: Any, sink: Any) -> None:
    """One beat waits here, so an idle stream is always ready, however long the `sink` holds each beat."""
    held = Signal(len(source.tdata), name="held_beat", reset_less=True)
    m.d.comb += [source.tready.eq(sink.tready | ~sink.tvalid), sink.tdata.eq(held)]
    with m.If(source.tready):
        m.d.sync += [sink.tvalid.eq(source.tvalid), held.eq(source.tdata)]


@dataclass(frozen=True, kw_only=True)
class Packing:
    """The layout of beats: two's complement fields of whole bytes, of which the first is the lowest.

    With `whole_rows`, a beat in holds all of a row's inputs, and a beat out all its scores and then its
    class. Otherwise a beat in holds one input, and a beat out one score and then the best class so far.
    With `signs_only`, the score is the sign of the reference's: -1, 0 or 1. With no `score_bits`, a beat
    out holds only the class.
    """

    inputs: int
    input_bits: int
    outputs: int
    score_bits: int
    classes: int
    whole_rows: bool = False
    signs_only: bool = False

    @classmethod
    def of_whole_rows(cls, network: Network, form: FrozenForm = DEFAULT_FORM) -> Self:
        signs_only = network.decides_by_signs
        score_bits = signed_bits(SIGNS) if signs_only else network.score_bits
        return cls(
            inputs=network.inputs,
            input_bits=form.raw.input_bits if form.raw else network.input_bits,
            outputs=len(network.outputs),
            score_bits=score_bits if form.scores else 0,
            classes=network.classes,
            whole_rows=True,
            signs_only=signs_only,
        )

    @classmethod
    def for_capacity(cls, capacity: Capacity, network: Network) -> Self:
        """The beats of a flashable core while it serves `network`."""
        return cls(
            inputs=network.inputs,
            input_bits=capacity.input_bits,
            outputs=len(network.outputs),
            score_bits=capacity.score_bits,
            classes=capacity.classes,
        )

    @property
    def input_range(self) -> range:
        return input_range(self.input_bits)

    @property
    def input_field(self) -> int:
        return whole_bytes(self.input_bits)

    @property
    def score_field(self) -> int:
        return whole_bytes(self.score_bits)

    @property
    def class_field(self) -> int:
        """Regression has no class."""
        return whole_bytes(max(self.classes - 1, 0).bit_length())

    @property
    def inputs_a_beat(self) -> int:
        return self.inputs if self.whole_rows else 1

    @property
    def scores_a_beat(self) -> int:
        return self.outputs if self.whole_rows else 1

    @property
    def input_width(self) -> int:
        return self.inputs_a_beat * self.input_field

    @property
    def result_width(self) -> int:
        return self.scores_a_beat * self.score_field + self.class_field

    def ports(self) -> dict[str, wiring.Member]:
        """The members `s_axis` and `m_axis` of a core's signature."""
        return {
            "s_axis": In(axi_stream(self.input_width)),
            "m_axis": Out(axi_stream(self.result_width, last=True)),
        }

    def input_of(self, tdata: Value, index: int = 0) -> Value:
        """In gateware, one input of a beat. The bits of its field above `input_bits` are ignored."""
        value = tdata[index * self.input_field :][: self.input_bits]
        return value.as_signed() if self.input_range.start else value

    def result_of(self, scores: Sequence[Value], winner: Value) -> Value:
        """In gateware, the beat that holds these scores and this class."""
        return Cat(*(_fill(score, self.score_field) for score in scores), _fill(winner, self.class_field))

    def pack(self, inputs: np.ndarray) -> list[list[int]]:
        """The beats of each of these [row, input] integers."""
        return [_join(row, self.input_field, self.inputs_a_beat) for row in inputs.tolist()]

    def expected(self, scores: np.ndarray) -> list[list[int]]:
        """The beats that answer each row, from the reference's [row, output] scores."""
        if self.outputs == 1:
            leaders = (scores > 0) & (self.classes > 0)
        else:
            takes_lead = scores[:, 1:] > np.maximum.accumulate(scores, axis=1)[:, :-1]
            leaders = np.pad(takes_lead * np.arange(1, self.outputs), [(0, 0), (1, 0)])
            leaders = np.maximum.accumulate(leaders, axis=1)
        if not self.score_bits:
            return leaders[:, -1:].astype(int).tolist()
        count, shown = self.scores_a_beat, np.sign(scores) if self.signs_only else scores
        return [
            [
                beat | winner << count * self.score_field
                for beat, winner in zip(_join(row, self.score_field, count), winners, strict=True)
            ]
            for row, winners in zip(shown.tolist(), leaders[:, count - 1 :: count].tolist(), strict=True)
        ]

    def unpack(self, beats: Sequence[int]) -> tuple[int, list[int]]:
        """The class (0 in regression) and the scores, from the beats that answer one row."""
        field, count = self.score_field, self.scores_a_beat
        if not field:
            return beats[-1], []
        lowest = signed_range(field).start
        scores = [
            ((beat >> i * field) - lowest) % (1 << field) + lowest for beat in beats for i in range(count)
        ]
        return beats[-1] >> count * field, scores


class Core(wiring.Component):
    """The contract of the flashable and the frozen core.

    `cycles_per_row` holds when rows follow each other with no stall. `latency` counts the clock edges from
    the one that takes an idle core's last beat of a row to the one that takes the answer's last beat.
    """

    def __init__(self, packing: Packing, cycles_per_row: int, latency: int, **ports: wiring.Member) -> None:
        self.packing, self.cycles_per_row, self.latency = packing, cycles_per_row, latency
        super().__init__(packing.ports() | ports)


class Wrapper(Core):
    """A core around another, with the same further ports. `ports` adds to them, or removes one with None."""

    def __init__(self, core: Core, packing: Packing, latency: int, **ports: wiring.Member | None) -> None:
        self.core: Any = core
        merged = {**core.signature.members, **packing.ports(), **ports}
        kept = {name: member for name, member in merged.items() if member is not None}
        super().__init__(packing, core.cycles_per_row, latency, **kept)

    def around_core(self, *unconnected: str) -> Module:
        """A module that holds the core, with the ports that both have wired through."""
        m = Module()
        m.submodules.core = self.core
        outer = {path: value for path, _, value in self.signature.flatten(self)}
        for path, member, value in self.core.signature.flatten(self.core):
            if path in outer and path[0] not in unconnected:
                m.d.comb += value.eq(outer[path]) if member.flow == In else outer[path].eq(value)
        return m


def _fill(value: Value, bits: int) -> Value:
    spare = max(bits - len(value), 0)
    return Cat(value, value[-1].replicate(spare) if value.shape().signed else Const(0, spare))[:bits]


def _join(values: Sequence[int], field: int, count: int) -> list[int]:
    size, mask = field // 8, (1 << field) - 1
    data = b"".join((value & mask).to_bytes(size, "little") for value in values)
    return [
        int.from_bytes(data[at : at + size * count], "little") for at in range(0, len(data), size * count)
    ]
