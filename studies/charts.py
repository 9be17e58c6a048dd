"""The plots that several studies share."""

from collections.abc import Mapping, Sequence

import numpy as np
from matplotlib.axes import Axes
from matplotlib.figure import Figure

from ..model.history import History
from ..support.plots import BLUE, INK
from .findings import Comparison


def panels(count: int, height: float, across: int = 3) -> tuple[Figure, list[Axes]]:
    """A figure of so many plots, each of this height."""
    columns = min(count, across)
    rows = -(-count // columns)
    figure = Figure((max(4.2 * columns, 7), height * rows))
    plots = [figure.add_subplot(rows, columns, place + 1) for place in range(count)]
    for axes in plots:
        axes.grid()
    return figure, plots


def spreads(tables: Sequence[Comparison]) -> Figure:
    """A dot for each run, under each method's mean and standard deviation."""
    figure, plots = panels(len(tables), 1.0 + 0.36 * max(len(table.samples) for table in tables), across=2)
    rng = np.random.default_rng(0)
    for axes, table in zip(plots, tables, strict=True):
        for row, sample in enumerate(table.samples):
            if count := len(sample.values):
                heights = row + rng.uniform(-0.25, 0.25, count)
                axes.scatter(sample.values, heights, 12, BLUE, alpha=0.4, linewidths=0)
                axes.errorbar(sample.mean, row, xerr=sample.deviation, color=INK, marker="|", markersize=14)
        axes.set_yticks(range(len(table.samples)), [sample.name for sample in table.samples])
        axes.set(title=table.title, xlabel=table.measure, ylim=(len(table.samples) - 0.5, -0.5))
    return figure


def draw_curves(axes: Axes, histories: Mapping[str, Sequence[History]], loss: str) -> None:
    """The mean over the runs of the best island's loss. A run that has stopped keeps its last one."""
    for name, runs in histories.items():
        generations = sorted({generation for run in runs for generation in run.generations})
        best = [np.interp(generations, run.generations, np.min(run.curves, axis=0)) for run in runs]
        axes.plot(generations, np.mean(best, axis=0), label=name)
    axes.set(xlabel="generation", ylabel=loss)
    if len(histories) > 1:
        axes.legend()
