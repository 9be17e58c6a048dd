"""The higher-order study: the accuracy and weights of six kinds of network on the same tables."""

from collections.abc import Callable
from functools import partial

from matplotlib.figure import Figure

from ..model.history import History
from ..support.plots import log_axis
from ..trainer.data.dataset import Dataset
from ..trainer.data.splits import Split
from ..trainer.tables import ReadOptions, read_training
from . import baselines, synthetic
from .accuracy import ScoredRun, sample_of, scored
from .charts import panels
from .experiment import Experiment, majority_baseline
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
_FLOAT_NETWORKS = {
    "full second-order (float)": baselines.second_order,
    "product-unit (float)": baselines.product_units,
    "perceptron (float)": baselines.perceptron,
}

Splitter = Callable[[int], TrainTest]


def study(experiment: Experiment) -> Findings:
    splitters: dict[str, Splitter] = {
        "Two Gaussians": partial(synthetic.two_gaussians, training_rows=_GAUSSIAN_ROWS),
        "MONK 2": partial(synthetic.monk, 2),
        "Breast cancer": partial(_held_out, read_training("breast_cancer", ReadOptions()).data),
    }
    tables = []
    for title, splitter in splitters.items():
        methods = {name: partial(_ours, splitter, options) for name, options in _OURS.items()}
        methods |= {
            name: partial(_float_network, splitter, fitter) for name, fitter in _FLOAT_NETWORKS.items()
        }
        samples = [sample_of(name, runs) for name, runs in experiment.repeat(title, methods).items()]
        baseline = majority_baseline(splitter(experiment.seeds()[0]).test)
        tables.append(Comparison(title, "test accuracy, %", samples, baseline))
    notes = [
        f"Each of the {experiment.runs:,} runs draws its own rows, which all networks share: "
        f"{_GAUSSIAN_ROWS:,} training points of the two Gaussians, 169 of MONK 2's robots, and 70% of "
        "scikit-learn's breast cancer table. The source texts describe these networks; the tables and "
        "sizes are our choice.",
        "Pi-Sigma, ridge and functional-link networks have 6-bit weights, and run in hardware. Their zeros "
        "are not counted. Validation chooses how far the ridge network grows, and the functional-link one is "
        f"linear in the inputs and up to {_LINKS} thresholds on them.",
        "The last three are software baselines with float weights and fixed settings: "
        f"{baselines.PRODUCT_UNITS} product units, and {baselines.HIDDEN_UNITS} hidden units in the "
        "perceptron.",
    ]
    return Findings(notes, tables, {"higher-order": lambda: _accuracy_against_weights(tables)})


def _held_out(data: Dataset, seed: int) -> TrainTest:
    return TrainTest(*map(data.take, Split().hold_out(data, 0.3, seed)))


def _ours(splitter: Splitter, options: dict[str, object], seed: int) -> ScoredRun:
    return scored(splitter(seed), seed, **options)


def _float_network(splitter: Splitter, fitter: baselines.Fitter, seed: int) -> ScoredRun:
    training, test = splitter(seed)
    network = baselines.fit_float(fitter, training, seed)
    return ScoredRun(network.accuracy(test), network.accuracy(training), network.weights, History())


def _accuracy_against_weights(tables: list[Comparison]) -> Figure:
    figure, plots = panels(len(tables), 4)
    for axes, table in zip(plots, tables, strict=True):
        for sample in table.samples:
            marker = "s" if sample.name in _FLOAT_NETWORKS else "o"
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
