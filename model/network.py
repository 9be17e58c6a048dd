"""The sparse network, and the reference arithmetic. Kernels, both cores and C must equal it bit for bit."""

import functools
import itertools
from collections.abc import Iterable, Iterator, Sequence
from typing import TYPE_CHECKING

import numpy as np
from msgspec import Struct
from msgspec.structs import replace

from ..support import limits
from ..support.errors import InputError, require_between
from .arithmetic import MAX_SHIFT, Arithmetic, input_range, signed_bits, sum_range
from .features import (
    MAX_GATE_BITS,
    Bit,
    Feature,
    Flag,
    Gate,
    GateBit,
    One,
    Scaled,
    Threshold,
    Wire,
    renumbered,
    rewired,
    simple_features,
)
from .task import Task, task_of

if TYPE_CHECKING:
    from .dense import Shape

# A weighted sum, as the weight of each feature by its number. Only non-zero weights exist.
Unit = dict[int, int]


class Term(Struct, frozen=True, forbid_unknown_fields=True, omit_defaults=True):
    """A product of units. It adds its value, divided by `2 ** shift`, to its output's score."""

    units: tuple[Unit, ...]
    shift: int = 0

    @property
    def is_live(self) -> bool:
        """A unit with no weight makes the whole product zero."""
        return all(self.units)


class Network(Struct, frozen=True, forbid_unknown_fields=True, kw_only=True, dict=True):
    """A Pi-Sigma network: features of the inputs, and for each output a sum of its own terms.

    Feature 0 is the constant one. A score is the exact sum of its shifted terms, rounded down once.
    """

    inputs: int
    input_bits: int
    classes: int
    arithmetic: Arithmetic
    features: tuple[Feature, ...]
    outputs: tuple[tuple[Term, ...], ...]

    def __post_init__(self) -> None:
        require_between("the number of inputs", self.inputs, 1, limits.MAX_INPUTS)
        require_between("input_bits", self.input_bits, self.arithmetic.feature_bits, 16)
        require_between("the number of features", len(self.features), 1, limits.MAX_FEATURES)
        if self.classes:
            require_between("the number of classes", self.classes, 2, limits.MAX_CLASSES)
        if len(self.outputs) != self.task.outputs:
            raise InputError(f"there should be {self.task.outputs} outputs, not {len(self.outputs)}")
        if self.arithmetic.feature_bits == 1 < self.input_bits:
            raise InputError("features of one bit need inputs of one bit")
        if self.arithmetic.keeps_sign and self.classes != 2:
            raise InputError("keeps_sign is only for two classes")
        if self.features[0] != One() or One() in self.features[1:]:
            raise InputError("feature 0, and no other, must be the constant one")
        for number, feature in enumerate(self.features):
            if not isinstance(feature, Feature):
                raise InputError("only a gate can read a bit or a wire")
            self._check_feature(feature)
            if not all(0 < wire < number and isinstance(self.features[wire], Gate) for wire in feature.wires):
                raise InputError("a gate's wires must come from earlier gates")
        for terms in self.outputs:
            require_between("the number of terms", len(terms), 1, limits.MAX_TERMS)
            for term in terms:
                require_between("a term's order", len(term.units), 1, limits.MAX_ORDER)
                require_between("a term's shift", term.shift, 0, MAX_SHIFT)
        self._check_weights()

    def _check_feature(self, feature: Feature | GateBit) -> None:
        if isinstance(feature, Gate):
            require_between("the number of a gate's bits", len(feature.bits), 1, MAX_GATE_BITS)
            require_between("a gate's table", feature.table, 0, (1 << (1 << len(feature.bits))) - 1)
            for bit in feature.bits:
                if not isinstance(bit, GateBit):
                    raise InputError("a gate's bits must be thresholds, flags, bits or wires")
                self._check_feature(bit)
            return
        for place in feature.reads:
            require_between("a feature's input", place, 0, self.inputs - 1)
        if isinstance(feature, Scaled) and feature.shift != self.input_bits - self.arithmetic.feature_bits:
            raise InputError("a scaled feature's shift must take input_bits down to feature_bits")
        if isinstance(feature, Threshold):
            require_between("a threshold", feature.above, self.input_range[0], self.input_range[-1])
        if isinstance(feature, Bit):
            require_between("a bit's place", feature.place, 0, self.input_bits - 1)

    def _check_weights(self) -> None:
        allowed = self.arithmetic.weight_range
        for weight in {weight for unit in self.units for weight in unit.values()}:
            if not weight or weight not in allowed:
                raise InputError(
                    f"weight {weight} is out of range: {self.arithmetic.weight_bits} bits hold the integers "
                    f"{allowed[0]} to {allowed[-1]}, and a weight of 0 is left out"
                )
        for feature in self.read_features[:1] + self.read_features[-1:]:
            require_between("a weight's feature", feature, 0, len(self.features) - 1)
        require_between("the number of weights", self.nonzero_weights, 0, limits.MAX_WEIGHTS)
        longest, arithmetic = max(1, *map(len, self.units)), self.arithmetic
        bits = signed_bits(sum_range(longest, arithmetic.weight_bits, arithmetic.feature_bits))
        require_between(f"the width of a sum of {longest:,} products", bits, 1, limits.MAX_SUM_BITS)

    @property
    def task(self) -> Task:
        return task_of(self.classes)

    @property
    def input_range(self) -> range:
        return input_range(self.input_bits)

    @property
    def units(self) -> Iterator[Unit]:
        return (unit for terms in self.outputs for term in terms for unit in term.units)

    @functools.cached_property
    def read_features(self) -> list[int]:
        """The features that have a weight."""
        return sorted({feature for unit in self.units for feature in unit})

    @functools.cached_property
    def needed_features(self) -> list[int]:
        """The features that have a weight, and the gates behind them."""
        return self.with_gates_behind(self.read_features)

    def with_gates_behind(self, features: Iterable[int]) -> list[int]:
        """These features and every gate that they depend on, in order."""
        needed = set(features)
        for number in reversed(range(len(self.features))):
            if number in needed:
                needed.update(self.features[number].wires)
        return sorted(needed)

    @functools.cached_property
    def is_layered(self) -> bool:
        """Whether some gate reads a bit of an input or another gate."""
        return any(isinstance(each, Bit | Wire) for each in simple_features(self.features))

    @property
    def read_inputs(self) -> list[int]:
        return sorted({place for feature in self.needed_features for place in self.features[feature].reads})

    @property
    def flags(self) -> tuple[int, ...]:
        """The inputs that are only ever zero or the inputs' one."""
        return tuple(
            sorted({each.input for each in simple_features(self.features) if isinstance(each, Flag)})
        )

    @functools.cached_property
    def nonzero_weights(self) -> int:
        return sum(map(len, self.units))

    @property
    def decides_by_signs(self) -> bool:
        """Whether the class follows from the signs of one term's units, with no multiplier."""
        terms = self.outputs[0]
        return self.classes == 2 and self.arithmetic.keeps_sign and len(terms) == 1 and not terms[0].shift

    @property
    def score_range(self) -> range:
        """What a score, or any part of it, can reach."""
        unit, product = self.arithmetic.unit_range, self.arithmetic.product_range
        top = max(sum((product if term.units[1:] else unit).stop for term in terms) for terms in self.outputs)
        return range(-top, top)

    @property
    def score_bits(self) -> int:
        return signed_bits(self.score_range)

    @property
    def shape(self) -> "Shape":
        """The layout of `weights`."""
        return self._dense_view[0]

    @property
    def weights(self) -> np.ndarray:
        """[output, unit, weight] integers, with the zeros: each unit's bias, inputs, thresholds and gates."""
        return self._dense_view[1]

    @functools.cached_property
    def _dense_view(self) -> "tuple[Shape, np.ndarray]":
        from .dense import dense_view

        return dense_view(self)

    def feature_values(self, inputs: np.ndarray, only_needed: bool = False) -> np.ndarray:
        """[row, feature] values of [row, input] encoded inputs. With `only_needed`, the others are zero."""
        values = np.zeros((len(inputs), len(self.features)), np.int16, order="F")
        inputs = np.asfortranarray(inputs)
        for number in self.needed_features if only_needed else range(len(self.features)):
            values[:, number] = self.features[number].values(inputs, self.arithmetic, values)
        return values

    def scores(self, inputs: np.ndarray) -> np.ndarray:
        """[row, output] scores of [row, input] encoded inputs."""
        features, arithmetic = self.feature_values(np.asarray(inputs), True).T, self.arithmetic
        scores = np.zeros((len(inputs), len(self.outputs)), np.int64)
        for output, (terms, (read, weights)) in enumerate(zip(self.outputs, self._matrices, strict=True)):
            # Doubles hold these sums exactly, and multiply far quicker than integers.
            units = iter(arithmetic.unit((weights @ features[read].astype(float)).astype(np.int64)))
            for term in terms:
                product = functools.reduce(arithmetic.product, itertools.islice(units, len(term.units)))
                scores[:, output] += product << MAX_SHIFT - term.shift
        return scores >> MAX_SHIFT

    @functools.cached_property
    def _matrices(self) -> list[tuple[list[int], np.ndarray]]:
        """For each output, the features that it reads and its [unit, feature] weights on them."""
        matrices = []
        for terms in self.outputs:
            units = [unit for term in terms for unit in term.units]
            read = sorted({feature for unit in units for feature in unit})
            matrices.append((read, np.array([[unit.get(f, 0) for f in read] for unit in units], float)))
        return matrices

    def without_idle_parts(self) -> "Network":
        """The same function, without terms that are always zero and thresholds or gates that are unread."""
        live = replace(
            self,
            outputs=tuple(tuple(t for t in terms if t.is_live) or (Term(({},)),) for terms in self.outputs),
        )
        read = set(live.needed_features)
        kept = [
            n
            for n, feature in enumerate(self.features)
            if n in read or not isinstance(feature, Threshold | Gate)
        ]
        return live._with_features(kept)

    def on_inputs(self, inputs: Sequence[int]) -> "Network":
        """The same function of only these inputs, which must hold all that it reads."""
        places = {old: new for new, old in enumerate(inputs)}
        kept: dict[int, None] = {}
        for number, feature in enumerate(self.features):
            if all(place in places for place in feature.reads) and all(w in kept for w in feature.wires):
                kept[number] = None
        smaller = self._with_features(list(kept))
        features = tuple(renumbered(feature, places) for feature in smaller.features)
        return replace(smaller, inputs=len(inputs), features=features)

    def _with_features(self, kept: Sequence[int]) -> "Network":
        place = {old: new for new, old in enumerate(kept)}

        def moved(term: Term) -> Term:
            return Term(tuple({place[old]: w for old, w in unit.items()} for unit in term.units), term.shift)

        outputs = tuple(tuple(map(moved, terms)) for terms in self.outputs)
        return replace(
            self, features=tuple(rewired(self.features[old], place) for old in kept), outputs=outputs
        )
