"""The space of the search for area: where it starts, and the steps from one recipe to the next."""

from collections.abc import Iterator, Sequence
from typing import Any

from msgspec.structs import replace

from ...model import Shape
from ...support import limits
from ..data.placement import CRITERIA, MAX_CHOSEN_BITS
from ..fit.area_hyperparameters import AreaHyperparameters
from ..settings import Settings

_LADDERS: dict[str, Sequence[float]] = {
    "input_bits": (1, 2, 3, 4, 5, 6, 8, 10, 12),
    "jitter": (0, 0.1, 0.25, 0.4, 0.6, 0.8),
    "links": (0, 16, 32, 64, 128),
    "unit_bits": (2, 3, 4, 5, 6, 7, 8, 10, 12),
    "step": tuple(2.0**power for power in range(-12, 3)),
    "pressure": (0.2, 0.7, 2, 6),
    "digits": (1, 2, 3),
}
_FINE_POINTS = {"step", "pressure", "digits"}
_FEW_ROWS, _VERY_FEW_ROWS = 3000, 1000


def first_recipes(settings: Settings, template: Shape, rows: int, luts: int) -> list[AreaHyperparameters]:
    """Unlike starting points, from the leanest to the richest that the budget could pay for."""
    # A richer network needs more noise on a small table.
    jitter, more = (0.4, 0.6) if rows < _FEW_ROWS else (0.1, 0.1)
    if template.task.classifies:
        recipes = [
            AreaHyperparameters((1,), 1, 0, 3, 1, jitter, "separation"),
            AreaHyperparameters((1,), 2, 0, 3, 1, jitter, "separation"),
            AreaHyperparameters((1,), 4, 32, 4, 0.5, jitter),
            AreaHyperparameters((2,), 4, 32, 3, 1, jitter),
            AreaHyperparameters((1, 2), 4, 32, 4, 1, more),
            AreaHyperparameters((1, 2), 3, 0, 5, 0.5, more, "spread"),
            AreaHyperparameters((1, 2, 2), 4, 32, 4, 0.5, more, pressure=0.7),
            AreaHyperparameters((1, 2, 2, 3), 5, 64, 5, 0.5, more, "spread", pressure=0.7),
        ]
        if rows < _VERY_FEW_ROWS:
            # Noise blurs a sharp boundary, and so short a search would not step all the way to none.
            recipes.append(AreaHyperparameters((1,), 5, 16, 4, 1, 0))
    else:
        recipes = [
            AreaHyperparameters((1,), 2, 0, 4, 2**-3, jitter, "spread"),
            AreaHyperparameters((1,), 4, 32, 5, 2**-4, 0, "spread"),
            AreaHyperparameters((1,), 8, 0, 8, 2**-7, 0, "spread", digits=2),
            AreaHyperparameters((1, 2), 4, 16, 5, 2**-3, 0.1, "spread"),
            AreaHyperparameters((1, 2, 2), 6, 16, 7, 2**-5, 0, "spread", digits=2),
            AreaHyperparameters((1, 2, 3), 8, 0, 10, 2**-7, 0, "spread", digits=2),
        ]
    affordable = [recipe for recipe in recipes if _multiplier_luts(recipe) < 0.6 * luts / template.outputs]
    return list(dict.fromkeys(_obeying(recipe, settings) for recipe in affordable))


def changes(recipe: AreaHyperparameters, settings: Settings) -> Iterator[dict[str, Any]]:
    """Each single step from `recipe` that the user's options allow, those that most often pay first."""
    steps: list[dict[str, Any]] = []
    for name, ladder in _LADDERS.items():
        value = getattr(recipe, name)
        below, above = [rung for rung in ladder if rung < value], [rung for rung in ladder if rung > value]
        steps += [{name: rung} for rung in below[-1:] + above[:1]]
    orders = [{"orders": orders} for orders in _other_orders(recipe.orders, settings)]
    placements = [{"placement": placement} for placement in ("spread", *CRITERIA)]
    for step in sorted(steps + placements + orders, key=lambda step: not _FINE_POINTS.isdisjoint(step)):
        idle = "unit_bits" in step and recipe.orders == (1,)
        if not idle and changed(recipe, step, settings) != recipe:
            yield step


def changed(recipe: AreaHyperparameters, step: dict[str, Any], settings: Settings) -> AreaHyperparameters:
    return _obeying(replace(recipe, **step), settings)


def _obeying(recipe: AreaHyperparameters, settings: Settings) -> AreaHyperparameters:
    if isinstance(settings.orders, tuple):
        recipe = replace(recipe, orders=settings.orders, links=0)
    elif settings.orders == "ridge":
        recipe = replace(recipe, orders=tuple(range(1, max(recipe.orders) + 1)), links=0)
    given = {name: getattr(settings, name) for name in ("input_bits", "links", "jitter")}
    recipe = replace(recipe, **{name: value for name, value in given.items() if value is not None})
    return replace(recipe, placement="spread") if recipe.input_bits > MAX_CHOSEN_BITS else recipe


def _other_orders(orders: tuple[int, ...], settings: Settings) -> list[tuple[int, ...]]:
    *rest, top = orders
    others = [(*orders, top + 1), tuple(rest)]
    if settings.orders == "auto":
        others = [(1, *orders), (*orders, 2), (*rest, top + 1), (*rest, top - 1), orders[1:]]
    return [
        tuple(sorted(other))
        for other in others
        if other and min(other) > 0 and max(other) <= limits.MAX_ORDER and len(other) <= limits.MAX_TERMS
    ]


def _multiplier_luts(recipe: AreaHyperparameters) -> int:
    return sum((order - 1) * recipe.unit_bits * (recipe.unit_bits + 2) for order in recipe.orders)
