"""The migration study: the same islands with more or less of it, and along each topology."""

from functools import partial
from typing import Any

import numpy as np
from matplotlib.figure import Figure
from scipy.stats import entropy

from ..trainer.data.dataset import Dataset
from . import synthetic
from .charts import panels
from .experiment import Experiment, class_shares, fit, majority_baseline
from .findings import Baseline, Comparison, Findings, Sample
from .thesis import GENERATIONS, Thesis, ThesisRun

_ISLANDS, _POPULATION, _ORDER, _PHI = 16, 10, 2, 0.05
_SWEEPS: dict[str, dict[str, dict[str, Any]]] = {
    "phi, on a ring": {f"{phi:g}": {"phi": phi} for phi in (0, 0.001, 0.003, 0.01, 0.03, 0.1, 0.3, 1)},
    f"topology, at phi = {_PHI}": {
        name: {"phi": _PHI, "topology": name} for name in ("ring", "torus", "hypercube", "random")
    },
}


def study(experiment: Experiment) -> Findings:
    data, default_runs, tables = synthetic.monk(2, experiment.seed).training, experiment.fewer(20), []
    error = majority_baseline(data, as_error=True)
    loss = Baseline(len(data) * float(entropy(class_shares(data))), "always answering the classes' shares")
    for sweep, points in _SWEEPS.items():
        common = {"islands": _ISLANDS, "population": _POPULATION}
        methods = {
            name: Thesis(data, _ORDER, **common, **options).distributed for name, options in points.items()
        }
        samples = [
            _sample(name, runs) for name, runs in experiment.repeat(f"Sweeping {sweep}", methods).items()
        ]
        tables.append(Comparison(f"Thesis method, by {sweep}", "training error, %", samples, error))
    for sweep, points in _SWEEPS.items():
        methods = {name: partial(_default, data, options) for name, options in points.items()}
        samples = [
            Sample(*entry) for entry in default_runs.repeat(f"Our default, by {sweep}", methods).items()
        ]
        tables.append(Comparison(f"Default, by {sweep}", "loss and weights' cost, nats", samples, loss))
    notes = [
        f"{_ISLANDS} islands train one term of order {_ORDER} on our own draw of MONK 2. With chance phi in "
        "each generation, every island sends its best member to its neighbours, where it replaces the "
        "worst. The task and the sizes are our choice.",
        f"The thesis method has {experiment.runs:,} runs of best/1, with NP = {_POPULATION} and up to "
        f"{GENERATIONS:,} generations. Generations is the mean of the solved runs. Our default has "
        f"{default_runs.runs:,} runs without its search, and is judged by what the evolution of its "
        "integer weights minimises.",
    ]
    return Findings(notes, tables, {"migration": lambda: _sweeps(tables)})


def _sample(name: str, runs: list[ThesisRun]) -> Sample:
    solved = [run.generations for run in runs if run.solved]
    extras = {"solved": len(solved)} | ({"generations": float(np.mean(solved))} if solved else {})
    return Sample(name, [100 * run.error for run in runs], extras)


def _default(data: Dataset, options: dict[str, Any], seed: int) -> float:
    # This skips the search, so one seed gives every point of a sweep the same start and the same loss.
    model = fit(data, seed, orders=_ORDER, decay=0.2, jitter=0, islands=_ISLANDS, migrate="chance", **options)
    return len(data) * min(curve[-1] for curve in model.history.curves)


def _sweeps(tables: list[Comparison]) -> Figure:
    figure, plots = panels(len(tables), 3, across=len(_SWEEPS))
    for axes, table in zip(plots, tables, strict=True):
        names, means = [sample.name for sample in table.samples], [sample.mean for sample in table.samples]
        errors = [(sample.deviation or 0) / len(sample.values) ** 0.5 for sample in table.samples]
        axes.errorbar(names, means, errors, fmt="o-" if names[0] == "0" else "o", capsize=3)
        axes.set(title=table.title, ylabel=table.measure)
    figure.supxlabel("means, with their standard errors", fontsize=9)
    return figure
