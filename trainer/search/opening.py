"""Where the search starts: a coarse scan of the few choices that differ most from table to table."""

import math
from collections.abc import Sequence

import numpy as np
from msgspec import msgpack
from msgspec.structs import replace

from ..fit.recipe import Recipe
from .validation import Score, Validation

# Factors on the usual noise. Sharp rules want next to none, and small images a great deal.
_NOISES = 1 / 30, 1 / 4, 1, 3
_WIDEST_FAN, _MIDDLING = 30, 100
# In units of the scores' noise, what a factor of e on the noise must win by, and what smoothness must.
_NOISE_DOUBT, _SMOOTH_DOUBT = 1.0, 0.5


def opening(validation: Validation, centre: Recipe, least: float, most: float) -> Recipe:
    """The centre, moved to the noise and the form that do best. A network's size is from `least` to `most`.

    The usual network has gates, and narrow products of several orders. A smooth one has no gates, and wide
    products of two units. A plain one is small, and has no products.
    """
    fan = max(min(validation.budget.template.inputs + 1, _WIDEST_FAN), centre.fan)

    def moved(power: float, smooth: float, plain: float) -> Recipe:
        return replace(
            centre,
            jitter=float(f"{min(math.exp(power) * centre.jitter, 1):.3g}"),
            blur=float(f"{min(math.exp(power) * centre.blur, 1):.3g}"),
            gates=round(centre.gates * (1 - smooth), 2),
            order=1 if plain else round(centre.order + (2 - centre.order) * smooth),
            fan=round(centre.fan * (fan / centre.fan) ** smooth, 1),
        )

    is_free = validation.job.settings.jitter is None and centre.jitter
    powers = np.log(_NOISES).tolist() if is_free else [0.0]
    places = [(power, 0, 0) for power in powers]
    if not centre.orders:
        places += [(power, 1, 0) for power in powers[-3:]]
    # On a large table, a tie with a plain network would make the size jump from seed to seed.
    if not centre.orders and (least < _MIDDLING / 2 or most < 2 * least):
        places += [(powers[0], 0, 1), (0.0, 0, 1), (0.0, 1, 1)]
    size = min(max(4 * least, _MIDDLING), most)
    recipes = [replace(moved(*place), size=least if place[2] else size) for place in places]
    scores = scores_of(validation, recipes, validation.folds_for(recipes[0], 2)) if len(places) > 1 else {}
    if not all(recipe in scores for recipe in recipes):
        return centre
    level = min(scores.values(), key=lambda score: score.risk)
    risks = np.array([scores[own].risk for own in recipes]) / validation.noise(level.risk, sum(level.rows))
    losses = (risks + np.abs(places) @ (_NOISE_DOUBT, _SMOOTH_DOUBT, 0)) / 1.5
    powers, smooths, plains = np.transpose(places)
    plain = plains[losses.argmin()]
    alike = plains == plain
    return moved(soft_best(powers[alike], losses[alike]), soft_best(smooths[alike], losses[alike]), plain)


def soft_best(places: np.ndarray, losses: np.ndarray) -> float:
    """A mean of the places whose losses, in units of their noise, are about as low as the least."""
    return float(np.average(places, weights=np.exp(losses.min() - losses)))


def scores_of(validation: Validation, recipes: Sequence[Recipe], folds: range) -> dict[Recipe, Score]:
    """After a stop, some recipes may be missing."""
    job = validation.job

    def score(task: tuple[Recipe, int]) -> bytes:
        recipe, fold = task
        return msgpack.encode(validation.score(recipe, [fold], job.stream("ladder", fold)))

    names = {recipe: [f"{recipe} fold {fold}" for fold in folds] for recipe in recipes}
    tasks = {
        name: (recipe, fold) for recipe in names for name, fold in zip(names[recipe], folds, strict=True)
    }
    found = job.remembered(
        score, tasks, [recipe.size for recipe, _ in tasks.values()], stage="Choosing a size"
    )
    scores = {}
    for recipe, wanted in names.items():
        if all(name in found for name in wanted):
            parts = [msgpack.decode(found[name], type=Score) for name in wanted]
            lists = {name: [getattr(part, name)[0] for part in parts] for name in ("risks", "errors", "rows")}
            whole = replace(parts[0], **lists, sharpness=float(np.median([part.sharpness for part in parts])))
            scores[recipe] = replace(whole, attempt=replace(whole.attempt, score=round(1 - whole.error, 4)))
    return scores
