"""The space of the search: its centre, and the recipe that a member's genes stand for."""

import math
from collections.abc import Sequence
from typing import Any, NamedTuple

import numpy as np
from msgspec.structs import replace
from scipy.special import ndtri

from ...model.arithmetic import DSP_BITS
from ...support import limits
from ..data.placement import CRITERIA, MAX_CHOSEN_BITS
from ..data.training_set import SEARCH_ROWS
from ..fit.budget import Budget, AreaBudget
from ..fit.recipe import Recipe
from ..settings import Settings

# Genes run from -LIMIT to LIMIT - 1, and one spread is STEP of them.
LIMIT, STEP = 32, 10
_MAX_RIDGE_ORDER, _MOST_WEIGHTS = 8, 16_000
_PLACEMENTS = "spread", *CRITERIA


class Gene(NamedTuple):
    """A field of the recipe. One spread multiplies it by `spread`, or `adds` that to it."""

    name: str
    spread: float
    low: float = 0
    high: float = math.inf
    adds: bool = False
    whole: bool = False

    def value(self, centre: float, spreads: float) -> float:
        value = centre + self.spread * spreads if self.adds else centre * self.spread**spreads
        value = min(max(value, self.low), self.high)
        return round(value) if self.whole else float(f"{value:.3g}")


def usual_jitter(budget: Budget) -> float:
    """The fewer rows there are for each input, the more a fit needs smoothing."""
    template = budget.template
    return float(np.clip(0.8 * (template.inputs / budget.rows) ** 0.5, 0.04, 0.4)) / (
        1 if template.classes else 8
    )


def paid_for(budget: Budget) -> float:
    """The most weights that a table of this size can make use of."""
    template, rows = budget.template, min(budget.rows, SEARCH_ROWS)
    return min(max(rows * template.outputs**0.5, min(6 * template.inputs, 4 * rows)), _MOST_WEIGHTS)


def centre_of(settings: Settings, budget: Budget, is_the_whole_truth: bool = False) -> Recipe:
    """A plain recipe for a table of this size, with what the settings fix. It is as large as it may be."""
    template, classifies = budget.template, budget.template.task.classifies
    orders = settings.orders if isinstance(settings.orders, tuple) else ()
    links = settings.links if settings.links is not None or settings.orders == "auto" else 0
    recipe = Recipe(
        size=budget.limit,
        orders=orders,
        ridge=settings.orders == "ridge",
        order=4 if classifies and settings.orders == "auto" else 3,
        gates=0.75 if classifies else 0.2,
        links=links,
        depth=3 if links is None and budget.allows_gates else 1,
        decay=0.9 if classifies else 0.03,
        pressure=1,
        jitter=0 if is_the_whole_truth else usual_jitter(budget),
        gate_jitter=0.15 * (classifies and not is_the_whole_truth),
        rate=0.016,
        unit_bits=template.arithmetic.narrow_unit_bits
        if classifies and settings.orders == "auto"
        else DSP_BITS,
        reach=4,
    )
    if isinstance(budget, AreaBudget):
        bits = math.log2(max(budget.size / template.outputs, 1)) / 1.8 + 2 * (not classifies)
        recipe = replace(
            recipe,
            order=2,
            input_bits=settings.input_bits or min(max(round(bits), 2), 8),
            unit_bits=min(max(round(bits) + 1, 3), 10),
            reach=4 if classifies else 2,
            digits=1 if classifies else 2,
            placement="information" if classifies else "spread",
        )
        recipe = replace(recipe, size=min(recipe.size, paid_for(budget) * budget.weight_price(recipe)))
    # Thresholds bear more noise than sums do.
    return as_asked(replace(recipe, blur=1.5 * recipe.jitter), settings)


def as_asked(recipe: Recipe, settings: Settings) -> Recipe:
    """With any decay and noise that the settings fix."""
    if settings.decay is not None:
        recipe = replace(recipe, decay=settings.decay)
    if settings.jitter is not None:
        recipe = replace(recipe, jitter=settings.jitter, blur=settings.jitter)
    return _consistent(recipe)


class RecipeSpace:
    """The recipes around a `centre`. A gene says how many spreads one field is from the centre's."""

    def __init__(self, centre: Recipe, settings: Settings, budget: Budget) -> None:
        self.centre, self.counts_area = centre, isinstance(budget, AreaBudget)
        classifies, shapes = budget.template.task.classifies, not (centre.orders and not centre.ridge)
        gated = centre.links is None
        highest = _MAX_RIDGE_ORDER if centre.ridge else limits.MAX_ORDER
        genes = [
            # A budget that binds is spent whole.
            (Gene("size", 1.07, 1, budget.limit), centre.size < budget.limit),
            (Gene("order", 1.6, 1, highest, whole=True), shapes),
            (Gene("fan", 1.5, 2), not centre.orders),
            (Gene("gates", 0.35, 0, 1, adds=True), gated),
            (Gene("depth", 0.9, 1, 4, adds=True, whole=True), gated and budget.allows_gates),
            (Gene("gate_jitter", 0.1, adds=True), centre.links != 0 and centre.gate_jitter),
            (Gene("jitter", 2.2, 0, 1), settings.jitter is None and centre.jitter),
            (Gene("blur", 2.4, 0, 1), settings.jitter is None and centre.blur and centre.links != 0),
            (Gene("decay", 2.5 if classifies else 5), settings.decay is None),
            (Gene("pressure", 2.5), True),
            (Gene("rate", 1.3), True),
            (Gene("reach", 1.5), self.counts_area or centre.unit_bits < DSP_BITS),
            (Gene("unit_bits", 1.3, 2, DSP_BITS, whole=True), self.counts_area),
            (Gene("input_bits", 1.45, 1, 12, whole=True), self.counts_area and not settings.input_bits),
            (Gene("digits", 0.6, 1, 3, adds=True, whole=True), self.counts_area),
            (Gene("placement", 1), self.counts_area),
        ]
        self.genes = [gene for gene, is_free in genes if is_free]

    def recipe(self, genes: Sequence[int]) -> Recipe:
        fields: dict[str, Any] = {}
        for gene, steps in zip(self.genes, genes, strict=True):
            centre, spreads = getattr(self.centre, gene.name), steps / STEP
            if gene.name == "placement":
                fields[gene.name] = _PLACEMENTS[
                    (_PLACEMENTS.index(centre) + round(spreads)) % len(_PLACEMENTS)
                ]
            else:
                fields[gene.name] = gene.value(centre, spreads)
        return _consistent(replace(self.centre, **fields))

    def drawn(self, count: int, rng: np.random.Generator) -> np.ndarray:
        """[member, gene] draws, which spread evenly over a normal distribution in every gene."""
        strata = rng.permuted(np.tile(np.arange(count), (len(self.genes), 1)), axis=1).T
        spreads = ndtri((strata + rng.random(strata.shape)) / count)
        return np.rint(spreads * STEP).clip(-LIMIT, LIMIT - 1).astype(np.int8)


def _consistent(recipe: Recipe) -> Recipe:
    if recipe.links == 0:
        recipe = replace(recipe, blur=recipe.jitter)
    if recipe.ridge:
        recipe = replace(recipe, orders=tuple(range(1, recipe.order + 1)))
    return replace(recipe, placement="spread") if (recipe.input_bits or 0) > MAX_CHOSEN_BITS else recipe
