"""What a flashable core has room for, and whether a network fits."""

import dataclasses
import math
import re
from dataclasses import dataclass
from typing import Self

from msgspec.structs import asdict, replace

from ...support import limits
from ...support.errors import InputError, require_between
from ..arithmetic import DSP_BITS, Arithmetic, input_range, signed_bits, sum_range
from ..core_size import CoreSize
from ..features import Gate, Scaled, Threshold
from ..network import Network
from ..raw import RawPort
from .steps import SETTINGS, SIGN_AND_WIDTH, Fill, Program

CHECK_WORDS = 2
FEWEST_OPERANDS = 128
# Each doubling of the terms adds a bit to the scores.
_FEWEST_TERMS = 16
# An iCE40's RAM block is 256 to 2,048 words deep, and both banks share it.
_SHALLOWEST_BANK, _DEEPEST_BANK, _BANK_STEP = 128, 1024, 512
# Enough for the trainer's scales: up to 128 steps for each count, or 2**31 counts for each step.
_GAIN_BITS, _SHIFT_BITS = 8, 5
# With any arithmetic, a feature may be the high byte of a wide input.
HIGH_BYTE_SHIFT = 8


@dataclass(frozen=True, kw_only=True)
class Scaler:
    """The widths of a front end that centres and scales raw inputs.

    `encoded_bits` is the width of inputs that are still sent encoded, or 0. With `references`, it can
    take one input less another.
    """

    port_bits: int
    signed: bool
    encoded_bits: int
    gain_bits: int
    offset_bits: int
    shift_bits: int
    references: bool

    @classmethod
    def of(cls, network: Network, raw: RawPort) -> Self:
        """One that holds any feature of these inputs, and any scaling that the trainer gives the columns."""
        # A gate may read any bit, so a layered network needs each input whole, and a shift to its top.
        dropped = 0 if network.is_layered else network.input_bits - network.arithmetic.feature_bits
        scalings = [own.coarser(dropped) for own in raw.scalings]
        longest_shift = max(own.shift for own in scalings) + network.input_bits * network.is_layered
        gain_bits = max(_GAIN_BITS, *(own.gain.bit_length() for own in scalings))
        return cls(
            port_bits=raw.width,
            signed=raw.signed,
            encoded_bits=raw.encoder.input_bits * raw.has_encoded_inputs,
            gain_bits=gain_bits,
            offset_bits=max(raw.input_bits + gain_bits + 1, *(s.offset.bit_length() + 1 for s in scalings)),
            shift_bits=max(_SHIFT_BITS, longest_shift.bit_length()),
            references=any(own.reference is not None for own in scalings),
        )

    def holds(self, network: Network, raw: RawPort) -> bool:
        needed = Scaler.of(network, raw)
        widths = "gain_bits", "offset_bits", "shift_bits", "references"
        return all(getattr(needed, name) <= getattr(self, name) for name in widths)


@dataclass(frozen=True, kw_only=True)
class Capacity:
    """The room in a flashable core: the `steps` of a program, and the `operands` that they multiply.

    Any shape of network fits within them. A core that is written for one design also has its number of
    `inputs`, its classes and its `arithmetic` built in, and may have a `scaler`. Without those, as on a
    board, it takes any number of inputs, up to so many `classes`, and any arithmetic within the widths.
    Only a core with `gates` takes a model that has some. With the standard shifts, such a core also takes
    classifiers with units of either width. Only one that also has `layers` takes a layered network.
    """

    steps: int
    classes: int
    operands: int = FEWEST_OPERANDS
    input_bits: int = 8
    weight_bits: int = 8
    terms: int = limits.MAX_TERMS
    inputs: int | None = None
    arithmetic: Arithmetic | None = None
    scaler: Scaler | None = None
    gates: bool = False
    layers: bool = False

    def __post_init__(self) -> None:
        require_between("a capacity's steps", self.steps, 1, 2 * limits.MAX_WEIGHTS)
        require_between(
            "a capacity's operands", self.operands, FEWEST_OPERANDS, power_of_two(limits.MAX_FEATURES)
        )
        if self.operands.bit_count() != 1:
            raise InputError(f"a capacity's operands must be a power of two, not {self.operands}")
        require_between("a capacity's weight_bits", self.weight_bits, 2, 8)
        require_between("a capacity's terms", self.terms, 1, limits.MAX_TERMS)
        if self.layers and not self.gates:
            raise InputError("a capacity with layers must have gates too")
        if not self.arithmetic:
            require_between("a capacity's input_bits", self.input_bits, 2, 16)
            require_between("a capacity's classes", self.classes, 2, limits.MAX_CLASSES)

    @classmethod
    def of(
        cls,
        network: Network,
        lanes: int = 1,
        raw: RawPort | None = None,
        fill: Fill = "none",
        steps: int = 0,
        operands: int = 0,
        gates: bool | None = None,
    ) -> Self:
        """The room in the RAM blocks that `network` needs anyway, or that so many steps and operands do.

        A learner also gets room for a model that is learnt from scratch, if twice the steps hold it.
        Unless `gates` says, the core has them if room is asked for or the network has thresholds. One with
        `raw` inputs always has, since it is meant for models that were trained with no regard to it.
        The core has layers if the network does.
        """
        if gates is None:
            gates = bool(steps or operands) or any(isinstance(f, Threshold | Gate) for f in network.features)
        gates = gates or raw is not None or network.is_layered or Program(network, fill=fill).needs_gates
        own = cls._filling_blocks(network, lanes, raw, fill, steps, operands, gates)
        dense = len(network.features) * sum(1 for _ in network.units)
        if fill == "biases" and dense <= 2 * own.steps:
            return cls._filling_blocks(network, lanes, raw, "all", steps, operands, gates)
        return own

    @classmethod
    def asked(cls, text: str, network: Network, lanes: int, raw: RawPort | None, fill: Fill) -> Self:
        """The room that `--capacity text` asks for, in a core for `network`."""
        settings = _settings(_built_in(network, True), network.classes, True)
        program = Program(network, lanes, settings, fill)
        return cls.of(
            network, lanes, raw, fill, *asked_capacity(text, program.steps, len(program.operands)), True
        )

    @classmethod
    def _filling_blocks(
        cls,
        network: Network,
        lanes: int,
        raw: RawPort | None,
        fill: Fill,
        steps: int,
        operands: int,
        gates: bool,
    ) -> Self:
        arithmetic = _built_in(network, gates)
        program = Program(network, lanes, _settings(arithmetic, network.classes, gates), fill)
        words = max(len(program.words), -(-steps // lanes)) + check_rows(lanes)
        depth = (
            max(power_of_two(words), _SHALLOWEST_BANK)
            if words <= _DEEPEST_BANK
            else words + -words % _BANK_STEP
        )
        return cls(
            steps=(depth - check_rows(lanes)) * lanes,
            operands=_room_for(max(_operands_for(program), operands)),
            classes=network.classes,
            input_bits=raw.input_bits if raw else network.input_bits,
            weight_bits=network.arithmetic.weight_bits,
            terms=max(power_of_two(max(map(len, network.outputs))), _FEWEST_TERMS),
            inputs=network.inputs,
            arithmetic=arithmetic,
            scaler=raw and Scaler.of(network, raw),
            gates=gates,
            layers=network.is_layered,
        )

    def extended_for(self, network: Network) -> Self:
        """This room for any design, with layers and enough operands if the network needs layers."""
        program = Program(network.on_inputs(network.read_inputs or [0]))
        if not (self.gates and self._lacks_layers(program)):
            return self
        operands = max(self.operands, _room_for(_operands_for(program)))
        return dataclasses.replace(self, layers=True, operands=operands)

    def _lacks_layers(self, program: Program) -> bool:
        """In a core for any design, only the shifter that picks bits can drop any number of low ones."""
        shifts = {operand.shift for operand in program.operands if isinstance(operand, Scaled)}
        has_odd_shift = not self.arithmetic and not shifts <= {0, HIGH_BYTE_SHIFT}
        return not self.layers and (program.needs_layers or has_odd_shift)

    @property
    def size(self) -> CoreSize:
        """The last arguments with which `of` gives this room again."""
        return CoreSize(self.steps, self.operands - 1, self.gates)

    @property
    def gates_text(self) -> str:
        return "with layers of gates" if self.layers else "with gates" if self.gates else "no gates"

    @property
    def settings(self) -> tuple[str, ...]:
        """The number formats that are registers, which each program sets."""
        return _settings(self.arithmetic, self.classes, self.gates)

    @property
    def takes_narrow_units(self) -> bool:
        """Whether each program chooses between the arithmetic's `unit_bits` and its `narrow_unit_bits`."""
        return SIGN_AND_WIDTH in self.settings

    @property
    def feature_bits(self) -> int:
        return self.arithmetic.feature_bits if self.arithmetic else self.input_bits

    @property
    def operand_bits(self) -> int:
        """The signed width of an operand's value."""
        return signed_bits(input_range(self.feature_bits))

    @property
    def sum_bits(self) -> int:
        widest = sum_range(self.operands - 1, self.weight_bits, self.feature_bits)
        return min(signed_bits(widest), limits.MAX_SUM_BITS)

    @property
    def score_bits(self) -> int:
        return (self.arithmetic.product_bits if self.arithmetic else DSP_BITS) + (self.terms - 1).bit_length()

    @property
    def outputs(self) -> int:
        return self.classes if self.classes > 2 else 1

    def program(
        self, network: Network, lanes: int = 1, raw: RawPort | None = None, fill: Fill = "none"
    ) -> Program:
        """The network's program for this core, or a refusal that says what to change."""
        program = Program(network, lanes, self.settings, fill)
        if faults := self.faults(program, raw):
            raise InputError(f"the model does not fit the core: it has {', and '.join(faults)}")
        return program

    def faults(self, program: Program, raw: RawPort | None = None) -> list[str]:
        """What the program has too much of, or has otherwise than the core."""
        network, arithmetic = program.network, program.network.arithmetic
        smaller = (
            "train with --like the core's model"
            if self.arithmetic
            else f"train with --max-weights {self.dense_weights}"
        )
        fewer = "train with fewer columns or --links"
        on_a_board = "give this model to `build` or `board`" if self.gates else "use a board that has gates"
        anew = "write a core for this model" if self.arithmetic else on_a_board
        if self.layers or network.is_layered:
            # Neither --like nor --links steers the training of a layered network.
            smaller, fewer = (anew if self.arithmetic else "train a smaller model"), anew
        needs = [
            ("steps", program.steps, self.steps, smaller),
            ("operands", _operands_for(program), self.operands - 1, fewer),
            ("terms", max(map(len, network.outputs)), self.terms, "train with fewer --orders"),
            (
                "weight bits",
                arithmetic.weight_bits,
                self.weight_bits,
                f"train with --weight-bits {self.weight_bits}",
            ),
        ]
        if not self.arithmetic:
            needs += [
                ("classes", network.classes, self.classes, "merge classes"),
                (
                    "input bits",
                    network.input_bits,
                    self.input_bits,
                    f"train with --input-bits {self.input_bits}",
                ),
            ]
        faults = [
            f"{need:,} {what} (room for {room:,}; {cure})" for what, need, room, cure in needs if need > room
        ]
        if program.needs_gates and not self.gates:
            cure = (
                "write the core with --capacity" if self.arithmetic else "use a core or a board that has them"
            )
            faults.append(f"gates (room for none; train with --links 0, or {cure})")
        if self._lacks_layers(program):
            shift = network.input_bits - arithmetic.feature_bits
            what = (
                "layers of gates"
                if program.needs_layers
                else f"features of {shift} bits fewer than their inputs"
            )
            faults.append(f"{what} (room for none; {anew})")
        return faults + [f"{what}; {smaller}" for what in self._others(program, raw)]

    @property
    def dense_weights(self) -> int:
        """So many weights fit one lane, even if none of them is zero."""
        return self.steps - len(self.settings)

    def _others(self, program: Program, raw: RawPort | None) -> list[str]:
        network, arithmetic = program.network, program.network.arithmetic
        if not self.arithmetic:
            return []
        own = asdict(self.arithmetic) | {
            "inputs": self.inputs,
            "classes": self.classes,
            "input_bits": self.input_bits,
        }
        found = asdict(arithmetic) | {"inputs": network.inputs, "classes": network.classes}
        found["input_bits"] = raw.input_bits if raw else network.input_bits
        free = {"weight_bits", "keeps_sign"}
        if self.takes_narrow_units and arithmetic.unit_bits == self.arithmetic.narrow_unit_bits:
            free.add("unit_bits")
        others = [
            f"{name} = {found[name]}, not {value}"
            for name, value in own.items()
            if name not in free and found[name] != value
        ]
        if (raw is None) != (self.scaler is None) or (
            raw and self.scaler and not self.scaler.holds(network, raw)
        ):
            others.append("a scaling that the core's front end cannot do")
        return others


def asked_capacity(text: str | None, steps: int, operands: int) -> tuple[int, int]:
    """The steps and the operands that `--capacity` asks for, beside a model that has so many."""
    spelled = (text or "0").lower().replace(" ", "").replace("_", "")
    if factor := re.fullmatch(r"(\d{1,4}(?:\.\d+)?)x", spelled):
        return math.ceil(float(factor[1]) * steps), math.ceil(float(factor[1]) * operands)
    if not re.fullmatch(r"(steps=|operands=)?\d{1,9}(,(steps|operands)=\d{1,9})?", spelled):
        raise InputError(
            "--capacity must be steps such as 2000, a factor such as 2x, "
            f"or steps=2000,operands=200, not {text!r}"
        )
    counts = {
        name or "steps": int(count)
        for name, _, count in (part.rpartition("=") for part in spelled.split(","))
    }
    return counts.get("steps", 0), counts.get("operands", 0)


def _operands_for(program: Program) -> int:
    """The core's sums are only as wide as one product for each operand needs."""
    return max(len(program.operands), program.longest_unit)


def _room_for(operands: int) -> int:
    """The last number stands for no operand."""
    return max(power_of_two(operands + 1), FEWEST_OPERANDS)


def _built_in(network: Network, gates: bool) -> Arithmetic:
    """The arithmetic of a core for `network`. One that takes units of two widths is built for the wider."""
    own = replace(network.arithmetic, keeps_sign=False)
    wide = Arithmetic.standard(own.weight_bits, own.feature_bits)
    is_narrowed = own == replace(wide, unit_bits=wide.narrow_unit_bits)
    return wide if gates and network.classes and is_narrowed else own


def _settings(arithmetic: Arithmetic | None, classes: int, gates: bool) -> tuple[str, ...]:
    if arithmetic is None:
        return SETTINGS
    if (
        gates
        and classes
        and arithmetic == Arithmetic.standard(arithmetic.weight_bits, arithmetic.feature_bits)
    ):
        return (SIGN_AND_WIDTH,)
    return ("keeps_sign",) * (classes == 2)


def check_rows(lanes: int) -> int:
    """The words of a program's memory that the check words may take up."""
    return -(-CHECK_WORDS // lanes)


def power_of_two(least: int) -> int:
    return 1 << (least - 1).bit_length()
