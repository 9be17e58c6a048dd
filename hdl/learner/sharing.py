"""Lending the flashable core's datapath to the learner, between the rows that it serves."""

from typing import Any

from amaranth import Cat, Module, Mux, Signal, Value

from ..flashable.core import FlashableCore, row_port
from ..lib.arithmetic import wire


class SharedCore(FlashableCore):
    """A row to serve goes before any stored row, and the two kinds are never in the pipeline together.

    While `offer` is high, stored rows `start`, two at most in flight, and read their inputs from
    `stored_input`. They use the spare bank if `on_spare`. `lent` is high until their last score is out,
    which waits while `hold_row`.
    """

    full_scores = True

    def __init__(self, *arguments: Any, **options: Any) -> None:
        super().__init__(*arguments, read_back=True, **options)
        self.offer = Signal()
        self.start = Signal()
        self.stored_input = Signal(self.path.settings.input_shape)
        self.on_spare = Signal()
        self.lent = Signal()
        self.serving = Signal()
        self.hold_row = Signal()

    def _serving_port(self, m: Module, drained: Value) -> tuple[Any, Value]:
        path, port = self.path, row_port(self.path).create(path=())
        # A bit for each row.
        in_flight = Signal(2)
        stored_row_waits = wire(m, "stored_row_waits", self.offer & drained & ~in_flight[1])
        at_end = wire(m, "at_stored_end", self.lent & path.score_valid & path.is_last_output)
        ends = at_end & path.advance
        m.d.sync += in_flight.eq(
            Mux(self.start == ends, in_flight, Mux(ends, in_flight[1], Cat(1, in_flight[0])))
        )
        m.d.comb += [
            self.lent.eq(in_flight[0]),
            path.advance.eq(port.advance & ~(at_end & self.hold_row)),
            self.serving.eq(~drained),
            self.start.eq(stored_row_waits & path.takes_row),
            path.row_waits.eq(stored_row_waits | port.row_waits & ~self.lent),
            path.input_value.eq(Mux(self.lent, self.stored_input, port.input_value)),
        ]
        for name in "takes_row", "frees_row", "score_valid":
            setattr(port, name, getattr(path, name) & ~self.lent)
        return port, self.load.bank ^ (self.lent & self.on_spare)
