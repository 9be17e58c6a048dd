"""The size of a flashable core on an iCE40, without synthesis."""

from typing import NamedTuple

from ...model import Shape
from ...model.area import Estimate
from ...model.arithmetic import DSP_BITS
from .schedule import Schedule

# In Yosys: the narrowest product that gets a DSP block, and the most bits of memory left in flip-flops.
_DSP_PRODUCT_BITS = 11
_MAX_REGISTER_BITS = 64
_RAM_BITS, _RAM_WIDTHS = 4096, (2, 4, 8, 16)


class Parts(NamedTuple):
    """What the core's LUTs grow with. Most are counted in bits."""

    control: float
    counters: float
    lane_sums: float
    lane_multipliers: float
    yosys_multipliers: float
    saturation: float
    product: float
    serial_multiplier: float
    terms: float
    argmax: float
    link_table: float
    register_memory: float
    rams: float
    ram_choice: float


# A least-squares fit to the synthesis of random shapes: `python benchmarks/area_estimates.py --fit`.
_LUTS_EACH = Parts(40.45, 1.13, 1.93, 1.11, 2.1, 0.77, 1.57, 2.0, 1.91, 1.81, 3.0, 1.27, 1.38, 0.69)


class _Memory(NamedTuple):
    """`rams` is 0 for one that is left in flip-flops. `choice_bits` go into picking one RAM's output."""

    rams: int
    register_bits: int = 0
    choice_bits: int = 0


def flashable_estimate(shape: Shape, lanes: int = 1, dsp: bool = True) -> Estimate:
    schedule = Schedule.of(shape, lanes, dsp)
    luts = sum(count * each for count, each in zip(parts_of(schedule), _LUTS_EACH, strict=True))
    dsps = sum(dsp and a + b >= _DSP_PRODUCT_BITS for a, b in _multipliers(schedule))
    rams = sum(memory.rams for memory in _memories(schedule))
    return Estimate(round(luts), dsps, rams, schedule.cycles_per_row, schedule.latency)


def parts_of(schedule: Schedule) -> Parts:
    shape, lanes, memories = schedule.shape, schedule.lanes, _memories(schedule)
    has_values, multiplies = not schedule.signs_only, max(shape.orders) > 1 and not schedule.signs_only
    counted = shape.inputs, shape.fan_in, schedule.groups, schedule.groups * shape.fan_in, shape.outputs - 1
    link_bits = shape.input_bits + shape.inputs.bit_length() if shape.links else 0
    return Parts(
        control=1,
        counters=sum(last.bit_length() for last in (*counted, shape.units - 1, lanes - 1, schedule.pace - 1)),
        lane_sums=lanes * shape.sum_bits,
        lane_multipliers=0 if schedule.dsp else lanes * shape.input_bits * shape.weight_bits,
        yosys_multipliers=sum(
            a * b for a, b in _multipliers(schedule) if schedule.dsp and a + b < _DSP_PRODUCT_BITS
        ),
        saturation=shape.unit_bits * (has_values and shape.sum_bits - shape.unit_shift > shape.unit_bits),
        product=multiplies * shape.product_bits,
        serial_multiplier=(1 + schedule.digit_bits) * DSP_BITS if schedule.digit_bits else 0,
        terms=shape.score_bits * (len(shape.orders) > 1),
        argmax=shape.score_bits * (shape.outputs > 1),
        link_table=0 if memories[-1].rams else link_bits * -(-len(shape.links) // 16),
        register_memory=sum(memory.register_bits for memory in memories[:2]),
        rams=memories[1].rams,
        ram_choice=sum(memory.choice_bits for memory in memories),
    )


def _multipliers(schedule: Schedule) -> list[tuple[int, int]]:
    """The widths of the factors: each lane's, and then the terms'."""
    shape = schedule.shape
    multiplies = max(shape.orders) > 1 and not schedule.signs_only
    lane = max(shape.input_bits, 2), shape.weight_bits
    return [lane] * schedule.lanes + [(shape.product_bits, shape.unit_bits)] * multiplies


def _memories(schedule: Schedule) -> list[_Memory]:
    """Two rows, two banks of weights, and the links."""
    shape = schedule.shape
    link_bits = shape.input_bits + shape.inputs.bit_length()
    links = 1 << (len(shape.links) - 1).bit_length() if shape.links else 0
    return [
        _memory(2 * (shape.inputs + 1), max(shape.input_bits, 2)),
        _memory(2 * schedule.groups * shape.fan_in, shape.weight_bits, schedule.lanes),
        # A table of constants is small as logic, so it takes far more of it to earn a RAM.
        _Memory(0) if links * link_bits <= 16 * _MAX_REGISTER_BITS else _memory(links, link_bits),
    ]


def _memory(depth: int, bits: int, slots: int = 1) -> _Memory:
    """Each of a word's `slots` is written on its own, so slots can share a RAM only at its widest."""
    if depth * bits * slots <= _MAX_REGISTER_BITS:
        return _Memory(0, depth * bits * slots)
    layouts = []
    for width in _RAM_WIDTHS:
        banks = -(-depth * width // _RAM_BITS)
        pieces = banks * slots
        rams = -(-pieces * bits // width) if width == _RAM_WIDTHS[-1] else pieces * -(-bits // width)
        layouts.append(_Memory(rams, 0, (banks - 1) * bits * slots))
    return min(layouts, key=lambda layout: _MAX_REGISTER_BITS * layout.rams + layout.choice_bits / 2)
