"""A program as the words that are written into a core, ending in the check that lets it switch to them."""

import hashlib
from collections import defaultdict
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from functools import cached_property
from typing import Any

import msgspec

from ...support.errors import require_between
from ...support.limits import MAX_LANES
from ..arithmetic import input_one, input_range, signed_bits
from ..features import MAX_GATE_BITS
from ..raw import RawPort
from .capacity import CHECK_WORDS, HIGH_BYTE_SHIFT, Capacity, check_rows, power_of_two
from .records import Record, records_of
from .steps import KIND_BITS, Program

# The check is a CRC with the polynomial x^31 + x^13 + 1, which takes one LUT for each bit of a word.
CHECK_BITS, _TAP = 31, 13
_NARROWEST_WORD, _WIDEST_ONE_WORD_RECORD = 16, 24
# The fields that the records of inputs and of lookups both have.
_SHARED_FIELDS = "compares", "takes_beat", "ends_row", "looks_up", "one_shift"

# Words at consecutive addresses, from the one given.
Burst = tuple[int, list[int]]


def absorbed(check: Any, word: Any, address: Any, word_bits: int) -> Any:
    """The check after one more write, on integers or in gateware. A whole image leaves it at zero."""
    word ^= address ^ address >> word_bits
    for low in range(0, word_bits, CHECK_BITS - _TAP):
        bits = min(word_bits - low, CHECK_BITS - _TAP)
        check = check >> bits | ((check ^ check >> _TAP ^ word >> low) & (1 << bits) - 1) << CHECK_BITS - bits
    return check


@dataclass(frozen=True)
class ImageFormat:
    """The addresses and the words of one core: each operand's record, and from `first_step` the program.

    The check starts from a `seed` that stands for this format and for the core's `interface`. So an image
    for another core fails it, as a cut or damaged one does. A core with more steps takes the same image.
    """

    capacity: Capacity
    lanes: int = 1
    interface: Mapping[str, str] = field(default_factory=dict)

    def __post_init__(self) -> None:
        require_between("lanes", self.lanes, 1, MAX_LANES)

    @cached_property
    def step_fields(self) -> dict[str, int]:
        """The width of each field, from the lowest bits up."""
        capacity = self.capacity
        return {
            "weight": capacity.weight_bits,
            "operand": capacity.operands.bit_length() - 1,
            "kind": KIND_BITS,
        }

    @cached_property
    def record_fields(self) -> dict[str, int]:
        capacity, scaler = self.capacity, self.capacity.scaler
        fields = {"compares": 1, "takes_beat": 1, "ends_row": 1}
        if scaler:
            place_bits = (capacity.inputs or 0).bit_length() * scaler.references
            fields |= {"gain": scaler.gain_bits, "shift": scaler.shift_bits, "offset": scaler.offset_bits}
            fields |= {
                "is_encoded": int(scaler.encoded_bits > 0),
                "place": place_bits,
                "reference": place_bits,
            }
        else:
            fields["least"] = signed_bits(input_range(capacity.input_bits))
        if not capacity.arithmetic:
            fields["one_shift"] = (input_one(capacity.input_bits).bit_length() - 1).bit_length()
            fields["high_byte"] = int(capacity.input_bits > HIGH_BYTE_SHIFT and not capacity.gates)
        if capacity.gates:
            fields |= {"inverts": 1, "clears": self.step_fields["operand"]}
        if capacity.layers:
            bit = scaler.shift_bits if scaler else (capacity.input_bits - 1).bit_length()
            fields |= {"looks_up": 1, "picks": 1, "bit": bit}
            shared = {name: fields.get(name, 0) for name in _SHARED_FIELDS}
            fields = shared | fields
            fields["spare"] = max(sum((shared | self._lookup_only).values()) - sum(fields.values()), 0)
        return {name: bits for name, bits in fields.items() if bits}

    @cached_property
    def lookup_fields(self) -> dict[str, int]:
        """The same bits as the `record_fields`, in a record that `looks_up` a gate."""
        return {
            name: bits for name, bits in self.record_fields.items() if name in _SHARED_FIELDS
        } | self._lookup_only

    @property
    def _lookup_only(self) -> dict[str, int]:
        sources = {f"source{at}": self.step_fields["operand"] for at in range(MAX_GATE_BITS)}
        return {"table": 1 << MAX_GATE_BITS} | sources

    @cached_property
    def word_bits(self) -> int:
        record = sum(self.record_fields.values())
        return max(
            sum(self.step_fields.values()), _NARROWEST_WORD, record * (record <= _WIDEST_ONE_WORD_RECORD)
        )

    @property
    def record_parts(self) -> list[int]:
        """The bits of a record in each of its words."""
        bits, most = sum(self.record_fields.values()), self.word_bits
        if self.capacity.gates:
            # Each word has RAM blocks of its own, and even parts waste the fewest.
            most = -(-bits // -(-bits // most))
        return [min(bits - low, most) for low in range(0, bits, most)]

    @property
    def record_stride(self) -> int:
        return power_of_two(len(self.record_parts))

    @property
    def lane_stride(self) -> int:
        """The addresses that one step of every lane takes up."""
        return power_of_two(self.lanes)

    @property
    def first_step(self) -> int:
        return max(self.capacity.operands * self.record_stride, self.lane_stride)

    @property
    def depth(self) -> int:
        """The steps that each lane's memory holds in a bank."""
        return self.capacity.steps // self.lanes + check_rows(self.lanes)

    @property
    def addresses(self) -> int:
        return self.first_step + self.depth * self.lane_stride

    @cached_property
    def seed(self) -> int:
        capacity = self.capacity
        built_in = capacity.arithmetic, capacity.inputs, capacity.classes, capacity.input_bits, capacity.terms
        described = self.step_fields, self.record_fields, self.lanes, built_in, dict(self.interface)
        return (
            int.from_bytes(hashlib.sha256(msgspec.json.encode(described)).digest()) % (1 << CHECK_BITS)
            | 1 << CHECK_BITS - 1
        )

    def first_check(self, word: Any) -> Any:
        """The check after the write to address 0, which starts it afresh, on an integer or in gateware.

        That word is the record of the constant one. Comparing it takes less logic than absorbing it.
        """
        free = self._record_words(defaultdict(int, one_shift=-1))[0]
        usual = self._record_words(self._record_of_one(defaultdict(int, compares=1)))[0]
        return self.seed ^ (word & (1 << self.word_bits) - 1 - free != usual) ^ word & free

    def _record_words(self, record: Record) -> list[int]:
        fields = self.lookup_fields if record["looks_up"] else self.record_fields
        packed, bits = _packed(record, fields), self.record_parts[0]
        return [packed >> part * bits & (1 << bits) - 1 for part in range(self.record_stride)]

    def _record_of_one(self, record: Record) -> Record:
        """It must pass for any value of the port, which may be wider than the model's inputs."""
        record["least"] = input_range(self.capacity.input_bits)[0]
        return record

    def words(self, program: Program, raw: RawPort | None = None) -> list[int]:
        """The word for every address, in order."""
        (_, records), (_, steps) = self._unchecked(program, raw)
        whole = _padded(_padded(records, self.first_step) + steps, self.addresses - CHECK_WORDS)
        return self._checked([(0, whole)])[0][1]

    def bursts(self, program: Program, raw: RawPort | None = None) -> list[Burst]:
        """The fewest writes that load the program, in order."""
        return self._checked(self._unchecked(program, raw))

    def step_weights(self, program: Program, steps: Sequence[int]) -> list[int]:
        """The weights in the `program.weighted` steps of a core's words from `first_step` on."""
        top = 1 << self.capacity.weight_bits - 1
        return [(steps[offset] + top) % (2 * top) - top for offset in self.weighted_offsets(program)]

    def weighted_offsets(self, program: Program) -> list[int]:
        """How far each of the `program.weighted` steps is from `first_step`."""
        return [
            row * self.lane_stride + lane
            for row, word in enumerate(program.words)
            for lane, step in enumerate(word)
            if step.place
        ]

    def _unchecked(self, program: Program, raw: RawPort | None) -> list[Burst]:
        one, *others = records_of(program, raw)
        records = [word for each in (self._record_of_one(one), *others) for word in self._record_words(each)]
        steps = [
            packed
            for word in program.words
            for packed in _padded(
                [_packed(step._asdict(), self.step_fields) for step in word], self.lane_stride
            )
        ]
        return [(0, records), (self.first_step, steps)]

    def _checked(self, bursts: list[Burst]) -> list[Burst]:
        check, bits = self.seed, self.word_bits
        for first, words in bursts:
            for address, word in enumerate(words, first):
                check = absorbed(check, word, address, bits) if address else self.first_check(word)
        first, words = bursts[-1]
        for address in range(first + len(words), first + len(words) + CHECK_WORDS):
            # This word cancels what would enter the check, so that only zeros do.
            word = (check ^ check >> _TAP ^ address ^ address >> bits) & (1 << min(bits, CHECK_BITS)) - 1
            words.append(word)
            check = absorbed(check, word, address, bits)
        return bursts


def _packed(values: Mapping[str, Any], fields: Mapping[str, int]) -> int:
    packed = 0
    for name, bits in reversed(list(fields.items())):
        packed = packed << bits | values[name] % (1 << bits)
    return packed


def _padded(words: list[int], length: int) -> list[int]:
    return words + [0] * (length - len(words))
