"""The report's section on the test rows: scores, the confusion matrix and residuals."""

from dataclasses import dataclass
from typing import NamedTuple

import numpy as np
from matplotlib.colors import PowerNorm
from matplotlib.figure import Figure
from matplotlib.ticker import PercentFormatter

from ...model import Coded, Model
from ...support.plots import BLUE, GREY, plot
from ...trainer.data.dataset import Dataset
from ...trainer.data.metrics import accuracy_with_interval, r_squared_with_interval, rms
from ...trainer.data.prediction import predict
from .baselines import baselines
from .text import short

_MAX_TABLE_CLASSES = 16
_MAX_LISTED = 10
_MAX_POINTS = 3000


class Result(NamedTuple):
    """One model's accuracy or R², with its 95% interval."""

    name: str
    value: float
    low: float
    high: float
    rms_error: float | None = None


@dataclass(frozen=True)
class Confusion:
    """A [true, predicted] confusion matrix. Classes that the model lacks come last, with no column."""

    names: tuple[str, ...]
    counts: np.ndarray

    @property
    def totals(self) -> np.ndarray:
        return self.counts.sum(axis=1)

    @property
    def hits(self) -> np.ndarray:
        return np.pad(self.counts.diagonal(), (0, len(self.counts) - self.counts.shape[1]))

    @property
    def shares(self) -> np.ndarray:
        return self.counts / self.totals.clip(min=1)[:, None]

    def weakest(self) -> list[int]:
        missed = np.flatnonzero(self.hits < self.totals)
        return missed[np.argsort(self.hits[missed] / self.totals[missed], kind="stable")][
            :_MAX_LISTED
        ].tolist()

    def commonest(self) -> list[tuple[int, int]]:
        pairs = np.argwhere(self.counts)
        pairs = pairs[pairs[:, 0] != pairs[:, 1]]
        return pairs[np.argsort(-self.counts[tuple(pairs.T)], kind="stable")][:_MAX_LISTED].tolist()


@dataclass(frozen=True)
class Quality:
    """The scores of the model, first in `results`, and of the baselines, fitted as `method` says."""

    rows: int
    results: list[Result]
    method: str
    confusion: Confusion | None
    figure: Figure | None


def assess(model: Model, training: Dataset | None, test: Dataset) -> Quality:
    labels, answers = test.labels, predict(model, test)
    assert labels is not None
    simple = baselines(training, test)
    method = simple.method if simple else "These rows are too few to fit a baseline to."
    if isinstance(labels, Coded):
        predicted = {"This model": Coded(answers, model.target.classes).positions_in(labels.levels)}
        if simple:
            predicted |= {
                "Linear baseline (logistic regression)": simple.linear,
                "Majority class": simple.constant,
            }
        results = [
            Result(name, *accuracy_with_interval(codes == labels.codes)) for name, codes in predicted.items()
        ]
        confusion = _confusion(model.target.classes, labels, answers)
        figure = _confusion_map(confusion) if len(confusion.names) > _MAX_TABLE_CLASSES else None
        return Quality(len(test), results, method, confusion, figure)
    predicted = {"This model": model.target.values(answers)}
    if simple:
        predicted |= {"Linear baseline (ridge regression)": simple.linear, "The mean": simple.constant}
    results = [
        Result(name, *r_squared_with_interval(labels, values), rms(labels - values))
        for name, values in predicted.items()
    ]
    return Quality(
        len(test), results, method, None, _residuals(model.target.name, labels, predicted["This model"])
    )


def plotted_rows(rows: int) -> np.ndarray:
    """As many rows as a scatter plot can show."""
    return np.random.default_rng(0).choice(rows, min(rows, _MAX_POINTS), replace=False)


def _confusion(classes: tuple[str, ...], labels: Coded, predicted: np.ndarray) -> Confusion:
    present = [labels.levels[code] for code in np.flatnonzero(np.bincount(labels.codes))]
    names = tuple(dict.fromkeys([*classes, *present]))
    cells = labels.positions_in(names).astype(np.int64) * len(classes) + predicted
    return Confusion(names, np.bincount(cells, minlength=len(names) * len(classes)).reshape(len(names), -1))


def _confusion_map(confusion: Confusion) -> Figure:
    figure, axes = plot(8.4, 6.6, grid=False)
    shares = np.ma.masked_equal(confusion.shares, 0)
    # Most mistakes are a small share of their class, and would not show on a linear scale.
    image = axes.imshow(shares, cmap="Blues", norm=PowerNorm(0.35, 0, 1), interpolation="none")
    for axis, count in zip((axes.yaxis, axes.xaxis), shares.shape, strict=True):
        shown = range(0, count, -(-count // 36))
        axis.set_ticks(shown, [short(confusion.names[index]) for index in shown], fontsize=8)
    axes.tick_params("x", labelrotation=90 if max(map(len, confusion.names)) > 2 else 0)
    axes.set(xlabel="predicted class", ylabel="true class")
    bar = figure.colorbar(image, shrink=0.6, ticks=[0, 0.01, 0.1, 0.5, 1], format=PercentFormatter(1, 0))
    bar.set_label("share of the true class's rows")
    return figure


def _residuals(name: str, truth: np.ndarray, predicted: np.ndarray) -> Figure:
    figure, rows, errors = Figure((8.4, 3.0)), plotted_rows(len(truth)), truth - predicted
    fit, spread, counts = figure.subplots(1, 3, width_ratios=[3, 3, 1])
    for axes, values, label in (
        (fit, truth, f"true {short(name)}"),
        (spread, errors, "residual (true less predicted)"),
    ):
        axes.scatter(predicted[rows], values[rows], 9, BLUE, alpha=0.55, linewidths=0, rasterized=True)
        axes.set(xlabel=f"predicted {short(name)}", ylabel=label)
        axes.locator_params(nbins=5)
    fit.axline((predicted[0], predicted[0]), slope=1, color=GREY, linewidth=1)
    spread.axhline(0, color=GREY, linewidth=1)
    counts.sharey(spread)
    reach = float(np.abs(errors[rows]).max()) or 1.0
    counts.hist(
        errors, 25, range=(-reach, reach), color=BLUE, orientation="horizontal", histtype="stepfilled"
    )
    counts.tick_params(labelleft=False)
    counts.set(xlabel="rows")
    return figure
