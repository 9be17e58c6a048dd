"""The dense form of a network, in which every output has the same terms and every unit reads everything.

The trainer fits it, and version 1 of the model file stored it. A model holds the sparse `Network`.
"""

from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from typing import Self

import numpy as np
from msgspec import Struct
from msgspec.structs import asdict

from ..support import limits
from ..support.errors import InputError, require_between
from .arithmetic import Arithmetic, input_one, input_range, signed_bits, signed_range, sum_range
from .features import Bit, Feature, Flag, Gate, GateBit, One, Scaled, Threshold, Wire
from .network import Network, Term
from .task import Task, task_of

_FORMATS = "weight_bits", "unit_shift", "unit_bits", "product_shift", "product_bits"


class Link(Struct, frozen=True, forbid_unknown_fields=True, order=True):
    """A functional link: an extra input that is `one` when `inputs[source] > threshold`, else 0."""

    source: int
    threshold: int


class Shape(Struct, frozen=True, forbid_unknown_fields=True, kw_only=True):
    """The layout and the number formats of a dense network.

    Each output is a sum of terms, and term `t` is a product of `orders[t]` summing units. A unit's weights
    multiply `(one, *inputs, *links)`. Its sum is shifted right by `unit_shift` and saturated to `unit_bits`.
    Each multiplication in a term is followed likewise by `product_shift` and `product_bits`. `classes` is 0
    for regression. `flags` lists the inputs that are only ever 0 or `one`.
    """

    inputs: int
    classes: int
    orders: tuple[int, ...]
    weight_bits: int
    input_bits: int
    unit_shift: int
    unit_bits: int
    product_shift: int
    product_bits: int
    links: tuple[Link, ...] = ()
    flags: tuple[int, ...] = ()

    @classmethod
    def create(
        cls,
        inputs: int,
        classes: int,
        orders: Sequence[int],
        *,
        weight_bits: int = 6,
        input_bits: int = 8,
        links: Iterable[Link] = (),
        flags: Iterable[int] = (),
    ) -> Self:
        """A shape with the standard shifts."""
        arithmetic = Arithmetic.standard(weight_bits, input_bits)
        return cls.of(arithmetic, inputs, classes, orders, links, flags)

    @classmethod
    def of(
        cls,
        arithmetic: Arithmetic,
        inputs: int,
        classes: int,
        orders: Sequence[int],
        links: Iterable[Link] = (),
        flags: Iterable[int] = (),
    ) -> Self:
        return cls(
            inputs=inputs,
            classes=classes,
            orders=tuple(orders),
            input_bits=arithmetic.feature_bits,
            links=tuple(links),
            flags=tuple(flags),
            **{name: getattr(arithmetic, name) for name in _FORMATS},
        )

    def __post_init__(self) -> None:
        require_between("input_bits", self.input_bits, 1, 16)
        require_between("the number of inputs", self.inputs, 1, limits.MAX_INPUTS)
        require_between("the number of links", len(self.links), 0, limits.MAX_LINKS)
        if self.classes:
            require_between("the number of classes", self.classes, 2, limits.MAX_CLASSES)
        require_between("the number of terms", len(self.orders), 1, limits.MAX_TERMS)
        for order in self.orders:
            require_between("a term's order", order, 1, limits.MAX_ORDER)
        require_between("the number of weights", self.weights, 1, limits.MAX_WEIGHTS)
        _ = self.arithmetic
        for link in self.links:
            require_between("a link's source", link.source, 0, self.inputs - 1)
            require_between("a link's threshold", link.threshold, self.input_range[0], self.input_range[-1])
        for flag in self.flags:
            require_between("a flag's input", flag, 0, self.inputs - 1)
        if self.sum_bits > limits.MAX_SUM_BITS:
            raise InputError(
                f"a sum of {self.fan_in:,} products needs {self.sum_bits} bits, and the limit is "
                f"{limits.MAX_SUM_BITS}; use fewer input bits or weight bits"
            )

    @property
    def arithmetic(self) -> Arithmetic:
        formats = {name: getattr(self, name) for name in _FORMATS}
        return Arithmetic(feature_bits=self.input_bits, keeps_sign=self.keeps_sign, **formats)

    @property
    def task(self) -> Task:
        return task_of(self.classes)

    @property
    def outputs(self) -> int:
        """Scores for each row."""
        return self.task.outputs

    @property
    def units(self) -> int:
        """Summing units for each output."""
        return sum(self.orders)

    @property
    def fan_in(self) -> int:
        """Weights of one unit: the bias, then one for each input, then one for each link."""
        return 1 + self.inputs + len(self.links)

    @property
    def derived(self) -> tuple[Threshold | Gate, ...]:
        """The features that follow the inputs."""
        return tuple(Threshold(link.source, link.threshold) for link in self.links)

    @property
    def weight_dims(self) -> tuple[int, int, int]:
        return self.outputs, self.units, self.fan_in

    @property
    def weights(self) -> int:
        return self.outputs * self.units * self.fan_in

    @property
    def weight_bytes(self) -> int:
        return -(-self.weights * self.weight_bits // 8)

    @property
    def terms(self) -> list[range]:
        """The units of each term."""
        ends = [sum(self.orders[: term + 1]) for term in range(len(self.orders))]
        return [range(end - order, end) for end, order in zip(ends, self.orders, strict=True)]

    @property
    def keeps_sign(self) -> bool:
        """Two classes and one term: no shift takes a positive value to zero, so signs give the class."""
        return self.classes == 2 and len(self.orders) == 1

    @property
    def one(self) -> int:
        return input_one(self.input_bits)

    @property
    def input_range(self) -> range:
        return input_range(self.input_bits)

    @property
    def weight_range(self) -> range:
        return signed_range(self.weight_bits)

    @property
    def sum_bits(self) -> int:
        return signed_bits(sum_range(self.fan_in, self.weight_bits, self.input_bits))


class GatedShape(Shape, frozen=True, kw_only=True):
    """The shape of a network that has `gates`. Their weights follow those of the links."""

    gates: tuple[Gate, ...]

    @property
    def fan_in(self) -> int:
        return super().fan_in + len(self.gates)

    @property
    def derived(self) -> tuple[Threshold | Gate, ...]:
        return *super().derived, *self.gates


def expand(shape: Shape, inputs: np.ndarray) -> np.ndarray:
    """What the weights multiply, as [row, fan_in]: the bias constant, the inputs and those `derived`."""
    expanded = np.empty((len(inputs), shape.fan_in), np.int16, order="F")
    expanded[:, 0] = shape.one
    expanded[:, 1 : 1 + shape.inputs] = inputs
    arithmetic = shape.arithmetic
    for column, feature in enumerate(shape.derived, 1 + shape.inputs):
        expanded[:, column] = feature.values(inputs, arithmetic, expanded)
    return expanded


@dataclass(frozen=True, eq=False)
class DenseNetwork:
    """A shape and its integer weights, as [output, unit, fan_in]."""

    shape: Shape
    weights: np.ndarray

    def __post_init__(self) -> None:
        weights, allowed = np.asarray(self.weights), self.shape.weight_range
        if weights.shape != self.shape.weight_dims:
            raise InputError(f"the weights have shape {weights.shape}, not {self.shape.weight_dims}")
        outside = (weights < allowed[0]) | (weights > allowed[-1]) | (weights != weights // 1)
        if outside.any():
            raise InputError(
                f"weight {weights[outside][0]} is out of range: "
                f"{self.shape.weight_bits} bits hold the integers {allowed[0]} to {allowed[-1]}"
            )
        object.__setattr__(self, "weights", weights.astype(np.int8, order="C"))

    def __eq__(self, other: object) -> bool:
        return (
            isinstance(other, DenseNetwork)
            and self.shape == other.shape
            and np.array_equal(self.weights, other.weights)
        )

    @property
    def nonzero_weights(self) -> int:
        return int(np.count_nonzero(self.weights))

    def sparse(self) -> Network:
        shape, flags = self.shape, set(self.shape.flags)
        features = (
            One(),
            *(Flag(place) if place in flags else Scaled(place) for place in range(shape.inputs)),
            *shape.derived,
        )
        units = [
            [
                dict(zip(np.flatnonzero(unit).tolist(), unit[unit != 0].tolist(), strict=True))
                for unit in output
            ]
            for output in self.weights
        ]
        terms = shape.terms
        return Network(
            inputs=shape.inputs,
            input_bits=shape.input_bits,
            classes=shape.classes,
            arithmetic=shape.arithmetic,
            features=features,
            outputs=tuple(tuple(Term(tuple(own[term.start : term.stop])) for term in terms) for own in units),
        )


def aligned_terms(network: Network) -> tuple[list[tuple[int, int]], list[list[int]]]:
    """The order and shift of each term that some output has, finest first, and where each output's fall."""
    keys = []
    for terms in network.outputs:
        kinds = [(len(term.units), term.shift) for term in terms]
        keys.append([(*kind, kinds[:number].count(kind)) for number, kind in enumerate(kinds)])
    slots = sorted(dict.fromkeys(key for own in keys for key in own), key=lambda key: -key[1])
    place = {key: number for number, key in enumerate(slots)}
    return [key[:2] for key in slots], [[place[key] for key in own] for own in keys]


def dense_weights(network: Network, columns: Sequence[int], fan_in: int) -> np.ndarray:
    """[output, unit, fan_in] weights over the `aligned_terms`, with feature `f` in column `columns[f]`."""
    slots, places = aligned_terms(network)
    firsts = np.cumsum([0, *(order for order, _ in slots)])
    weights, column = np.zeros((len(places), firsts[-1], fan_in), np.int8), np.array(columns)
    for output, terms in enumerate(network.outputs):
        for term, slot in zip(terms, places[output], strict=True):
            for number, unit in enumerate(term.units, firsts[slot]):
                weights[output, number, column[[*unit]]] = [*unit.values()]
    return weights


def dense_view(network: Network) -> tuple[Shape, np.ndarray]:
    """The shape and the weights that come nearest.

    They hold no term's shift. Their inputs are as narrow as features, so a threshold loses its low bits,
    and a gate takes an input's low bits for zeros.
    """
    features, shift = network.features, network.input_bits - network.arithmetic.feature_bits
    links = {n: Link(f.input, f.above >> shift) for n, f in enumerate(features) if isinstance(f, Threshold)}
    gates = {n: f for n, f in enumerate(features) if isinstance(f, Gate)}
    derived = {number: column for column, number in enumerate([*links, *gates], 1 + network.inputs)}

    def coarse(bit: GateBit) -> GateBit:
        match bit:
            case Threshold():
                return Threshold(bit.input, bit.above >> shift)
            case Bit() if bit.place < shift:
                return Threshold(bit.input, network.arithmetic.feature_range[-1])
            case Bit():
                return Bit(bit.input, bit.place - shift)
            case Wire():
                return Wire(derived[bit.feature])
        return bit

    columns = [derived.get(number) or _place(feature) for number, feature in enumerate(features)]
    orders = [order for order, _ in aligned_terms(network)[0]]
    shape = Shape.of(
        network.arithmetic, network.inputs, network.classes, orders, links.values(), network.flags
    )
    if gates:
        coarse_gates = (Gate(tuple(map(coarse, gate.bits)), gate.table) for gate in gates.values())
        shape = GatedShape(**asdict(shape), gates=tuple(coarse_gates))
    return shape, dense_weights(network, columns, shape.fan_in)


def _place(feature: Feature) -> int:
    return 1 + feature.reads[0] if feature.reads else 0
