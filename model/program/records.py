"""Features lowered for the flashable core's front end, which follows one record for each operand."""

from collections import defaultdict

from ..features import Bit, Condition, Flag, One, Scaled, Simple, Threshold
from ..network import Network
from ..raw import RawPort, Scaling
from .operands import Check, Lookup, Operand
from .steps import Program

# A record's fields by name. One that a kind of feature does not set is zero.
Record = defaultdict[str, int]


def records_of(program: Program, raw: RawPort | None = None) -> list[Record]:
    """An input stays on the bus until the record that `takes_beat`.

    With `compares`, the operand is one or zero, as the input is at least `least` or not. Otherwise it is
    the input. With raw inputs the same holds for `input * gain + offset`, against 0 or after `shift`.

    A core with gates has two more fields. `inverts` turns a comparison round. A record that `clears` an
    earlier operand makes none of its own, and writes zero there if its comparison fails.

    In a core with layers, a record that `picks` tests the input's bit at `bit`, in place of a comparison.
    One that `looks_up` has other fields: a `table`, and the four operands that it is a function of.
    """
    network, operands, records = program.network, program.operands, []
    for number, (operand, following) in enumerate(zip(operands, [*operands[1:], None], strict=True)):
        record: Record = defaultdict(int, _own_fields(operand, number, network, raw))
        record["ends_row"] = following is None
        record["takes_beat"] = bool(operand.reads) and not (following and following.reads == operand.reads)
        record["one_shift"] = network.arithmetic.one.bit_length() - 1
        records.append(record)
    return records


def _own_fields(operand: Operand, number: int, network: Network, raw: RawPort | None) -> dict[str, int]:
    match operand:
        case Lookup():
            # The operand just before is not yet in the RAM, so it goes by the number 0.
            sources = {f"source{at}": own * (own != number - 1) for at, own in enumerate(operand.sources)}
            return sources | {"compares": 1, "looks_up": 1, "table": operand.table}
        case Check(condition=Condition(Threshold() as threshold, wanted), target=target):
            own = _own_fields(threshold, number, network, raw)
            return own | {"inverts": not wanted, "clears": target * (target != number)}
        case Bit() if operand.place == network.input_bits - 1:
            # Saturation keeps the top bit and turns the others round. It is the sign, unless it is alone.
            is_sign = network.input_range[0] < 0
            return _own_fields(Threshold(operand.input, -is_sign), number, network, raw) | {
                "inverts": is_sign
            }
    assert isinstance(operand, Simple | Bit)
    return _raw(operand, network, raw) if raw else _encoded(operand)


def _encoded(feature: Simple | Bit) -> dict[str, int]:
    match feature:
        case One():
            return {"compares": 1}
        case Flag() | Threshold():
            return {"compares": 1, "least": feature.above + 1}
        case Scaled():
            # Where there are gates, `inverts` stands for `high_byte` too, which keeps a record to 32 bits.
            return dict.fromkeys(["high_byte", "inverts"], feature.shift > 0) | {"bit": feature.shift}
        case Bit():
            return {"compares": 1, "picks": 1, "bit": feature.place}


def _raw(feature: Simple | Bit, network: Network, raw: RawPort) -> dict[str, int]:
    if isinstance(feature, One):
        return {"compares": 1}
    scaling: Scaling = raw.scalings[feature.input]
    # An input's raw value is kept under its place plus one, since 0 stands for no reference.
    source = {
        "is_encoded": feature.input not in raw.columns,
        "place": feature.input + 1,
        "reference": 0 if scaling.reference is None else scaling.reference + 1,
    }
    if isinstance(feature, Scaled):
        gain, offset, shift, _ = scaling.coarser(feature.shift)
        return source | {"gain": gain, "offset": offset, "shift": shift}
    if isinstance(feature, Bit):
        # The core sees whether the input saturates by scaling it to a feature.
        gain, offset, shift, _ = scaling.coarser(0)
        to_feature = shift + network.input_bits - network.arithmetic.feature_bits
        picked = {"compares": 1, "picks": 1, "bit": shift + feature.place}
        return source | picked | {"gain": gain, "offset": offset, "shift": to_feature}
    # No raw value lies beyond these ends, nor the difference of two.
    reach = 1 << raw.input_bits
    least = scaling.least(feature.above + 1)
    return source | {"compares": 1, "gain": 1, "offset": -min(max(least, -reach), reach)}
