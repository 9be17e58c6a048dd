"""The studies of test accuracy: the thesis method, serial and distributed, beside our default."""

from collections.abc import Callable
from functools import partial
from typing import Any, NamedTuple

import numpy as np
from matplotlib.figure import Figure

from ..model.history import History
from . import public, synthetic
from .charts import draw_curves, panels, spreads
from .experiment import Experiment, accuracy, fit, majority_baseline
from .findings import Comparison, Findings, Sample
from .synthetic import TrainTest
from .thesis import GENERATIONS, ISLANDS, STRATEGIES, smallest_order

_PENDIGITS_ORDER = 2
_SMALLEST = (
    "The thesis method's order is the lowest at which a pilot run gets all training rows right, or failing "
    "that, comes within a point of the best."
)


class ScoredRun(NamedTuple):
    """One trained network's accuracies in percent, with its size and history."""

    test: float
    training: float
    weights: int
    history: History


def scored(split: TrainTest, seed: int, **options: Any) -> ScoredRun:
    model = fit(split.training, seed, **options)
    return ScoredRun(
        accuracy(model, split.test),
        accuracy(model, split.training),
        model.network.nonzero_weights,
        model.history,
    )


def sample_of(name: str, runs: list[ScoredRun]) -> Sample:
    extras = {
        "training_accuracy": float(np.mean([run.training for run in runs])),
        "weights": round(np.mean([run.weights for run in runs])),
    }
    return Sample(name, [run.test for run in runs], extras)


def numfont(experiment: Experiment) -> Findings:
    upright, italic = synthetic.bitmaps()
    differences = (upright != italic).sum(axis=(1, 2))
    notes = [
        "The original Helvetica bitmaps are lost, so these are our own. The ten upright digits train. The "
        f"ten italics test, and differ from them in {differences.min()} to {differences.max()} bits (the "
        "original's, in 6 to 14).",
        _SMALLEST,
    ]
    findings = _compare(experiment, "numfont", {"NumFont": synthetic.numfont()}, notes)
    findings.plots["numfont-bitmaps"] = lambda: _bitmaps(upright, italic)
    return findings


def monk(experiment: Experiment) -> Findings:
    splits, note = public.monks(experiment)
    reference = "Published, on the original split: backpropagation with weight decay has 100, 100 and 97.2."
    return _compare(experiment, "monk", splits, [note, _SMALLEST, reference])


def sonar(experiment: Experiment) -> Findings:
    reference = "Published: Gorman and Sejnowski's perceptron has 73.1 with no hidden unit, and 90.4 with 12."
    return _compare(experiment, "sonar", {"Sonar": public.sonar(experiment)}, [_SMALLEST, reference])


def pendigits(experiment: Experiment) -> Findings:
    notes = ["Ten outputs, and the largest wins. Published: k-nearest neighbours have 97.8."]
    return _compare(
        experiment, "pendigits", {"PenDigits": public.pendigits(experiment)}, notes, _PENDIGITS_ORDER
    )


def _compare(
    experiment: Experiment,
    name: str,
    splits: dict[str, TrainTest],
    notes: list[str],
    order: int | None = None,
) -> Findings:
    default_runs, tables, curves = experiment.fewer(10), [], {}
    for title, split in splits.items():
        thesis_order = order or smallest_order(experiment, split.training)
        run = partial(scored, split)
        thesis: dict[str, Callable[[int], ScoredRun]] = {
            f"thesis {strategy}, {form}": partial(
                run, method="thesis", orders=thesis_order, strategy=strategy, islands=islands
            )
            for form, islands in (("serial", 1), (f"{ISLANDS} islands", ISLANDS))
            for strategy in STRATEGIES
        }
        found = default_runs.repeat(
            f"{title}: our default",
            {"default": run, f"default, order {thesis_order}": partial(run, orders=thesis_order)},
        )
        found |= experiment.repeat(f"{title}: the thesis method", thesis)
        samples = [sample_of(method, runs) for method, runs in found.items()]
        heading = f"{title} (the thesis method at order {thesis_order})"
        tables.append(Comparison(heading, "test accuracy, %", samples, majority_baseline(split.test)))
        curves[title] = {method: [run.history for run in found[method]] for method in thesis}
    protocol = (
        f"The thesis method has {experiment.runs:,} runs of up to {GENERATIONS:,} generations, with "
        "NP = 40 on each island and phi = 0.05 on a ring; those sizes are our choice. Our default has "
        f"{default_runs.runs:,}, and chooses its terms, gates and size within the training rows."
    )
    plots = {name: lambda: spreads(tables), f"{name}-curves": lambda: _curves(curves)}
    return Findings([protocol, *notes], tables, plots)


def _curves(curves: dict[str, dict[str, list[History]]]) -> Figure:
    figure, plots = panels(len(curves), 3.4)
    for axes, (title, histories) in zip(plots, curves.items(), strict=True):
        draw_curves(axes, histories, "wrong outputs per training row")
        axes.set_title(title)
    return figure


def _bitmaps(*fonts: np.ndarray) -> Figure:
    figure = Figure((8.4, 1.9))
    for row, digits, name in zip(figure.subplots(len(fonts), 10), fonts, ("training", "test"), strict=True):
        for axes, digit in zip(row, digits, strict=True):
            axes.imshow(digit, cmap="Greys", interpolation="none")
            axes.set(xticks=[], yticks=[])
            axes.spines[:].set_visible(True)
        row[0].set_ylabel(name)
    return figure
