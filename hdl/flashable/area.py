"""The size of a flashable core on an iCE40, without synthesis."""

from typing import NamedTuple

from ...model.area import Estimate
from ...model.arithmetic import DSP_BITS
from ...model.features import MAX_GATE_BITS
from ...model.program import Capacity
from .layout import RAM_BITS, RAM_WIDTHS, CoreLayout, memory_width

# In Yosys: the narrowest product that gets a DSP block.
_DSP_PRODUCT_BITS = 11


class Parts(NamedTuple):
    """What the core's LUTs grow with. Most are counted in bits."""

    addresses: float
    sums: float
    lane_trees: float
    lane_multipliers: float
    yosys_multipliers: float
    product: float
    serial_multiplier: float
    argmax: float
    scaler: float
    ram_choice: float


# A least-squares fit to the synthesis of random networks: `python benchmarks/area_estimates.py --fit`.
_LUTS_EACH = Parts(2.39, 2.4, 4.37, 1.28, 1.54, 9.99, 1.45, 0.18, 5.67, 0.88)
# What that fit leaves over in the cores of trained layered networks.
_LAYER_LUTS = 17


def flashable_estimate(layout: CoreLayout) -> Estimate:
    luts = sum(count * each for count, each in zip(parts_of(layout), _LUTS_EACH, strict=True))
    luts += _LAYER_LUTS * layout.capacity.layers
    dsps = sum(_dsps(*widths) for widths in _multipliers(layout)) * layout.schedule.dsp
    rams = sum(rams for rams, _ in _memories(layout))
    return Estimate(round(luts), dsps, rams, layout.cycles_per_row, layout.latency)


def parts_of(layout: CoreLayout) -> Parts:
    capacity, image, schedule, multipliers = (
        layout.capacity,
        layout.image,
        layout.schedule,
        _multipliers(layout),
    )
    return Parts(
        addresses=image.addresses.bit_length() + capacity.operands.bit_length() + image.word_bits,
        sums=capacity.sum_bits,
        lane_trees=(image.lanes - 1) * (capacity.operand_bits + capacity.weight_bits),
        lane_multipliers=0 if schedule.dsp else sum(a * b for a, b in multipliers[1:]),
        yosys_multipliers=sum(a * b for a, b in multipliers if schedule.dsp and not _dsps(a, b)),
        product=multipliers[0][0],
        serial_multiplier=schedule.digit_bits and (1 + schedule.digit_bits) * multipliers[0][0],
        argmax=capacity.score_bits * (capacity.outputs > 1),
        scaler=capacity.scaler.offset_bits if capacity.scaler else 0,
        ram_choice=sum(choice_bits for _, choice_bits in _memories(layout)),
    )


def _multipliers(layout: CoreLayout) -> list[tuple[int, int]]:
    """The widths of the factors: the terms', each lane's, and the scaler's."""
    capacity, arithmetic, scaler = layout.capacity, layout.capacity.arithmetic, layout.capacity.scaler
    return [
        (arithmetic.product_bits, arithmetic.unit_bits) if arithmetic else (DSP_BITS, DSP_BITS),
        *[(capacity.operand_bits, capacity.weight_bits)] * layout.image.lanes,
        *([(capacity.input_bits + (not scaler.signed), scaler.gain_bits + 1)] if scaler else []),
    ]


def _dsps(a: int, b: int) -> int:
    return -(-a // DSP_BITS) * -(-b // DSP_BITS) * (a + b >= _DSP_PRODUCT_BITS)


def _memories(layout: CoreLayout) -> list[tuple[int, int]]:
    """Two banks of records and of each lane's steps, two rows of each lane's operands, and gates' bits."""
    capacity, image = layout.capacity, layout.image
    lane = (
        _memory(capacity, 2 * image.depth, sum(image.step_fields.values())),
        _memory(capacity, 2 * capacity.operands, capacity.operand_bits),
    )
    return [
        *(_memory(capacity, 2 * capacity.operands, bits) for bits in image.record_parts),
        *lane * image.lanes,
        *[_memory(capacity, capacity.operands, 1)] * (MAX_GATE_BITS * capacity.layers),
    ]


def _memory(capacity: Capacity, depth: int, bits: int) -> tuple[int, int]:
    """Its RAM blocks, and the bits that go into picking one block's output."""
    layouts, bits = [], memory_width(capacity, depth, bits)
    for width in RAM_WIDTHS:
        stacked = -(-depth * width // RAM_BITS)
        layouts.append((-(-stacked * bits // width), (stacked - 1) * bits))
    return min(layouts, key=lambda layout: 64 * layout[0] + layout[1] / 2)
