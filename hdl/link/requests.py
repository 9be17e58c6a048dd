"""Gateware that carries out one request at a time, on a bus of address spaces or on a core's streams."""

from typing import Any

from amaranth import Cat, Module, Mux, Signal, Value
from amaranth.lib import stream, wiring
from amaranth.lib.wiring import In, Out

from ..lib.streams import Packing, axi_stream
from .protocol import REPLY_MARK, Operation, PredictFlags

# `read`, `write` and `load` are pulses, held back while `stall` is high. `read_data` is taken in the next
# cycle. `load` offers a `word` of an image, and `space` is then the number of its request.
BUS = wiring.Signature(
    {
        "space": Out(4),
        "offset": Out(16),
        "write": Out(1),
        "write_data": Out(8),
        "load": Out(1),
        "word": Out(32),
        "read": Out(1),
        "read_data": In(8),
        "stall": In(1),
    }
)


class Executor(wiring.Component):
    """The state machine that carries out requests.

    The core decides where a row and its answer end, so no request can leave half a row behind.
    """

    def __init__(self, packing: Packing, word_bytes: int) -> None:
        self.packing, self.word_bytes = packing, word_bytes
        super().__init__(
            {
                "request": In(stream.Signature(8)),
                "release": Out(1),
                "loading": Out(1),
                "reply": Out(stream.Signature(8)),
                "finish": Out(1),
                "bus": Out(BUS),
                "inputs": Out(axi_stream(packing.input_width)),
                "ends_row": In(1),
                "results": In(axi_stream(packing.result_width, last=True)),
            }
        )

    def elaborate(self, platform: Any) -> Module:
        m = Module()
        request, reply, bus, results = self.request, self.reply, self.bus, self.results
        operation, count = Signal(4), Signal(8, reset_less=True)
        wants_scores = (bus.space & PredictFlags.SCORES).any()
        wide = (bus.space & PredictFlags.WIDE_INPUTS).any() & (self.packing.input_field > 8)
        score_bytes, result_bytes = self.packing.score_field // 8, self.packing.result_width // 8
        result_byte = Signal(range(result_bytes))
        low_bytes = [Signal(8, name=f"byte_{at}", reset_less=True) for at in range(self.word_bytes - 1)]

        m.d.comb += [
            bus.write_data.eq(request.payload),
            bus.word.eq(Cat(*low_bytes, request.payload)),
            self.loading.eq(operation == Operation.LOAD >> 4),
        ]
        m.d.comb += self.inputs.tdata.eq(
            Mux(wide, Cat(low_bytes[0], request.payload), request.payload.as_signed())
        )
        with m.If(reply.ready):
            m.d.sync += [reply.valid.eq(0), self.finish.eq(0)]

        def send(byte: Value) -> None:
            m.d.sync += [reply.payload.eq(byte), reply.valid.eq(1)]

        def take(register: Value, then: str) -> None:
            m.d.comb += request.ready.eq(1)
            m.d.sync += register.eq(request.payload)
            with m.If(request.valid):
                m.next = then

        with m.FSM():
            with m.State("TAG"), m.If(request.valid & ~reply.valid):
                m.d.comb += request.ready.eq(1)
                send(request.payload)
                m.next = "OPERATION"
            with m.State("OPERATION"), m.If(request.valid & ~reply.valid):
                send(request.payload | REPLY_MARK)
                take(Cat(bus.space, operation), "COUNT")
            with m.State("COUNT"):
                take(count, "OFFSET_LOW")
            with m.State("OFFSET_LOW"):
                take(bus.offset[:8], "OFFSET_HIGH")
            with m.State("OFFSET_HIGH"):
                take(bus.offset[8:], "NEXT")

            # Once for each byte, word or row of the count. An unknown operation gets an empty reply.
            with m.State("NEXT"), m.If(~reply.valid):
                m.d.sync += count.eq(count - 1)
                m.next = "FINISH"
                with m.If(count.any()), m.Switch(operation):
                    for known in Operation:
                        with m.Case(known >> 4):
                            m.next = known.name
            with m.State("FINISH"):
                m.d.comb += self.release.eq(1)
                m.d.sync += [reply.valid.eq(1), self.finish.eq(1)]
                m.next = "TAG"

            with m.State("READ"), m.If(~bus.stall):
                m.d.comb += bus.read.eq(1)
                m.next = "READ_DATA"
            with m.State("READ_DATA"):
                send(bus.read_data)
                m.next = "ADVANCE"
            with m.State("WRITE"), m.If(request.valid & ~bus.stall):
                m.d.comb += [bus.write.eq(1), request.ready.eq(1)]
                m.next = "ADVANCE"
            loads = ["LOAD", *(f"LOAD_{at}" for at in range(1, self.word_bytes))]
            for state, byte, then in zip(loads, low_bytes, loads[1:], strict=False):
                with m.State(state):
                    take(byte, then)
            with m.State(loads[-1]), m.If(request.valid & ~bus.stall):
                m.d.comb += [bus.load.eq(1), request.ready.eq(1)]
                m.next = "ADVANCE"
            with m.State("ADVANCE"):
                m.d.sync += bus.offset.eq(bus.offset + 1)
                m.next = "NEXT"

            # Once for each input of a row.
            with m.State("PREDICT"):
                with m.If(wide):
                    take(low_bytes[0], "FEED")
                with m.Else():
                    m.next = "FEED"
            with m.State("FEED"):
                m.d.comb += [self.inputs.tvalid.eq(request.valid), request.ready.eq(self.inputs.tready)]
                with m.If(request.valid & self.inputs.tready):
                    m.next = "PREDICT"
                    with m.If(self.ends_row):
                        m.next = "ANSWER"
            # Once for each byte of each beat, sent or not.
            with m.State("ANSWER"), m.If(results.tvalid & ~reply.valid):
                is_score = result_byte < score_bytes
                send(results.tdata.word_select(result_byte, 8))
                m.d.sync += reply.valid.eq(Mux(is_score, wants_scores, ~wants_scores & results.tlast))
                m.d.sync += result_byte.eq(result_byte + 1)
                with m.If(result_byte == result_bytes - 1):
                    m.next = "NEXT_BEAT"
            with m.State("NEXT_BEAT"):
                m.d.comb += results.tready.eq(1)
                m.d.sync += result_byte.eq(0)
                m.next = "ANSWER"
                with m.If(results.tlast):
                    m.next = "NEXT"
        return m
