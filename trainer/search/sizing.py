"""How large a model the table pays for: the centre's recipe at a ladder of sizes, and then in committee."""

import math
from typing import NamedTuple

import numpy as np
from msgspec.structs import replace

from ...model.arithmetic import DSP_BITS
from ...support import limits
from ..fit.recipe import Recipe
from .opening import opening, scores_of, soft_best
from .space import as_asked, paid_for
from .validation import Score, Validation

_FIRST_RUNGS, _FURTHER_RUNGS, _SMALLEST = 5, 2, 10
# Size limits a network whose risk rises by this factor at half of it.
_STEEP = 1.1
# A model that leaves this share of the errors of a constant answer has found nothing.
_FLAT = 0.6
# Above this error, one product of two units is tried for each score, on about so many inputs.
_POOR, _LONE_FANS = 0.1, (8, 16, 32)
# Fits differ by about this much risk, even where the rows leave no doubt.
_FITS_NOISE = 1e-3
_CRAMPED_REACH = 6
_MOST_SEATS, _FEW_GATES = 4, 0.25


class Sizing(NamedTuple):
    """The recipe to search around. It `is_cramped` if its size, more than its rows, limits its accuracy.

    The model is to be a committee of so many `seats`, each with a fit of that recipe.
    """

    centre: Recipe
    is_cramped: bool
    scores: list[Score]
    seats: int = 1


def size_range(validation: Validation, centre: Recipe) -> tuple[float, float]:
    """Below the first, cycles are too few to matter. Rows cannot pay for more than the second."""
    template, rows = validation.budget.template, validation.count
    units = template.outputs * sum(centre.orders)
    most = units * (1 + template.inputs + (centre.links or 0)) or paid_for(validation.budget)
    least = max(math.sqrt(rows * template.outputs) / 2, 6 * template.outputs, 3 * units, _SMALLEST)
    most = min(most if units else max(most, least), centre.size)
    return round(min(least, most)), round(most)


def sized(validation: Validation, centre: Recipe) -> Sizing:
    """The size is a mean over the rungs that are about as good as the best, so chance moves it little."""
    least, most = size_range(validation, centre)
    centre = opening(validation, centre, least, most)
    if is_linear := not centre.orders and centre.order == 1 and centre.gates < _FEW_GATES:
        least = min(least, 3 * validation.budget.template.outputs)
    if most < 2 * least:
        return _cramped(centre) if most == centre.size else Sizing(replace(centre, size=most), False, [])
    rungs = [
        replace(centre, size=round(size))
        for size in np.geomspace(least, most, round(math.log2(most / least)) + 1)
    ]
    folds, count = validation.folds_for(rungs[min(len(rungs) - 1, 3)], 4), _FIRST_RUNGS
    while True:
        scores = scores_of(validation, rungs[:count], folds)
        if len(scores) < len(rungs[:count]):
            return Sizing(rungs[min(len(rungs) - 1, 3)], False, list(scores.values()))
        level = min(scores.values(), key=lambda score: score.risk)
        risks = np.array([score.risk for score in scores.values()])
        merits = np.array([validation.merit(score.risk, rung.size, level) for rung, score in scores.items()])
        noise = validation.noise(level.risk, sum(level.rows)) + _FITS_NOISE * validation.task.classifies
        if count >= len(rungs) or merits[-1] > merits.min() + noise:
            break
        count += _FURTHER_RUNGS
    sizes = np.log2([rung.size for rung in scores])
    size = soft_best(sizes, merits / noise)
    size += min(_smooth_best(validation, sizes, risks, level) - size, 1) / 2
    # A limit that is nearly reached is better spent than saved.
    binds = most == centre.size and size > sizes[-1] - 0.75 and count >= len(rungs)
    is_steep = np.interp(size - 1, sizes, risks) > _STEEP * np.interp(size, sizes, risks) + noise / 2
    sizing = _cramped(centre) if binds else Sizing(replace(centre, size=round(2**size)), bool(is_steep), [])
    sizing = sizing._replace(scores=[*scores.values()])
    lone = _lone_product(validation, sizing, level, folds)
    return lone or (sizing if binds or is_linear else _with_seats(validation, sizing, level, folds))


def _cramped(centre: Recipe) -> Sizing:
    """Few weights must each do more, so their units reach further."""
    return Sizing(replace(centre, reach=_CRAMPED_REACH), True, [])


def _smooth_best(validation: Validation, sizes: np.ndarray, risks: np.ndarray, level: Score) -> float:
    """The best size if risk fell as one over the size, which all rungs help to fit. Sizes are logarithms."""
    slope = max(np.polyfit(2.0**-sizes, risks, 1, w=1 / (risks + level.risk + _FITS_NOISE))[0], 0)
    between = np.linspace(sizes[0], sizes[-1], 60).tolist()
    return min(between, key=lambda size: validation.merit(slope / 2**size, 2**size, level))


def _with_seats(validation: Validation, sizing: Sizing, level: Score, folds: range) -> Sizing:
    """Where a larger network only learns more of the noise, the mean of several still does better."""
    job, budget, centre = validation.job, validation.budget, sizing.centre
    most = min(_MOST_SEATS, 0.8 * budget.limit / centre.size, budget.most_terms / 4)
    # Only networks of one scale add up. Terms and thresholds that were asked for cannot be multiplied.
    if most < 1.5 or centre.orders or centre.links or not (budget.template.classes and budget.scale(centre)):
        return sizing
    tasks = {f"{centre} twice on fold {fold}": fold for fold in folds[: len(folds) // 2 + 1]}
    found = job.remembered(
        lambda fold: [validation.disagreement(centre, fold, job.stream("twice", fold))], tasks
    )
    if len(found) < len(tasks):
        return sizing
    chance = float(np.mean(list(found.values())))
    factor = min(
        np.geomspace(1, most, 25).tolist(),
        key=lambda factor: validation.merit(chance / factor, factor * centre.size, level),
    )
    seats = round(factor)
    centre = replace(centre, size=round(centre.size * factor / seats))
    # Networks of one line of descent would not disagree.
    return Sizing(centre, sizing.is_cramped and seats == 1, sizing.scores, seats)


def _lone_product(validation: Validation, sizing: Sizing, level: Score, folds: range) -> Sizing | None:
    """Narrow terms get no slope from a product of wide or of many factors. So if they fail, try one alone."""
    budget, centre, examples = validation.budget, sizing.centre, validation.rows.training_set.searched
    template = budget.template
    if centre.orders or not template.classes:
        return None
    plain = replace(centre, links=0, decay=centre.decay / 7, jitter=0, blur=0, rate=0.02, unit_bits=DSP_BITS)
    blind = 1 - np.bincount(examples.labels, examples.weights).max() / examples.weights.sum()
    is_flat = level.error > (0 if validation.rows.are_the_whole_truth else _FLAT * blind)
    each, scores = template.outputs * (template.inputs + 1), {}

    def scored(recipes: list[Recipe], folds: range) -> dict[Recipe, Score]:
        fitting = [as_asked(own, validation.job.settings) for own in recipes if own.size <= budget.limit]
        return scores_of(validation, fitting, folds)

    if is_flat and template.inputs <= 2 * limits.MAX_ORDER:
        orders = range(2, min(template.inputs, limits.MAX_ORDER) + 1)
        scores |= scored([replace(plain, orders=(k,), size=k * each) for k in orders], folds[:2])
    if level.error > _POOR:
        fans = sorted({min(template.inputs + 2, fan) for fan in _LONE_FANS})
        # The more columns there are, the harder the idle ones must be pressed out.
        decay = round(centre.decay * max(template.inputs / 20, 1), 2)
        pair = replace(plain, orders=(2,), decay=decay, pressure=2, jitter=0.1, blur=0.1)
        scores |= scored(
            [replace(pair, size=2 * template.outputs * fan, operands=fan) for fan in fans], folds
        )
    best = min(
        scores, key=lambda recipe: validation.merit(scores[recipe].risk, recipe.size, level), default=None
    )
    if best is None or scores[best].error >= max(0.7 * level.error, level.error - _POOR):
        return None
    return Sizing(best, False, [*sizing.scores, *scores.values()])
