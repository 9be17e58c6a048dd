"""The serial link's protocol: frames, requests, address spaces and the identity."""

import re
import zlib
from dataclasses import dataclass
from enum import IntEnum, IntFlag
from functools import cached_property
from itertools import accumulate
from struct import Struct
from typing import Any, Self

from ...model import InputError
from ...model.learning import CONTROLS, STATUS
from ...model.program import Capacity, ImageFormat

VERSION = 2

# The framing of PPP on a serial line (RFC 1662), with its 32-bit check.
END, ESCAPE, ESCAPE_FLIP = 0x7E, 0x7D, 0x20
ABORT = bytes([ESCAPE, END])
CRC_BYTES = 4

# A tag that the reply repeats, the operation with its space or flags, a count, and an offset.
REQUEST_HEADER = Struct("<BBBH")
REPLY_HEADER = Struct("<BB")
# Set in a reply's second byte, so that a port that echoes is not taken for a board.
REPLY_MARK = 0x80
MAX_COUNT = 255
OFFSETS = 1 << 16
# The requests that a board can hold at once.
SLOTS = 2
# LOAD requests are numbered modulo this, which tells the next one from any other that can be on its way.
LOAD_NUMBERS = 2 * SLOTS
DIGEST_BYTES = 16


class Operation(IntEnum):
    READ = 0x10
    WRITE = 0x20
    PREDICT = 0x30
    LOAD = 0x40


class Space(IntEnum):
    """An address space for READ and WRITE. 8 to 15 are for the parts that `Identity.features` names."""

    IDENTITY = 0
    COUNTERS = 1
    SPARE_DIGEST = 2
    SERVING_DIGEST = 3
    TURN = 4
    SERVING_WEIGHTS = 5
    CONTROLS = 8
    STATUS = 9
    SAMPLES = 10
    MEMBER = 11


class Feature(IntFlag):
    LEARNER = 1
    GATES = 2
    LAYERS = 4


def _places(widths: dict[str, int]) -> dict[str, range]:
    ends = accumulate(sizes := [-(-bits // 8) for bits in widths.values()])
    return {name: range(end - size, end) for name, size, end in zip(widths, sizes, ends, strict=True)}


# The bytes of each control. `member` says which one `Space.MEMBER` reaches.
CONTROL_PLACES = _places({"member": STATUS["best"][0]} | {name: bits for name, (bits, _) in CONTROLS.items()})
# The status is bit fields. `head` is where the ring of 2**ring_bits words wants its next one.
HEAD_BITS = 10
STATUS_FIELDS = {name: bits for name, (bits, _) in STATUS.items()} | {"head": HEAD_BITS, "ring_bits": 5}


class TurnFlags(IntFlag):
    TURN = 1
    REFUSED = 2


class PredictFlags(IntFlag):
    SCORES = 1
    WIDE_INPUTS = 2


@dataclass(frozen=True)
class Counters:
    """Error counts since power-up, modulo 256: bytes with no stop bit, damaged and dropped frames."""

    bad_bytes: int
    damaged_frames: int
    dropped_frames: int


_IDENTITY = Struct("<BBHIH IHHBBB 16s")
_CAPACITY_FIELDS = "steps", "operands", "classes", "terms", "input_bits", "weight_bits"
IDENTITY_BYTES = _IDENTITY.size


@dataclass(frozen=True, kw_only=True)
class Identity:
    """A bitstream's description of itself. Each bit of `features` stands for an optional part.

    `Feature.GATES` and `Feature.LAYERS` are set only on the wire. Here the `capacity` says them.
    """

    name: str
    capacity: Capacity
    clock_hz: int
    lanes: int = 1
    features: int = 0

    def __post_init__(self) -> None:
        if self.image.addresses > OFFSETS:
            raise InputError(
                f"with {self.lanes} lanes a model's image could pass the link's {OFFSETS:,} words; "
                "use fewer --lanes, or a power of two" + ", or a model of fewer gates" * self.capacity.layers
            )

    @cached_property
    def image(self) -> ImageFormat:
        return ImageFormat(self.capacity, self.lanes)

    @property
    def word_bytes(self) -> int:
        return -(-self.image.word_bits // 8)

    @property
    def frame_bytes(self) -> int:
        """The longest request, with its header and CRC. Nearly an input for each operand fits."""
        return max(256, self.capacity.operands * -(-self.capacity.input_bits // 8))

    @property
    def payload_bytes(self) -> int:
        return self.frame_bytes - REQUEST_HEADER.size - CRC_BYTES

    @property
    def capacity_text(self) -> str:
        capacity = self.capacity
        return (
            f"{capacity.steps:,} steps, {capacity.operands - 1:,} operands, {capacity.classes} classes, "
            f"{capacity.terms} terms, inputs of {capacity.input_bits} bits, "
            f"weights of {capacity.weight_bits}, {capacity.gates_text}"
        )

    @property
    def limits(self) -> dict[str, int]:
        return {field: getattr(self.capacity, field) for field in (*_CAPACITY_FIELDS, "gates", "layers")}

    def pack(self) -> bytes:
        limits = (getattr(self.capacity, field) for field in _CAPACITY_FIELDS)
        features = self.features | Feature.GATES * self.capacity.gates | Feature.LAYERS * self.capacity.layers
        return _IDENTITY.pack(
            VERSION, features, self.frame_bytes, self.clock_hz, self.lanes, *limits, self.name.encode()
        )

    @classmethod
    def unpack(cls, data: bytes) -> Self:
        _, features, _, clock_hz, lanes, *limits, name = _IDENTITY.unpack(data)
        sizes: dict[str, Any] = dict(zip(_CAPACITY_FIELDS, limits, strict=True))
        return cls(
            name=name.rstrip(b"\0").decode(errors="replace"),
            capacity=Capacity(
                **sizes, gates=bool(features & Feature.GATES), layers=bool(features & Feature.LAYERS)
            ),
            clock_hz=clock_hz,
            lanes=lanes,
            features=features & ~(Feature.GATES | Feature.LAYERS).value,
        )


def frame(body: bytes) -> bytes:
    checked = body + zlib.crc32(body).to_bytes(CRC_BYTES, "little")
    for special in ESCAPE, END:
        checked = checked.replace(bytes([special]), bytes([ESCAPE, special ^ ESCAPE_FLIP]))
    return checked + bytes([END])


def unescape(received: bytes) -> bytes:
    return re.sub(b"%c(.)" % ESCAPE, lambda found: bytes([found[1][0] ^ ESCAPE_FLIP]), received, flags=re.S)


def unframe(received: bytes) -> bytes | None:
    """The body of the frame whose last byte ends `received`, or None if it is damaged."""
    checked = unescape(received[:-1])
    body, crc = checked[:-CRC_BYTES], checked[-CRC_BYTES:]
    return body if body and zlib.crc32(body) == int.from_bytes(crc, "little") else None
