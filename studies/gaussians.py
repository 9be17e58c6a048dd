"""The course chapter's two overlapping Gaussians, on which the best possible rule is known."""

from collections.abc import Callable
from functools import partial
from typing import Any, NamedTuple

import numpy as np
from matplotlib.figure import Figure
from matplotlib.patches import Circle

from ..model.history import History
from ..support.plots import BLUE, GREEN, INK, ORANGE
from . import baselines, synthetic
from .charts import draw_curves, panels, spreads
from .experiment import Experiment, accuracy, fit, labels_of, majority_baseline, percent_right, predictions
from .findings import Comparison, Findings, Sample

_TRAINING_ROWS = 8_000, 500
_MAX_WEIGHTS = 12
_BAYES, _DEFAULT, _THESIS, _PERCEPTRON = (
    "Bayes rule",
    f"default, at most {_MAX_WEIGHTS} weights",
    "thesis, orders 2,2",
    "perceptron, 2 hidden units",
)
_MESH = np.meshgrid(np.linspace(-5, 7, 241), np.linspace(-5, 5, 201))
_GRID = np.column_stack([side.ravel() for side in _MESH])


class _BoundaryRun(NamedTuple):
    """One classifier's result. `regions` has its prediction at each point of the grid."""

    accuracy: float
    weights: int
    regions: np.ndarray
    history: History | None = None
    curve: tuple[float, ...] = ()


def study(experiment: Experiment) -> Findings:
    tables, found = [], {}
    baseline = majority_baseline(synthetic.two_gaussians(experiment.seed).test)
    for rows in _TRAINING_ROWS:
        methods: dict[str, Callable[[int], _BoundaryRun]] = {
            _BAYES: _bayes,
            _DEFAULT: partial(_ours, rows, max_weights=_MAX_WEIGHTS),
            _THESIS: partial(_ours, rows, method="thesis", orders=(2, 2), strategy="rand/1"),
            _PERCEPTRON: partial(_perceptron, rows),
        }
        title = f"Two Gaussians, {rows:,} training points"
        found[rows] = experiment.repeat(title, methods)
        bayes = np.array([run.accuracy for run in found[rows][_BAYES]])
        samples = [_sample(name, runs, bayes) for name, runs in found[rows].items()]
        tables.append(Comparison(title, "test accuracy, %", samples, baseline))
    notes = [
        f"N((0,0), I) against N((2,0), 4I), with equal priors. Each of the {experiment.runs:,} runs draws "
        f"its own training points and {synthetic.GAUSSIAN_TEST_ROWS:,} test points, which all methods "
        "share. Gap is the mean number of points behind the Bayes rule on those, and Weights is the most "
        "in any run.",
        "The points are our own draws, and the chapter trains on 500. Its perceptron has 79.7, and the "
        "Bayes rule 81.51. Ours is scikit-learn's, with the same eta = 0.1 and momentum 0.5, but with "
        f"cross-entropy, one output and {baselines.CHAPTER_UPDATES:,} batches of "
        f"{baselines.CHAPTER_BATCH} points.",
        "Our default chooses its own terms. The thesis method is given those that can draw a circle.",
    ]
    shown = found[_TRAINING_ROWS[0]]
    plots = {
        "two-gaussians": lambda: spreads(tables),
        "two-gaussians-boundary": lambda: _boundaries(shown, experiment.seeds()[0]),
        "two-gaussians-curves": lambda: _curves(shown),
    }
    return Findings(notes, tables, plots)


def _sample(name: str, runs: list[_BoundaryRun], bayes: np.ndarray) -> Sample:
    values = [run.accuracy for run in runs]
    gaps = bayes - values
    return Sample(
        name,
        values,
        {
            "gap": float(gaps.mean()),
            "worst_gap": float(gaps.max()),
            "weights": max(run.weights for run in runs),
        },
    )


def _bayes(seed: int) -> _BoundaryRun:
    test = synthetic.two_gaussians(seed).test
    return _BoundaryRun(
        percent_right(synthetic.bayes_rule(synthetic.as_numbers(test)), test), 0, synthetic.bayes_rule(_GRID)
    )


def _ours(rows: int, seed: int, **options: Any) -> _BoundaryRun:
    training, test = synthetic.two_gaussians(seed, rows)
    model = fit(training, seed, **options)
    regions = predictions(model, synthetic.table(_GRID, np.ones(len(_GRID)))) > 0
    return _BoundaryRun(accuracy(model, test), model.network.nonzero_weights, regions, model.history)


def _perceptron(rows: int, seed: int) -> _BoundaryRun:
    training, test = synthetic.two_gaussians(seed, rows)
    network = baselines.fit_float(baselines.chapter_perceptron, training, seed)
    return _BoundaryRun(
        network.accuracy(test), network.weights, network.predict(_GRID) > 0, curve=network.curve
    )


def _boundaries(found: dict[str, list[_BoundaryRun]], seed: int) -> Figure:
    figure, plots = panels(3, 3.9)
    test = synthetic.two_gaussians(seed).test.take(slice(1500))
    colours = np.array([BLUE, ORANGE])[labels_of(test).codes]
    x1, x2 = synthetic.as_numbers(test).T
    for axes, name in zip(plots, (_DEFAULT, _THESIS, _PERCEPTRON), strict=True):
        run = found[name][0]
        axes.scatter(x1, x2, 5, colours, alpha=0.5, linewidths=0, rasterized=True)
        axes.add_patch(
            Circle(
                synthetic.BAYES_CENTRE,
                synthetic.BAYES_RADIUS,
                fill=False,
                linestyle="--",
                color=GREEN,
                linewidth=2,
                label="Bayes circle",
            )
        )
        axes.contour(*_MESH, run.regions.reshape(_MESH[0].shape), [0.5], colors=INK, linewidths=1.3)
        axes.set(
            title=f"{name}: {run.accuracy:.2f}%",
            xlim=(-5, 7),
            ylim=(-5, 5),
            aspect="equal",
            xlabel="x1",
            ylabel="x2",
        )
    plots[0].legend(loc="upper left")
    return figure


def _curves(found: dict[str, list[_BoundaryRun]]) -> Figure:
    figure, plots = panels(3, 3.2)
    for axes, name, loss in zip(
        plots, (_DEFAULT, _THESIS), ("loss and weights' cost, per point", "training error"), strict=False
    ):
        draw_curves(axes, {name: [run.history for run in found[name] if run.history]}, loss)
        axes.set_title(name)
    curve = np.mean([run.curve for run in found[_PERCEPTRON]], axis=0)
    plots[-1].plot(np.arange(1, len(curve) + 1), curve)
    plots[-1].set(title=_PERCEPTRON, xlabel="epoch", ylabel="cross-entropy")
    return figure
