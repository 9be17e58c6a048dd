"""The best model for one budget of LUTs, or for each of a ladder of budgets."""

import logging
import math
from dataclasses import dataclass

import numpy as np
from msgspec import msgpack
from msgspec.structs import replace

from ...model import DenseNetwork, InputError, Model, Shape
from ...model.area import FEWEST_LUTS, frozen_estimate
from ...model.history import Attempt, History
from ..data.dataset import Dataset
from ..data.splits import Split
from ..evolution.island import VISIT
from ..evolution.lut_price import Evolved
from ..fit.area_hyperparameters import AreaHyperparameters
from ..fit.lowering import on_all_inputs
from ..job import Job
from ..setup import given_settings
from .area import AreaSearch, Fit
from .area_rows import EncodedRows
from .area_space import first_recipes

_SEARCH_WORK, _FINAL_WORK = 36.0, 14.0
# Below so many rows validation tells few recipes apart, and the work shrinks in proportion.
_ENOUGH_ROWS, _LEAST_EFFORT = 1200, 0.1
# On fewer rows than this, noisy levels can suit every split by luck, and then miss a sharp boundary.
_TINY_ROWS = 120
_FINALISTS, _FINAL_SWEEPS, _MAX_STARTS = 3, 20, 12
# The front's budgets fall by this factor, from and to so many LUTs for each output. They share the work.
_LADDER, _MOST_EACH, _FEWEST_EACH, _MAX_POINTS, _FRONT_EFFORT = 1.6, 320, 8, 9, 0.4
_PATIENCE = 3

# A `Fit` as a checkpoint holds it.
_StoredFit = tuple[
    AreaHyperparameters, Shape, list[list[list[int]]], list[int], tuple[int, float, int, tuple[float, ...]]
]


@dataclass(frozen=True)
class FrontPoint:
    """A model on the front of accuracy against area.

    `luts` is the estimate for the frozen core. `score` is the validation accuracy, or R².
    """

    model: Model
    luts: int
    score: float


def train_within_luts(data: Dataset | None, job: Job, split: Split | None = None) -> Model:
    """As `train`, for a frozen core that synthesises to at most `max_luts`."""
    max_luts = job.settings.max_luts or 0
    model = _train(EncodedRows(data, job, split), max_luts, [], 1)[0].model
    _save_finished(job)
    if not model.network.weights[..., 1:].any() or frozen_estimate(model.network).luts < FEWEST_LUTS:
        logging.getLogger("pisigma").warning(
            f"Within {max_luts:,} LUTs the best model gives a constant answer, or nearly. "
            "Try a larger --max-luts."
        )
    return model


def pareto_front(data: Dataset | None, job: Job, split: Split | None = None) -> list[FrontPoint]:
    """Models from the smallest to the largest, each better in validation than all the smaller ones."""
    job.settings.refuse_ignored(area=True)
    rows, max_luts = EncodedRows(data, job, split), job.settings.max_luts
    outputs = rows.training_set.template.outputs
    budgets = [
        round((max_luts or _MOST_EACH * max(outputs, 3)) / _LADDER**rung) for rung in range(_MAX_POINTS)
    ]
    budgets = budgets[:1] + [budget for budget in budgets[1:] if budget >= _FEWEST_EACH * outputs]
    points, recipes = [], []
    for budget in reversed(budgets):
        point, recipe = _train(rows, budget, recipes[-1:], _FRONT_EFFORT)
        points.append(point)
        recipes.append(recipe)
        # The table has given what it has once the last budgets have brought nothing.
        scores = [point.score for point in points]
        if job.cut_short or scores.index(max(scores)) < len(scores) - _PATIENCE:
            break
    _save_finished(job)
    front: list[FrontPoint] = []
    for point in sorted(points, key=lambda point: (point.luts, -point.score)):
        if not front or point.score > front[-1].score:
            front.append(point)
    return front


def _save_finished(job: Job) -> None:
    """A run that was cut short has saved its checkpoint already."""
    if not job.cut_short:
        job.checkpoint.save()


def _train(
    rows: EncodedRows, max_luts: int, known: list[AreaHyperparameters], effort: float
) -> tuple[FrontPoint, AreaHyperparameters]:
    settings, template = rows.job.settings, rows.training_set.template
    if max_luts < FEWEST_LUTS:
        raise InputError(f"max_luts must be at least {FEWEST_LUTS}: the streams' handshake alone needs some")
    search = AreaSearch(rows, max_luts)
    starts = known + first_recipes(settings, template, len(rows.examples), search.luts)
    effort *= min(max(len(rows.examples) / _ENOUGH_ROWS, _LEAST_EFFORT), 1)
    ranked = search.ranked_recipes(starts, _SEARCH_WORK * effort)
    # Validation hardly tells the first few apart. With the same noise, their training losses can.
    finalists = [recipe for recipe in ranked[:_FINALISTS] if recipe.jitter == ranked[0].jitter]
    fits = _final_fits(search, finalists, _FINAL_WORK * effort)
    if len(rows.examples) < _TINY_ROWS:
        fits = _unblurred(search, ranked, fits, _FINAL_WORK * effort)
    fit = _best(fits)
    recipe, score = fit.recipe, search.scores.get(fit.recipe)

    target, length = rows.training_set.target, min(len(fit.evolved.curve) for fit in fits)
    scale = recipe.step * target.scale * math.exp(score.log_sharpness if score else 0)
    history = History(
        settings=given_settings(settings) | {"max_luts": max_luts},
        rows=rows.training_set.rows,
        evaluations=sum(fit.evolved.evaluations for fit in fits),
        generations=tuple(range(VISIT, VISIT * length + 1, VISIT)),
        curves=tuple(tuple(float(f"{loss:.4g}") for loss in fit.evolved.curve[:length]) for fit in fits),
        attempts=tuple(
            Attempt(tried.orders, tried.links, round(found.weights), 0, round(1 - found.error, 4))
            for tried, found in search.scores.items()
        ),
    )
    encoder = rows.encoded(recipe, None).encoder
    network = on_all_inputs(fit.evolved.network, fit.inputs.tolist(), encoder).without_idle_parts()
    model = Model(encoder, network, replace(target, scale=scale), history).without_unread_columns()
    return FrontPoint(model, frozen_estimate(model.network).luts, 1 - score.error if score else 0), recipe


def _best(fits: list[Fit]) -> Fit:
    return min(fits, key=lambda fit: fit.evolved.loss)


def _unblurred(
    search: AreaSearch, ranked: list[AreaHyperparameters], fits: list[Fit], work: float
) -> list[Fit]:
    """`fits`, unless they do worse on their own rows than a recipe without noise did on unseen ones."""
    sharp = next((recipe for recipe in ranked if not recipe.jitter), None)
    error = search.training_error(_best(fits))
    if sharp is None or sharp == ranked[0] or error <= search.scores[sharp].error:
        return fits
    others = _final_fits(search, [sharp], work)
    return others if search.training_error(_best(others)) < error else fits


def _final_fits(search: AreaSearch, recipes: list[AreaHyperparameters], work: float) -> list[Fit]:
    """Islands that never meet: each prunes to other weights, so their members would not mix."""
    job, settings = search.job, search.job.settings
    sweeps = _FINAL_SWEEPS if settings.generations is None else -(-settings.generations // VISIT)
    count = settings.islands or int(np.clip(work / search.work(recipes[0], None, sweeps), 2, _MAX_STARTS))

    def fit(island: int) -> bytes:
        found = search.fit(recipes[island % len(recipes)], None, sweeps, job.stream("area island", island))
        evolved, network = found.evolved, found.evolved.network
        record = evolved.luts, evolved.loss, evolved.evaluations, evolved.curve
        return msgpack.encode(
            (found.recipe, network.shape, network.weights.tolist(), found.inputs.tolist(), record)
        )

    def restored(stored: bytes) -> Fit:
        recipe, shape, weights, inputs, record = msgpack.decode(stored, type=_StoredFit)
        return Fit(recipe, Evolved(DenseNetwork(shape, np.array(weights)), *record), np.array(inputs))

    # A name says all that a result depends on, so a checkpoint serves runs with and without --pareto.
    islands = {
        f"{search.luts} LUTs {recipes[number % len(recipes)]} island {number}": number
        for number in range(count)
    }
    found = job.remembered(fit, islands, essential=True, stage="Evolving within the LUTs")
    return [restored(stored) for stored in found.values()]
