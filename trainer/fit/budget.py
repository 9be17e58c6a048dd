"""Budgets: what a network costs, and how much it may. The search is the same for all of them."""

import math
from dataclasses import dataclass

import numpy as np
from msgspec.structs import replace

from ...model import Arithmetic, Encoder, InputError, Network, One, Shape, Term
from ...model.area import most_cells, most_luts
from ...model.arithmetic import DSP_BITS
from ...model.circuit.form import FrozenForm
from ...model.circuit.sums import signed_digits
from ...model.program import Program
from ...model.raw import RawPort
from ...support import limits
from ..data.room import Room
from .floats import FloatNetwork
from .gradient import Scale
from .recipe import Recipe

# Gates need rows to stand on. A small table's model so stays within the operands of a small board.
_FEWEST_OPERANDS, _ROWS_AN_OPERAND = 255, 8


@dataclass(frozen=True, kw_only=True)
class Budget:
    """The cycles that a row takes: a step for each weight, or an operand for each input and literal.

    `template` is a linear shape on all the inputs of so many `rows`. A network must fit the `room` and have
    at most `max_weights`. `step` is the earlier model's, whose arithmetic it then keeps. Each network of
    a committee has its share of the limits, as one of so many `seats`.
    """

    template: Shape
    rows: int
    max_weights: int | None = None
    room: Room | None = None
    step: float | None = None
    seats: int = 1

    @property
    def limit(self) -> float:
        steps = self.room.dense_weights if self.room else math.inf
        return min(self.max_weights or limits.MAX_WEIGHTS, steps) // self.seats

    @property
    def most_terms(self) -> int:
        return (self.room.terms if self.room else limits.MAX_TERMS) // self.seats

    @property
    def allows_gates(self) -> bool:
        """Otherwise there can be only single thresholds."""
        return not self.room or self.room.gates

    @property
    def is_coarse(self) -> bool:
        """Whether rounding the weights costs accuracy. Six bits cost a classifier next to nothing."""
        return self.template.weight_bits < 5 or not self.template.task.classifies

    def check(self, orders: tuple[int, ...]) -> None:
        """Refuse what no pruning makes fit. Each unit needs a bias and one more weight."""
        fewest = 2 * self.template.outputs * sum(orders)
        if self.max_weights and self.max_weights < fewest:
            raise InputError(
                f"the network needs at least {fewest:,} weights: a bias and one more for each unit"
            )
        if self.room:
            self.room.check(replace(self.template, inputs=1, orders=orders, flags=()))

    def scale(self, recipe: Recipe) -> Scale | None:
        """The arithmetic that a fit must live with from its start, or None if any gain will do."""
        arithmetic = replace(self.template.arithmetic, keeps_sign=False)
        classifies = self.template.task.classifies
        if self.step and not (classifies and arithmetic.unit_bits == arithmetic.narrow_unit_bits):
            usual = arithmetic == Arithmetic.standard(arithmetic.weight_bits, arithmetic.feature_bits)
            return None if usual and classifies else Scale(arithmetic, self.step)
        if not self.step and recipe.unit_bits == DSP_BITS:
            return None
        bits = arithmetic.narrow_unit_bits
        return Scale(replace(arithmetic, unit_bits=bits), recipe.reach / 2 ** (bits - 1))

    def shifts(self, scale: Scale) -> list[Scale]:
        """The forms of a `scale` among which rounding may choose."""
        return [scale]

    def weight_price(self, recipe: Recipe) -> float:
        """Of a typical weight."""
        return 1.0

    def product_price(self, recipe: Recipe) -> float:
        return 0.0

    def feature_prices(self, recipe: Recipe, network: FloatNetwork) -> np.ndarray:
        """Of a weight on each feature."""
        return np.ones(network.feature_count)

    def prices(self, recipe: Recipe, network: FloatNetwork) -> np.ndarray:
        """Of each of the network's weights."""
        return np.ones(len(network.features))

    def value_prices(self) -> np.ndarray:
        """The factor on a weight's price for each of its values, from the lowest."""
        return np.array(self.template.weight_range) != 0

    def most_operands(self, size: float, inputs: int) -> tuple[float, int]:
        """What features may take between them, and how many of those a scaled input takes."""
        most = self.room.operands if self.room else inputs + limits.MAX_LINKS
        # One unit may read them all, and its sum has a limited width.
        product_bits = self.template.weight_bits + self.template.input_bits - 1
        most = min(most, 2 ** (limits.MAX_SUM_BITS - product_bits) - 1)
        if self.room and self.room.keeps_inputs:
            return (most - 1 - inputs) / self.seats, 0
        own = max(min(self.rows / _ROWS_AN_OPERAND, limits.MAX_LINKS), 1.5 * inputs)
        if not self.room and own < _FEWEST_OPERANDS:
            most = min(most, _FEWEST_OPERANDS)
        # A committee's networks share their scaled inputs, and hardly any of their gates.
        share = min(most, inputs + (most - inputs) / self.seats)
        return min(size, share, math.inf if self.room else max(own, _FEWEST_OPERANDS)) - 1, 1

    def holds(self, network: Network, encoder: Encoder) -> bool:
        return self.excess(network, encoder) <= 0 and (
            not self.room or self.room.holds(self._as_loaded(network))
        )

    def estimate(self, network: FloatNetwork) -> int:
        """Its cycles, but for the few that a core adds."""
        scaled = np.unique(network.features[network.features < network.first_gate])
        return max(len(network.weights), len(scaled) + int(network.literals.sum()))

    def excess(self, network: Network, encoder: Encoder) -> float:
        """By how much it is over the budget. It is negative if there is known room to spare."""
        if not (self.room or self.max_weights):
            return 0
        network = self._as_loaded(network)
        over = [self.room.excess(network)] if self.room else []
        if self.max_weights:
            over.append(max(network.nonzero_weights, len(Program(network).operands)) - self.max_weights)
        return max([0, *over])

    def _as_loaded(self, network: Network) -> Network:
        return (
            network if self.room and self.room.keeps_inputs else network.on_inputs(network.read_inputs or [0])
        )


@dataclass(frozen=True, kw_only=True)
class AreaBudget(Budget):
    """The `size` of a frozen core: in packed logic cells if it `counts_cells`, and otherwise in LUT4s.

    The last three fields are the core's options.
    """

    size: int
    counts_cells: bool = False
    raw_inputs: bool = False
    scores: bool = True
    stages: int | None = None

    @property
    def unit(self) -> str:
        return "cells" if self.counts_cells else "LUTs"

    @property
    def limit(self) -> float:
        return self.size

    @property
    def is_coarse(self) -> bool:
        return True

    @property
    def option(self) -> str:
        return f"max_{self.unit.lower()}"

    def fewest(self, encoder: Encoder) -> int:
        """The area of a core with no weight. A core that cannot exist is refused."""
        template = self.template
        if not (self.scores or template.classes):
            raise InputError("a regression's score is its answer; leave out --no-scores")
        empty = Network(
            inputs=template.inputs,
            input_bits=encoder.input_bits,
            classes=template.classes,
            arithmetic=template.arithmetic,
            features=(One(),),
            outputs=((Term(({},)),),) * template.outputs,
        )
        return self.area(empty, encoder)

    def form(self, encoder: Encoder) -> FrozenForm:
        raw = RawPort(encoder) if self.raw_inputs else None
        return FrozenForm(raw, self.scores, self.stages, saves_luts=not self.counts_cells)

    def area(self, network: Network, encoder: Encoder) -> int:
        """What synthesis will not exceed."""
        return (most_cells if self.counts_cells else most_luts)(network, self.form(encoder))

    def scale(self, recipe: Recipe) -> Scale:
        # Saturating a lone sum would cost more LUTs than it saves.
        lone = (recipe.orders or (recipe.order,)) == (1,)
        arithmetic = Arithmetic(
            weight_bits=self.template.weight_bits,
            feature_bits=recipe.input_bits or self.template.input_bits,
            unit_shift=0,
            unit_bits=DSP_BITS if lone else recipe.unit_bits,
            product_shift=0 if lone else recipe.unit_bits - 2,
            product_bits=DSP_BITS,
        )
        return Scale(arithmetic, recipe.reach / 2 ** (recipe.unit_bits - 1))

    def shifts(self, scale: Scale) -> list[Scale]:
        return [Scale(replace(scale.arithmetic, unit_shift=shift), scale.step) for shift in range(12)]

    def weight_price(self, recipe: Recipe) -> float:
        return (1 + (recipe.input_bits or 8)) / 2 * (1 + recipe.digits) / 2

    def product_price(self, recipe: Recipe) -> float:
        return recipe.unit_bits * (recipe.unit_bits + 2)

    def feature_prices(self, recipe: Recipe, network: FloatNetwork) -> np.ndarray:
        """A LUT for each bit and each digit. A bias often fills an adder's spare input."""
        prices = np.ones(network.feature_count)
        prices[1 : network.first_gate] = recipe.input_bits or 8
        prices[[1 + flag for flag in self.template.flags]], prices[0] = 1, 0.4
        return prices * (1 + recipe.digits) / 2

    def prices(self, recipe: Recipe, network: FloatNetwork) -> np.ndarray:
        """Each weight's own price, and its share of its gate's and of its term's multipliers."""
        prices, terms = self.feature_prices(recipe, network), network.unit_terms[network.units]
        # Gates share some of their comparators.
        comparator = 0.6 * math.ceil(((recipe.input_bits or 8) - 1) / 3)
        uses = np.bincount(network.features, minlength=network.feature_count)[network.first_gate :]
        prices[network.first_gate :] += (network.literals * comparator + (network.literals > 1)) / uses.clip(
            1
        )
        multipliers = self.product_price(recipe) * (network.orders - 1)
        return prices[network.features] + multipliers[terms] / np.bincount(terms)[terms]

    def value_prices(self) -> np.ndarray:
        return digit_counts(self.template.weight_range)

    def most_operands(self, size: float, inputs: int) -> tuple[float, int]:
        return super().most_operands(self.max_weights or limits.MAX_LINKS, inputs)

    def excess(self, network: Network, encoder: Encoder) -> float:
        others = super().excess(network, encoder)
        return max(self.area(network, encoder) - self.size, others or -math.inf)


def digit_counts(values: range) -> np.ndarray:
    """How many times each value of a weight puts its feature into a sum."""
    return np.array([len(signed_digits(value)) for value in values])
