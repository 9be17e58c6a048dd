"""The serial link's protocol: frames, requests, address spaces and the identity."""

import hashlib
import re
import zlib
from dataclasses import dataclass
from enum import IntEnum, IntFlag
from itertools import accumulate
from struct import Struct
from typing import Self

import msgspec

from ...model import Encoder, InputError, Model, Shape, Target
from ...model.learning import CONTROLS, STATUS
from ..flashable.capacity import Capacity

VERSION = 1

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
SPACE_BYTES = 1 << 16
# The requests that a board can hold at once.
SLOTS = 2
DIGEST_BYTES = 16


class Operation(IntEnum):
    READ = 0x10
    WRITE = 0x20
    PREDICT = 0x30


class Space(IntEnum):
    """An address space for READ and WRITE. 8 to 15 are for the parts that `Identity.features` names."""

    IDENTITY = 0
    COUNTERS = 1
    SPARE_DIGEST = 2
    SERVING_DIGEST = 3
    SPARE_IMAGE = 4
    SERVING_IMAGE = 5
    TURN = 6
    CONTROLS = 8
    STATUS = 9
    SAMPLES = 10
    MEMBER = 11


class Feature(IntFlag):
    LEARNER = 1


def _places(widths: dict[str, int]) -> dict[str, range]:
    ends = accumulate(sizes := [-(-bits // 8) for bits in widths.values()])
    return {name: range(end - size, end) for name, size, end in zip(widths, sizes, ends, strict=True)}


# The bytes of each control. `member` says which one `Space.MEMBER` reaches.
CONTROL_PLACES = _places({"member": STATUS["best"][0]} | {name: bits for name, (bits, _) in CONTROLS.items()})
# The status is bit fields. `head` is where the ring of 2**ring_bits words wants its next one.
HEAD_BITS = 10
STATUS_FIELDS = {name: bits for name, (bits, _) in STATUS.items()} | {"head": HEAD_BITS, "ring_bits": 5}


class PredictFlags(IntFlag):
    SCORES = 1
    WIDE_INPUTS = 2


@dataclass(frozen=True)
class Counters:
    """Error counts since power-up, modulo 256: bytes with no stop bit, damaged and dropped frames."""

    bad_bytes: int
    damaged_frames: int
    dropped_frames: int


_IDENTITY = Struct("<BBHIH IHHHBBBB 16s")
_CAPACITY_FIELDS = "weights", "inputs", "links", "classes", "order", "terms", "input_bits", "weight_bits"
IDENTITY_BYTES = _IDENTITY.size


@dataclass(frozen=True, kw_only=True)
class Identity:
    """A bitstream's description of itself. Each bit of `features` stands for an optional part."""

    name: str
    capacity: Capacity
    clock_hz: int
    lanes: int = 1
    features: int = 0

    def __post_init__(self) -> None:
        if self.capacity.image_bytes(self.lanes) > SPACE_BYTES:
            raise InputError(
                f"with {self.lanes} lanes a model's image could pass the link's {SPACE_BYTES:,} bytes; "
                "use fewer --lanes, or a power of two"
            )

    @property
    def frame_bytes(self) -> int:
        """The longest request, with its header and CRC. The widest row fits."""
        row = self.capacity.inputs * -(-self.capacity.input_bits // 8)
        return max(256, 1 << (REQUEST_HEADER.size + row + CRC_BYTES - 1).bit_length())

    @property
    def capacity_text(self) -> str:
        return (
            "{weights:,} weights, {inputs:,} inputs of {input_bits} bits, {links:,} links, "
            "{classes:,} classes, {terms} terms of order {order}"
        ).format_map(vars(self.capacity))

    def pack(self) -> bytes:
        limits = [getattr(self.capacity, field) for field in _CAPACITY_FIELDS]
        return _IDENTITY.pack(
            VERSION, self.features, self.frame_bytes, self.clock_hz, self.lanes, *limits, self.name.encode()
        )

    @classmethod
    def unpack(cls, data: bytes) -> Self:
        _, features, _, clock_hz, lanes, *limits, name = _IDENTITY.unpack(data)
        return cls(
            name=name.rstrip(b"\0").decode(errors="replace"),
            capacity=Capacity(**dict(zip(_CAPACITY_FIELDS, limits, strict=True))),
            clock_hz=clock_hz,
            lanes=lanes,
            features=features,
        )


def digest(model: Model) -> bytes:
    """Stands for all of a model but its weights, which the board holds in full."""
    # As its file would read back, so that a centre of 0 and one of 0.0 are the same model.
    parts = msgspec.to_builtins([model.encoder, model.target, model.shape])
    described = msgspec.json.encode(msgspec.convert(parts, tuple[Encoder, Target, Shape]))
    return hashlib.sha256(described).digest()[:DIGEST_BYTES]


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
