"""Six kinds of network on the same tables: what accuracy each gets from how many weights."""

from collections.abc import Callable
from functools import partial

import numpy as np
from matplotlib.figure import Figure

from ..model.history import History
from ..support.plots import log_axis
from ..trainer.data import splits as split
from ..trainer.data.dataset import Dataset
from ..trainer.tables import ReadOptions, read_training
from . import baselines as rivals
from . import synthetic as made
from .accuracy import Scored, sample_of, scored
from .charts import panels
from .experiment import Experiment, labels_of, percent_right
from .findings import Comparison, Findings
from .synthetic import TrainTest

_LINKS = 16
_GAUSSIAN_ROWS = 2_000
_OURS = {
    "Pi-Sigma, order 2": {"orders": 2},
    "Pi-Sigma, order 2, thesis method": {"orders": 2, "method": "thesis", "strategy": "rand/1"},
    "ridge": {"orders": "ridge"},
    "functional-link": {"orders": 1, "links": _LINKS},
}
_RIVALS = {
    "full second-order (float)": rivals.second_order,
    "product-unit (float)": rivals.product_units,
    "perceptron (float)": rivals.perceptron,
}

Splitter = Callable[[int], TrainTest]


def study(experiment: Experiment) -> Findings:
    splitters: dict[str, Splitter] = {
        "Two Gaussians": partial(made.two_gaussians, training_rows=_GAUSSIAN_ROWS),
        "MONK 2": partial(made.monk, 2),
        "Breast cancer": partial(_held_out, read_training("breast_cancer", ReadOptions()).data),
    }
    tables = []
    for title, splitter in splitters.items():
        methods = {name: partial(_ours, splitter, options) for name, options in _OURS.items()}
        methods |= {name: partial(_rival, splitter, fitter) for name, fitter in _RIVALS.items()}
        samples = [sample_of(name, runs) for name, runs in experiment.repeat(title, methods).items()]
        tables.append(Comparison(title, "test accuracy, %", samples))
    notes = [
        f"Each of the {experiment.runs:,} runs draws its own rows, which all networks share: {_GAUSSIAN_ROWS:,} "
        "training points of the two Gaussians, 169 of MONK 2's robots, and 70% of scikit-learn's breast "
        "cancer table. The source texts describe these networks; the tables and sizes are our choice.",
        "Pi-Sigma, ridge and functional-link networks have 6-bit weights, and run in hardware. The ridge "
        "network grows while validation improves, and the functional-link one is linear in the inputs and "
        f"up to {_LINKS} thresholds on them.",
        "The last three are software baselines with float weights and fixed settings: "
        f"{rivals.PRODUCT_UNITS} product units, and {rivals.HIDDEN_UNITS} hidden units in the perceptron.",
    ]
    return Findings(notes, tables, {"higher-order": lambda: _accuracy_against_weights(tables)})


def _held_out(data: Dataset, seed: int) -> TrainTest:
    return TrainTest(*map(data.take, split.Split().hold_out(data, 0.3, seed)))


def _ours(splitter: Splitter, options: dict[str, object], seed: int) -> Scored:
    return scored(splitter(seed), seed, **options)


def _rival(
    splitter: Splitter, fitter: Callable[[np.ndarray, np.ndarray, int], rivals.Rival], seed: int
) -> Scored:
    training, test = splitter(seed)
    rival = fitter(made.as_numbers(training), labels_of(training).codes, seed)
    on_test, on_training = (
        percent_right(rival.predict(made.as_numbers(data)), data) for data in (test, training)
    )
    return Scored(on_test, on_training, rival.weights, History())


def _accuracy_against_weights(tables: list[Comparison]) -> Figure:
    figure, plots = panels(len(tables), 4)
    for axes, table in zip(plots, tables, strict=True):
        for sample in table.samples:
            marker = "s" if sample.name in _RIVALS else "o"
            axes.errorbar(
                sample.extras["weights"],
                sample.mean,
                sample.deviation,
                fmt=marker,
                capsize=3,
                label=sample.name,
            )
        axes.set(title=table.title, xlabel="weights", ylabel=table.measure)
        log_axis(axes, "x")
    figure.legend(*plots[0].get_legend_handles_labels(), loc="outside lower center", ncols=4)
    return figure
