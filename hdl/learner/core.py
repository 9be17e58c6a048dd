"""The flashable core with the engine that trains it."""

from typing import Any

from amaranth import Module, Mux, Signal, Value
from amaranth.lib import wiring
from amaranth.lib.wiring import In, Out

from ...model import InputError, Model, Network
from ...model.learning import (
    CONTROLS,
    LABEL_BITS,
    MAX_ROWS,
    MODEL_CONTROLS,
    STATUS,
    learning_fill,
    model_controls,
)
from ...model.program import Capacity
from ...support.errors import require_between
from ..flashable.banks import load_port
from ..flashable.core import FlashableCore
from ..lib.arithmetic import wire
from ..lib.streams import Wrapper, axi_stream, connect_through_register, whole_bytes
from .engine import Engine
from .fitness import Fitness
from .ports import member_port
from .ring import Ring
from .sizes import DEFAULT_ROWS, ring_words


class LearningCore(Wrapper):
    """A `FlashableCore` that also takes labelled rows on `s_sample`, and evolves its weights to fit them.

    `learn` has the `CONTROLS` and the `STATUS`. While the engine is off or paused, it also reaches the
    population: `member_read_data` is last cycle's weight at `member_address` (as for `load`) of `member`,
    and `member_write` replaces it. A write or a switch on `load` halts the engine.

    The ring has room for at least `rows` rows, or has `words` words. With a `capacity` for any arithmetic,
    the `MODEL_CONTROLS` must describe the serving model, and `ring` tells where the next word will go.
    """

    def __init__(
        self,
        model: Model | Network | None,
        *,
        lanes: int = 1,
        dsp: bool = True,
        capacity: Capacity | None = None,
        read_back: bool = False,
        rows: int = DEFAULT_ROWS,
        words: int | None = None,
    ) -> None:
        require_between("the learner's rows", rows, 1, MAX_ROWS)
        network = model.network if isinstance(model, Model) else model
        fill = learning_fill(network) if network else "biases"
        core = FlashableCore(model, lanes=lanes, dsp=dsp, capacity=capacity, read_back=True, fill=fill)
        capacity, built_in = core.capacity, bool(core.capacity.arithmetic)
        self.words = words or ring_words(capacity.inputs or capacity.operands - 1, rows)
        if self.words.bit_count() != 1:
            raise InputError(f"the ring's words must be a power of two, not {self.words}")
        label_bits = (capacity.classes - 1).bit_length() if built_in and capacity.classes else LABEL_BITS
        self._word_bits = max(label_bits, capacity.input_bits)
        self.addresses, self.read_back = core.addresses, read_back
        self.controls = [name for name in CONTROLS if not (built_in and name in MODEL_CONTROLS)]
        learn = wiring.Signature(
            {name: Out(CONTROLS[name][0]) for name in self.controls}
            | {name: In(bits) for name, (bits, _) in STATUS.items()}
            | dict(member_port(core.image).members)
        )
        ring = wiring.Signature({"head": Out(range(self.words)), "has_room": Out(1)})
        super().__init__(
            core,
            core.packing,
            core.latency,
            trial=None,
            load=In(load_port(core.image, self.read_back)),
            s_sample=In(axi_stream(whole_bytes(self._word_bits))),
            learn=In(learn),
            **({"ends_row": None} if built_in else {"ring": Out(ring)}),
        )

    def elaborate(self, platform: Any) -> Module:
        m, core, learn, sample = self.around_core("s_axis"), self.core, self.learn, self.s_sample
        m.submodules.ring = ring = Ring(core.capacity, self._word_bits, self.words)
        m.submodules.fitness = fitness = Fitness(core.capacity, self._word_bits)
        m.submodules.engine = engine = Engine(core.image)
        wiring.connect(m, engine.window, ring.window)
        wiring.connect(m, engine.total, fitness.total)
        wiring.connect(m, ring.labels, fitness.labels)

        known = model_controls(core.layout.program.network)
        for name in CONTROLS:
            value = getattr(learn, name) if name in self.controls else known[name]
            m.d.comb += [getattr(part.controls, name).eq(value) for part in (ring, fitness, engine)]
        m.d.comb += [getattr(learn, name).eq(getattr(engine, name)) for name in STATUS if name != "halted"]
        for (name,), member, value in engine.members.signature.flatten(engine.members):
            m.d.comb += (
                value.eq(getattr(learn, name)) if member.flow == In else getattr(learn, name).eq(value)
            )
        m.d.comb += [
            ring.samples.tdata.eq(sample.tdata),
            ring.samples.tvalid.eq(sample.tvalid),
            sample.tready.eq(ring.samples.tready),
        ]
        if "ring" in self.signature.members:
            m.d.comb += [self.ring.head.eq(ring.head), self.ring.has_room.eq(ring.has_room)]
        self._share_load(m, engine, self._share_streams(m, ring, fitness))
        # If a load halts the engine, stored rows in flight finish on the serving bank's copy of the program.
        m.d.comb += core.trial.use_spare.eq(fitness.awaits & engine.on_spare)
        return m

    def _share_streams(self, m: Module, ring: Ring, fitness: Fitness) -> Value:
        """A row to serve goes first, and the two kinds are never in the core together.

        Gives a flag for the cycles in which no row of either kind is in the core, or waits for it.
        """
        core, lent = self.core, fitness.awaits
        rows = self.s_axis
        if core.capacity.arithmetic:
            rows = axi_stream(len(rows.tdata)).create(path=("held",))
            connect_through_register(m, self.s_axis, rows)
        quiet = wire(m, "quiet", ~lent & core.trial.drained & ~rows.tvalid)
        m.d.comb += [
            core.s_axis.tdata.eq(Mux(lent, ring.inputs.tdata, rows.tdata)),
            core.s_axis.tvalid.eq(Mux(lent, ring.inputs.tvalid, rows.tvalid)),
            rows.tready.eq(core.s_axis.tready & ~lent),
            ring.may_start.eq(lent & ~rows.tvalid | quiet & ~core.m_axis.tvalid),
            ring.ends_row.eq(core.ends_row),
            ring.inputs.tready.eq(core.s_axis.tready),
            fitness.scores.tdata.eq(core.m_axis.tdata),
            fitness.scores.tlast.eq(core.m_axis.tlast),
            fitness.scores.tvalid.eq(core.m_axis.tvalid),
        ]
        with m.If(lent):
            m.d.comb += [core.m_axis.tready.eq(fitness.scores.tready), self.m_axis.tvalid.eq(0)]
        return quiet

    def _share_load(self, m: Module, engine: Engine, quiet: Value) -> None:
        """The engine waits for `quiet`: its reads would slow a row down, and a row its switch."""
        core, learn, user, shared = self.core, self.learn, self.load, self.core.load
        loads = wire(m, "user_loads", user.write | user.switch)
        uses = wire(m, "user_uses_port", loads | user.read if self.read_back else loads)
        m.d.sync += learn.halted.eq(learn.enable & (learn.halted | loads))
        # Only the engine's own switch skips the check.
        trusted = Signal()
        m.d.sync += trusted.eq(engine.load.switch | trusted & shared.busy)
        m.d.comb += [
            engine.on.eq(learn.enable & ~learn.halted),
            engine.granted.eq(engine.on & ~uses & ~shared.busy & quiet),
            engine.load.bank.eq(shared.bank),
            engine.load.read_data.eq(shared.read_data),
            core.trial.trusted.eq(trusted),
        ]
        for name in "address", "data", "write", "switch", "read", "read_bank":
            own = getattr(user, name, 0)
            m.d.comb += getattr(shared, name).eq(Mux(uses, own, getattr(engine.load, name)))
