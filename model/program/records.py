"""Features lowered for the flashable core's front end, which follows one record for each operand."""

from collections import defaultdict

from ..features import Flag, One, Scaled, Simple, Threshold
from ..network import Network
from ..raw import RawPort, Scaling
from .operands import Check
from .steps import Program

# A record's fields by name. One that a kind of feature does not set is zero.
Record = defaultdict[str, int]


def records_of(program: Program, raw: RawPort | None = None) -> list[Record]:
    """An input stays on the bus until the record that `takes_beat`.

    With `compares`, the operand is one or zero, as the input is at least `least` or not. Otherwise it is
    the input. With raw inputs the same holds for `input * gain + offset`, against 0 or after `shift`.

    A core with gates has two more fields. `inverts` turns a comparison round. A record that `clears` an
    earlier operand makes none of its own, and writes zero there if its comparison fails.
    """
    network, operands, records = program.network, program.operands, []
    for number, (operand, following) in enumerate(zip(operands, [*operands[1:], None], strict=True)):
        feature = operand.condition.bit if isinstance(operand, Check) else operand
        record: Record = defaultdict(int, _raw(feature, network, raw) if raw else _encoded(feature))
        if isinstance(operand, Check):
            record["inverts"] = not operand.condition.wanted
            record["clears"] = operand.target if operand.target != number else 0
        record["ends_row"] = following is None
        record["takes_beat"] = bool(operand.reads) and not (following and following.reads == operand.reads)
        record["one_shift"] = network.arithmetic.one.bit_length() - 1
        records.append(record)
    return records


def _encoded(feature: Simple) -> dict[str, int]:
    match feature:
        case One():
            return {"compares": 1}
        case Flag() | Threshold():
            return {"compares": 1, "least": feature.above + 1}
        case Scaled():
            # Where there are gates, `inverts` stands for `high_byte` too, which keeps a record to 32 bits.
            return dict.fromkeys(["high_byte", "inverts"], feature.shift > 0)


def _raw(feature: Simple, network: Network, raw: RawPort) -> dict[str, int]:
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
    # No raw value lies beyond these ends, nor the difference of two.
    reach = 1 << raw.input_bits
    least = scaling.least(feature.above + 1)
    return source | {"compares": 1, "gain": 1, "offset": -min(max(least, -reach), reach)}
