"""Table in, model out. The command line and the estimators both come here."""

from dataclasses import replace

import msgspec
import numpy as np

from ..model import DenseNetwork, Model
from ..model.history import Attempt, History
from ..model.program import Program
from .data.dataset import Dataset
from .data.prediction import compiled
from .data.room import Room
from .data.splits import Split
from .data.training_set import TrainingSet
from .evolution.archipelago import Outcome
from .evolution.refinement import refine
from .fit.gradient import score_scale
from .fit.hyperparameters import Hyperparameters
from .fit.lowering import on_all_inputs
from .fit.pilot import fit_pilot
from .fit.starts import retrained, starting_weights
from .fit.thinning import thinned
from .job import Job
from .search.accuracy import AccuracySearch, budget_for
from .search.encoding import best_encoding, finished
from .search.front import train_within_luts
from .search.validation import Validation
from .settings import Settings
from .setup import begin, given_settings

_MIN_NOISE = 1e-3
_MAX_CURVES, _MAX_CURVE_POINTS = 16, 40


def train(data: Dataset | None, job: Job, split: Split | None = None) -> Model:
    """Every rank calls this and gets the model. Only rank 0 needs `data`, and any `split` chosen for it."""
    settings = job.settings
    if settings.max_luts:
        return train_within_luts(data, job, split)
    training_set, examples, notes = best_encoding(job, data, *begin(data, job, split))
    budget = budget_for(training_set.rows)
    validation = Validation(
        job, training_set.template, training_set.searched, training_set.folds, budget, training_set.gain
    )
    search = AccuracySearch(validation, budget)
    recipe = search.best_recipe()
    from_gradient = not (settings.preset.textbook or settings.start == "random")
    calibration = validation.calibrate(recipe) if from_gradient else None
    pilot = fit_pilot(job, training_set, recipe)

    inputs, classifies = pilot.selection.inputs, training_set.target.task.classifies
    sample = training_set.fitted.select(inputs)
    if not classifies:
        pilot = replace(pilot, noise=max(calibration or (2 * pilot.loss) ** 0.5, _MIN_NOISE))
    examples = None if examples is None else examples.select(inputs)
    outcome, loss_unit = refine(
        job, pilot, examples, sample, lambda island: starting_weights(job, pilot, sample, island)
    )

    network, scale = outcome.network, score_scale(pilot.selection.shape, pilot.gain)
    evolved = from_gradient and outcome.generations and not job.cut_short
    # Where rounding matters, or the table is the whole truth, DE's integers are the better ones.
    if evolved and not (validation.rounding_matters or validation.exact):
        network = retrained(job, pilot, network, sample)

    def model_of(network: DenseNetwork) -> Model:
        sparse = on_all_inputs(network, inputs.tolist(), training_set.encoder)
        return Model(training_set.encoder, sparse, training_set.target)

    def compacted(model: Model) -> Model:
        return _compacted(model, inputs.tolist(), job)

    if room := job.room:
        network = thinned(
            job, pilot, network, sample, lambda thin: room.excess(compacted(model_of(thin)).network)
        )
    if classifies and calibration is None:
        # The thesis's losses have no scale, so the training rows must give one.
        own = sample.sample(2000)[0]
        calibration = own.sharpness(compiled(network.sparse())(own.inputs) * scale, 2.0 ** np.arange(-8, 5))
    scale *= calibration or 1.0 if classifies else training_set.target.scale
    model = replace(
        model_of(network),
        target=msgspec.structs.replace(training_set.target, scale=scale),
        history=_history(settings, training_set, search, recipe, outcome, loss_unit),
    )
    model = compacted(finished(job, data, training_set, model, notes))
    if (old := training_set.like) and room:
        own = Room(tuple(core for core in room.cores if core.capacity.inputs))
        # The fewest steps of any number of lanes, or the core of more lanes would grow with each retrain.
        capacity = own.steps, own.operands
        return replace(model, target=model.target if classifies else old.target, capacity=capacity)
    return model


def _compacted(model: Model, selected: list[int], job: Job) -> Model:
    """A shape that was asked for keeps its `selected` inputs. A searched one loses what does nothing."""
    settings = job.settings
    searched = settings.orders == "auto" and not settings.preset.textbook
    if searched:
        model = replace(model, network=model.network.without_idle_parts())
    if settings.like is not None:
        return model
    if not searched:
        encoder, inputs = model.encoder.select(selected)
        return replace(model, encoder=encoder, network=model.network.on_inputs(inputs))
    program = Program(model.network)
    # Unread columns that cost no cycles stay, so that a retrain that does read them fits the same core.
    if len(program.operands) <= program.steps and not (settings.max_weights or job.capacity):
        return model
    return model.without_unread_columns()


def _history(
    settings: Settings,
    training_set: TrainingSet,
    search: AccuracySearch,
    recipe: Hyperparameters,
    outcome: Outcome,
    loss_unit: float,
) -> History:
    curves = outcome.curves[:_MAX_CURVES]
    length = min(map(len, curves))
    points = np.unique(np.linspace(0, length - 1, _MAX_CURVE_POINTS).astype(int)).tolist()
    outputs = training_set.template.outputs
    return History(
        settings=given_settings(settings),
        chosen={
            "orders": "ridge" if recipe.grown else ",".join(map(str, recipe.orders)),
            "links": recipe.links,
            "max_weights": recipe.weights(outputs),
            **({} if settings.preset.textbook else {"decay": recipe.decay, "jitter": recipe.jitter}),
        },
        rows=training_set.rows,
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
