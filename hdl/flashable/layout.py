"""One flashable core, worked out without Amaranth: its capacity, its image and its timing."""

import math
from functools import cached_property

from ...model import Arithmetic, InputError, Model, Network, One, Term
from ...model.program import Capacity, Fill, ImageFormat, Program, interface_of
from ...model.raw import RawPort
from .schedule import Schedule

# An iCE40's RAM block.
RAM_BITS, RAM_WIDTHS = 4096, (2, 4, 8, 16)


class CoreLayout:
    """All that follows from a core's model and options. `FlashableCore` says what they mean."""

    def __init__(
        self,
        model: Model | Network | None,
        lanes: int = 1,
        dsp: bool = True,
        capacity: Capacity | None = None,
        raw_inputs: bool = False,
        fill: Fill = "none",
    ) -> None:
        if model is None and capacity is None:
            raise InputError("a flashable core needs a model or a capacity")
        if raw_inputs and not isinstance(model, Model):
            raise InputError("raw inputs need the whole model, for its encoder")
        self.raw = RawPort(model.encoder) if raw_inputs and isinstance(model, Model) else None
        network = model.network if isinstance(model, Model) else model or _blank()
        least = model.capacity if isinstance(model, Model) and model.capacity else ()
        self.capacity = capacity or Capacity.of(network, lanes, self.raw, fill, *least)
        # Where the number of inputs is free, as on a board, the host encodes each model's rows in its way.
        fixed = isinstance(model, Model) and self.capacity.arithmetic
        self.image = ImageFormat(self.capacity, lanes, interface_of(model, self.raw) if fixed else {})  # pyright: ignore
        self.fill: Fill = fill
        self.program = self.program_of(network, self.raw)
        self.schedule = Schedule.of(self.capacity, self.program, dsp)

    def program_of(self, network: Network, raw: RawPort | None = None) -> Program:
        """The program of any network for this core, or a refusal."""
        return self.capacity.program(network, self.image.lanes, raw, self.fill)

    @property
    def holds_a_beat(self) -> bool:
        """Whether inputs pass a register. The link must see each row end, and a learner has its own."""
        return self.capacity.arithmetic is not None and self.fill == "none"

    @property
    def capacity_text(self) -> str:
        return (
            f"{self.capacity.steps:,} steps and {self.capacity.operands - 1:,} operands, "
            f"{self.capacity.gates_text}; "
            f"this model has {self.program.steps:,} and {len(self.program.operands):,}"
        )

    @cached_property
    def words(self) -> list[int]:
        """The image of the core's own model."""
        return self.image.words(self.program, self.raw)

    @cached_property
    def cycles_per_row(self) -> int:
        return self.schedule.cycles_per_row(self.program)

    @cached_property
    def latency(self) -> int:
        last = self.program.network.inputs - 1
        held = sum(max(operand.reads, default=0) == last for operand in self.program.operands)
        return self.schedule.latency(self.program) + held * bool(self.capacity.arithmetic)


def weight_image(
    model: Model | Network,
    lanes: int = 1,
    dsp: bool = True,
    capacity: Capacity | None = None,
    raw_inputs: bool = False,
) -> list[int]:
    """The word to write at each address of a `FlashableCore` that was made with these options."""
    return CoreLayout(model, lanes, dsp, capacity, raw_inputs).words


def memory_file(layout: CoreLayout) -> str:
    """The image as text for `$readmemh`."""
    bits = layout.image.word_bits
    heading = f"// {len(layout.words)} words of {bits} bits, to write in order from address 0\n"
    return heading + "".join(f"{word:0{-(-bits // 4)}x}\n" for word in layout.words)


def memory_width(capacity: Capacity, depth: int, bits: int) -> int:
    """The width of a memory for so many `bits`. In a core for one design, it fills every RAM column.

    Yosys 0.71 lets the unknown first contents of an unused column spoil those of its neighbours. A board
    has no RAM to spare, so its build gives those columns contents instead.
    """
    if not capacity.arithmetic:
        return bits
    columns = min(max(RAM_BITS // math.gcd(depth, RAM_BITS), RAM_WIDTHS[0]), RAM_WIDTHS[-1])
    return bits + -bits % columns


def _blank() -> Network:
    """What a core with no model serves: the first of two classes, for rows of one input."""
    arithmetic = Arithmetic.standard(2, 2)
    return Network(
        inputs=1, input_bits=2, classes=2, arithmetic=arithmetic, features=(One(),), outputs=((Term(({},)),),)
    )
