"""A model's score as commands show it, and notes on the values that it could not represent."""

from dataclasses import dataclass
from typing import Any

import numpy as np

from ..model import Coded, Model
from ..support.wording import counted, listed
from ..trainer.data.dataset import Dataset
from ..trainer.data.metrics import accuracy_with_interval, deviation, r_squared, rms
from ..trainer.data.prediction import predict, read_encoder


@dataclass(frozen=True)
class Scorecard:
    """A score with its trivial baseline and its weakest point, as `console.show` takes them.

    `recall` has a line for each class, to follow the `summary`. `brief` is the summary in one line.
    """

    result: dict[str, Any]
    summary: list[tuple[str, str]]
    recall: list[tuple[str, str]]
    brief: str


def score(model: Model, data: Dataset, answers: np.ndarray | None = None) -> Scorecard:
    """`answers` are as `predict` gives them, and by default come from it."""
    assert data.labels is not None
    answers = predict(model, data) if answers is None else answers
    if isinstance(data.labels, Coded):
        return _classification(model, data.labels, answers)
    predicted = model.target.values(answers)
    r2, rmse = r_squared(data.labels, predicted), rms(data.labels - predicted)
    spread, largest = deviation(data.labels), float(np.abs(data.labels - predicted).max())
    result = {"r2": r2, "rmse": rmse, "rows": len(data), "baseline_rmse": spread, "largest_error": largest}
    summary = [
        ("R²", f"{r2:.4f} on {counted(len(data), 'row')} (RMS error {rmse:.4g})"),
        ("Baseline", f"R² 0 and an RMS error of {spread:.4g}, by always answering the mean"),
        ("Largest error", f"{largest:.4g}"),
    ]
    return Scorecard(result, summary, [], f"R² {r2:.4f} (baseline 0, largest error {largest:.4g})")


def _classification(model: Model, labels: Coded, predicted: np.ndarray) -> Scorecard:
    right = labels.positions_in(model.target.classes) == predicted
    rows, (accuracy, low, high) = len(right), accuracy_with_interval(right)
    totals = np.bincount(labels.codes, minlength=len(labels.levels)).tolist()
    hits = np.bincount(labels.codes[right], minlength=len(labels.levels)).tolist()
    present = [entry for entry in zip(labels.levels, hits, totals, strict=True) if entry[2]]
    commonest, _, most = max(present, key=lambda entry: entry[2])
    weakest, found, its_rows = min(present, key=lambda entry: entry[1] / entry[2])
    result = {
        "accuracy": accuracy,
        "rows": rows,
        "interval": [low, high],
        "recall": {name: hit / total for name, hit, total in present},
        "baseline": most / rows,
        "weakest_class": weakest,
        "weakest_recall": found / its_rows,
    }
    text = f"{accuracy:.2%} on {counted(rows, 'row')} (95% interval {low:.1%} to {high:.1%})"
    recall = [
        ("" if index else "Recall", f"{hit / total:6.1%}  {name} ({hit:,} of {total:,})")
        for index, (name, hit, total) in enumerate(present)
    ]
    summary = [
        ("Accuracy", text),
        ("Baseline", f"{most / rows:.2%}, by always answering {listed([commonest])}"),
        (
            "Weakest",
            f"{listed([weakest])}, with a recall of {found / its_rows:.1%} ({found:,} of {its_rows:,})",
        ),
    ]
    brief = f"{accuracy:.2%} (baseline {most / rows:.2%}, weakest recall {found / its_rows:.1%})"
    return Scorecard(result, summary, recall, brief)


def surprise_lines(model: Model, data: Dataset) -> list[str]:
    """Lines for standard error on missing, unseen and saturated values. None, if there were none."""
    encoder = read_encoder(model)
    columns = data.named(encoder.names)
    found = encoder.surprises(columns)
    gaps = (column.codes < 0 if isinstance(column, Coded) else np.isnan(column) for column in columns)
    missing = {name: int(gap.sum()) for name, gap in zip(encoder.names, gaps, strict=True) if gap.any()}
    kinds = (
        (missing, "missing, taken as the training median or as no category"),
        (found.unseen, "in categories unseen in training, taken as missing"),
        (found.saturated, "saturated, beyond the model's input range"),
    )
    return [
        f"{counted(sum(counts.values()), 'value')} {what}: "
        + listed([f"{name} ({counts[name]:,})" for name in sorted(counts, key=lambda name: -counts[name])], 6)
        for counts, what in kinds
        if counts
    ]
