"""A study's results: tables with their statistics, as text and as JSON."""

import itertools
from collections.abc import Callable, Sequence
from dataclasses import dataclass, field
from typing import Any, NamedTuple

import numpy as np
from matplotlib.figure import Figure
from scipy.stats import ttest_ind_from_stats

LEGEND = "t and p are Welch's two-sided test of a row against the first. St.D. divides by n - 1."


@dataclass(frozen=True)
class Sample:
    """One method's value in each run that has one. `extras` are further columns, by heading."""

    name: str
    values: Sequence[float]
    extras: dict[str, float] = field(default_factory=dict)

    @property
    def mean(self) -> float:
        return float(np.mean(self.values))

    @property
    def deviation(self) -> float | None:
        if len(self.values) < 2:
            return None
        return float(np.std(self.values, ddof=1)) if np.ptp(self.values) else 0.0

    def statistics(self) -> dict[str, Any]:
        some = len(self.values) > 0
        return {
            "n": len(self.values),
            "min": min(self.values) if some else None,
            "max": max(self.values) if some else None,
            "mean": self.mean if some else None,
            "std": self.deviation,
        }


def t_test(one: Sample, other: Sample) -> tuple[float | None, float | None]:
    """Welch's t and p. There are none without two runs of each, and some spread."""
    if one.deviation is None or other.deviation is None or not (one.deviation or other.deviation):
        return None, None
    moments = [figure for side in (one, other) for figure in (side.mean, side.deviation, len(side.values))]
    t, p = np.array(ttest_ind_from_stats(*moments, equal_var=False)).tolist()
    return t, p


class Baseline(NamedTuple):
    """The score that a trivial rule gets, in a table's measure."""

    value: float
    rule: str


@dataclass(frozen=True)
class Comparison:
    """A table that compares methods. `measure` says what their values are; a score has a `baseline`."""

    title: str
    measure: str
    samples: list[Sample]
    baseline: Baseline | None = None

    def result(self) -> dict[str, Any]:
        pairs = itertools.combinations(self.samples, 2)
        return {
            "title": self.title,
            "measure": self.measure,
            "baseline": self.baseline and self.baseline._asdict(),
            "rows": [{"name": row.name, **row.statistics(), **row.extras} for row in self.samples],
            "t_tests": [
                dict(zip(("a", "b", "t", "p"), (later.name, first.name, *t_test(later, first)), strict=True))
                for first, later in pairs
            ],
        }

    def text(self) -> str:
        extras = list(dict.fromkeys(heading for row in self.samples for heading in row.extras))
        headings = [heading.replace("_", " ").capitalize() for heading in extras]
        lines = [["", "n", "Min", "Max", "Mean", "St.D.", "t", "p", *headings]]
        for row in self.samples:
            t, p = (None, None) if row is self.samples[0] else t_test(row, self.samples[0])
            p_text = "-" if p is None else "<0.001" if p < 0.001 else f"{p:.3f}"
            numbers = [*row.statistics().values(), t]
            lines.append([row.name, *map(_cell, numbers), p_text, *map(_cell, map(row.extras.get, extras))])
        first, *widths = (max(map(len, column)) for column in zip(*lines, strict=True))
        rows = ("  ".join([name.ljust(first), *map(str.rjust, cells, widths)]) for name, *cells in lines)
        footer = [f"Baseline: {self.baseline.value:,.2f}, by {self.baseline.rule}"] if self.baseline else []
        return "\n".join([f"{self.title}: {self.measure}", *rows, *footer])


def _cell(value: float | None) -> str:
    return "-" if value is None else f"{value:,}" if isinstance(value, int) else f"{value:,.2f}"


@dataclass(frozen=True)
class Findings:
    """Everything that one study reports.

    `notes` state the protocol, and where it differs from the original. `plots` draw, by file name.
    """

    notes: list[str]
    tables: list[Comparison]
    plots: dict[str, Callable[[], Figure]]
