"""The limits of a flashable core, and the image that tells such a core its shape and weights."""

from dataclasses import dataclass
from functools import cached_property
from typing import NamedTuple, Self

from ...model import InputError, Link, Network, Shape
from ...model.shape import DSP_BITS
from ...support import limits
from ...support.errors import require_between
from ..lib.streams import Packing, whole_bytes
from .image import lane_bits, weight_words
from .schedule import Schedule


class Header(NamedTuple):
    """A shape as the datapath reads it. A `top` is the position of a sign bit."""

    inputs: int
    last_step: int
    last_group: int
    last_lane: int
    last_output: int
    last_term: int
    one_shift: int
    unit_shift: int
    unit_top: int
    product_shift: int
    product_top: int
    keeps_sign: int

    @classmethod
    def of(cls, schedule: Schedule) -> Self:
        shape = schedule.shape
        return cls(
            inputs=shape.inputs,
            last_step=shape.fan_in - 1,
            last_group=schedule.groups - 1,
            last_lane=schedule.last_lane,
            last_output=shape.outputs - 1,
            last_term=len(shape.orders) - 1,
            one_shift=shape.one.bit_length() - 1,
            unit_shift=shape.unit_shift,
            unit_top=shape.unit_bits - 1,
            product_shift=shape.product_shift,
            product_top=shape.product_bits - 1,
            keeps_sign=shape.keeps_sign,
        )


@dataclass(frozen=True, kw_only=True)
class Capacity:
    """A core of this capacity takes any network that is within each of these."""

    inputs: int
    weights: int
    classes: int
    order: int
    terms: int
    links: int
    input_bits: int = 8
    weight_bits: int = 8

    def __post_init__(self) -> None:
        require_between("a capacity's weights", self.weights, 2, limits.MAX_WEIGHTS)
        require_between("a capacity's input_bits", self.input_bits, 2, 16)
        require_between("a capacity's order", self.order, 1, limits.MAX_ORDER)
        require_between("a capacity's classes", self.classes, 2, limits.MAX_CLASSES)
        require_between("a capacity's links", self.links, 0, limits.MAX_LINKS)
        # A shape checks the rest.
        _ = self.widest_unit, self.widest_score

    def check(self, shape: Shape) -> None:
        """Refuse a shape that does not fit, and say what to change."""
        faults = [
            f"{need:,} {what} (room for {room:,}; {remedy})"
            for what, need, room, remedy in (
                ("inputs", shape.inputs, self.inputs, "leave columns out with --drop"),
                ("weights", shape.weights, self.weights, f"train with --max-weights {self.weights}"),
                ("classes", shape.classes, self.classes, "merge classes"),
                ("factors in a term", max(shape.orders), self.order, "train with lower --orders"),
                ("terms", len(shape.orders), self.terms, "train with fewer --orders"),
                ("links", len(shape.links), self.links, "train with fixed --orders, which has none"),
                (
                    "input bits",
                    shape.input_bits,
                    self.input_bits,
                    f"train with --input-bits {self.input_bits}",
                ),
                (
                    "weight bits",
                    shape.weight_bits,
                    self.weight_bits,
                    f"train with --weight-bits {self.weight_bits}",
                ),
            )
            if need > room
        ]
        if faults:
            raise InputError(f"the model does not fit the core: it has {', and '.join(faults)}")

    @cached_property
    def widest_unit(self) -> Shape:
        links = [Link(0, 0)] * self.links
        return Shape.create(
            self.inputs, 0, [1], weight_bits=self.weight_bits, input_bits=self.input_bits, links=links
        )

    @cached_property
    def widest_score(self) -> Shape:
        return Shape.create(1, 0, [1] * self.terms)

    def packing(self, shape: Shape) -> Packing:
        """The beats of a core of this capacity while it serves `shape`."""
        return Packing(
            inputs=shape.inputs,
            input_bits=self.input_bits,
            outputs=shape.outputs,
            score_bits=self.widest_score.score_bits,
            classes=self.classes,
        )

    def largest_header(self, lanes: int) -> Header:
        units = min(self.classes * self.terms * self.order, self.weights // 2)
        return Header(
            inputs=self.inputs,
            last_step=self.widest_unit.fan_in - 1,
            last_group=(units - 1) // lanes,
            last_lane=lanes - 1,
            last_output=self.classes - 1,
            last_term=self.terms - 1,
            one_shift=self.widest_unit.one.bit_length() - 1,
            unit_shift=DSP_BITS - 1,
            unit_top=DSP_BITS - 1,
            product_shift=DSP_BITS - 1,
            product_top=DSP_BITS - 1,
            keeps_sign=1,
        )

    def image_bytes(self, lanes: int = 1) -> int:
        """The size of the longest image."""
        # The last group of units is filled up with zeros.
        words = (self.weights + (lanes - 1) * self.widest_unit.fan_in) // lanes
        return ImageLayout(self, lanes).weights_at + (words << lane_bits(lanes))

    def image(self, network: Network, lanes: int = 1) -> bytes:
        """The bytes to write, from address 0, for the core to serve `network`."""
        shape, layout = network.shape, ImageLayout(self, lanes)
        self.check(shape)
        links = b"".join(
            _bit_fields([link.source + 1, link.threshold], layout.link_widths, layout.link_bytes)
            for link in shape.links
        )
        tables = links.ljust(layout.orders_at, b"\0") + bytes(order - 1 for order in shape.orders)
        header = Header.of(Schedule.of(shape, lanes, capacity=self))
        return (
            tables.ljust(layout.weights_at - layout.header_bytes, b"\0")
            + _bit_fields(list(header), layout.header_widths, layout.header_bytes)
            + weight_words(network, lanes).tobytes()
        )


class ImageLayout:
    """An image holds the links, each term's order less one, the header, and then the weights."""

    def __init__(self, capacity: Capacity, lanes: int) -> None:
        self.link_widths = [capacity.inputs.bit_length(), capacity.input_bits]
        self.link_bytes = power_of_two(whole_bytes(sum(self.link_widths)) // 8)
        self.order_slots = power_of_two(capacity.terms)
        self.links_end = capacity.links * self.link_bytes
        self.orders_at = _round_up(self.links_end, self.order_slots)
        self.orders_end = self.orders_at + self.order_slots
        self.header_widths = [max(value.bit_length(), 1) for value in capacity.largest_header(lanes)]
        self.header_bytes = whole_bytes(sum(self.header_widths)) // 8
        self.weights_at = _round_up(self.orders_end + self.header_bytes, power_of_two(lanes))


def power_of_two(least: int) -> int:
    return 1 << (least - 1).bit_length()


def _round_up(value: int, step: int) -> int:
    return value + -value % step


def _bit_fields(values: list[int], widths: list[int], size: int) -> bytes:
    """The values side by side, from the lowest bit of the first byte."""
    packed = 0
    for value, width in zip(values[::-1], widths[::-1], strict=True):
        packed = packed << width | value % (1 << width)
    return packed.to_bytes(size, "little")
