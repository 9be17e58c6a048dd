"""Table in, model out. The command line and the estimators both come here."""

from dataclasses import replace

import msgspec
import numpy as np

from ..model import Model, Network
from ..model.history import Attempt, History
from .area import train_within_luts
from .cluster.archipelago import Outcome
from .dataset import Dataset
from .examples import Examples
from .fits import retrained, starting_weights
from .gradient import score_scale
from .job import Job
from .opening import begin, given_settings
from .plan import make_plan
from .problem import Problem
from .recipe import Recipe, without_unused_features
from .refinement import refine
from .scoring import compiled_scores
from .search import Search, budget_for
from .settings import Settings
from .split import Split
from .validation import Validation

_MIN_NOISE = 1e-3
_MAX_CURVES, _MAX_CURVE_POINTS = 16, 40


def train(data: Dataset | None, job: Job, split: Split | None = None) -> Model:
    """Every rank calls this and gets the model. Only rank 0 needs `data`, and any `split` chosen for it."""
    settings = job.settings
    if settings.max_luts:
        return train_within_luts(data, job, split)
    problem, examples = begin(data, job, split)
    budget = budget_for(problem.rows)
    validation = Validation(job, problem.template, problem.searched, problem.folds, budget)
    search = Search(validation, budget)
    recipe = search.best_recipe()
    from_gradient = not (search.plain or settings.start == "random")
    calibration = validation.calibrate(recipe) if from_gradient else None
    plan = make_plan(job, problem, recipe)

    inputs, classes = plan.design.inputs, problem.template.classes
    sample = problem.fitted.keeping(inputs)
    if not classes:
        plan = replace(plan, noise=max(calibration or (2 * plan.loss) ** 0.5, _MIN_NOISE))
    examples = None if examples is None else examples.keeping(inputs)
    outcome, loss_unit = refine(
        job, plan, examples, sample, lambda island: starting_weights(job, plan, sample, island)
    )

    network, scale = outcome.network, score_scale(plan.design.shape, plan.gain)
    evolved = from_gradient and settings.method == "default" and outcome.generations and not job.cut_short
    # Where rounding matters, or the table is the whole truth, DE's integers are the better ones.
    if evolved and not (validation.rounding_matters or validation.exact):
        network = retrained(job, plan, network, sample)
    if classes and calibration is None:
        calibration = _sharpness(network, scale, sample)
    scale *= calibration or 1.0 if classes else problem.target.scale
    if settings.orders == "auto" and settings.method == "default":
        network, used = without_unused_features(network)
        inputs = inputs[used]
    history = _history(settings, problem, search, recipe, outcome, loss_unit)
    return Model(
        problem.encoder.keeping(inputs.tolist()),
        network,
        msgspec.structs.replace(problem.target, scale=scale),
        history,
    )


def _sharpness(network: Network, scale: float, examples: Examples) -> float:
    """The factor on the logits that suits the training rows, for methods whose loss has no scale."""
    sample = examples.sample(2000)[0]
    logits = compiled_scores(network, sample.inputs) * scale
    factors = 2.0 ** np.arange(-8, 5)
    return float(min(factors, key=lambda factor: sample.loss(logits * factor)))


def _history(
    settings: Settings, problem: Problem, search: Search, recipe: Recipe, outcome: Outcome, loss_unit: float
) -> History:
    curves = outcome.curves[:_MAX_CURVES]
    length = min(map(len, curves))
    points = np.unique(np.linspace(0, length - 1, _MAX_CURVE_POINTS).astype(int)).tolist()
    outputs = problem.template.outputs
    return History(
        settings=given_settings(settings),
        chosen={
            "orders": "ridge" if recipe.grown else ",".join(map(str, recipe.orders)),
            "links": recipe.links,
            "max_weights": recipe.weights(outputs),
            **({} if search.plain else {"decay": recipe.decay, "jitter": recipe.jitter}),
        },
        rows=problem.rows,
        evaluations=outcome.evaluations,
        generations=tuple(curves[0][point][0] for point in points),
        curves=tuple(
            tuple(float(f"{curve[point][1] / loss_unit:.4g}") for point in points) for curve in curves
        ),
        attempts=tuple(
            Attempt(
                recipe.orders,
                recipe.links,
                recipe.weights(outputs),
                float(f"{recipe.decay:.3g}"),
                round(1 - score.error, 4),
            )
            for recipe, score in search.scores.items()
        ),
    )
