"""The flashable core with the engine that trains it."""

from typing import Any

from amaranth import Const, Module, Mux
from amaranth.lib import wiring
from amaranth.lib.wiring import In, Out

from ...model import InputError, Network
from ...model.learning import CONTROLS, LABEL_BITS, MAX_ROWS, SHAPE_CONTROLS, STATUS
from ...support.errors import require_between
from ..flashable.capacity import Capacity
from ..flashable.core import load_port
from ..lib.arithmetic import wire
from ..lib.streams import Wrapper, axi_stream, whole_bytes
from .engine import Engine
from .fitness import Fitness
from .ring import Ring
from .sharing import SharedCore
from .sizes import DEFAULT_ROWS, ring_words


class LearningCore(Wrapper):
    """A `FlashableCore` that also takes labelled rows on `s_sample`, and evolves its weights to fit them.

    `learn` has the `CONTROLS` and the `STATUS`. While the engine is off or paused, it also reaches the
    population: `member_read_data` is last cycle's weight at `member_address` (as for `load`) of `member`,
    and `member_write` replaces it. A write or a switch on `load` halts the engine.

    The ring has room for at least `rows` rows. With a `capacity` it has `words` words, both banks must hold
    an image of one shape before the engine starts, and the `SHAPE_CONTROLS` must describe that shape.
    """

    def __init__(
        self,
        network: Network | None,
        *,
        lanes: int = 1,
        dsp: bool = True,
        capacity: Capacity | None = None,
        read_back: bool = False,
        rows: int = DEFAULT_ROWS,
        words: int | None = None,
    ) -> None:
        require_between("the learner's rows", rows, 1, MAX_ROWS)
        core = SharedCore(network, lanes=lanes, dsp=dsp, capacity=capacity)
        shape, data_bits = core.schedule.shape, len(core.load.data)
        self.words = words or ring_words((capacity or shape).inputs, rows)
        if self.words.bit_count() != 1:
            raise InputError(f"the ring's words must be a power of two, not {self.words}")
        label_bits = LABEL_BITS if capacity or not shape.task.classifies else (shape.classes - 1).bit_length()
        word_bits = max(label_bits, core.packing.input_bits)
        self.addresses, self.read_back = core.addresses, read_back or capacity is not None
        self.controls = [name for name in CONTROLS if capacity or name not in SHAPE_CONTROLS]
        learn = wiring.Signature(
            {name: Out(CONTROLS[name][0]) for name in self.controls}
            | {name: In(bits) for name, (bits, _) in STATUS.items()}
            | {
                "member": Out(STATUS["best"][0]),
                "member_address": Out(len(core.load.address)),
                "member_data": Out(data_bits),
                "member_write": Out(1),
                "member_read_data": In(data_bits),
            }
        )
        super().__init__(
            core,
            core.packing,
            core.latency,
            load=In(load_port(self.addresses, data_bits, self.read_back)),
            s_sample=In(axi_stream(whole_bytes(word_bits))),
            learn=In(learn),
        )
        self.ring = Ring(core, self.s_sample, self.learn.window, word_bits, self.words)

    def elaborate(self, platform: Any) -> Module:
        m, learn, shape = self.around_core(), self.learn, self.core.schedule.shape
        known = {
            "largest_weight": Const(shape.weight_range[-1], 7),
            "regress": Const(not shape.task.classifies, 1),
        }
        # Controls that the shape fixes are constants.
        controls = wiring.Signature({name: Out(bits) for name, (bits, _) in CONTROLS.items()}).create()
        for name in CONTROLS:
            setattr(controls, name, getattr(learn, name) if name in self.controls else known[name])
        m.submodules.ring = self.ring
        m.submodules.fitness = fitness = Fitness(self.ring, controls)
        m.submodules.engine = engine = Engine(fitness, learn, controls)

        user, shared = self.load, self.core.load
        loads = wire(m, "user_loads", user.write | user.switch)
        uses = wire(m, "user_uses_port", loads | user.read if self.read_back else loads)
        m.d.sync += learn.halted.eq(learn.enable & (learn.halted | loads))
        m.d.comb += [
            engine.on.eq(learn.enable & ~learn.halted),
            engine.granted.eq(engine.on & ~uses & ~shared.busy),
        ]
        for name in "address", "data", "write", "switch", "read", "read_bank":
            own = getattr(user, name, 0)
            m.d.comb += getattr(shared, name).eq(Mux(uses, own, getattr(engine.load, name)))
        return m
