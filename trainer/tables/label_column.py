"""The choice of the label column, and the checks on the default choice."""

import re
from statistics import median

import numpy as np

from ...model import Coded, InputError
from ...support.wording import quoted
from ..data.dataset import Dataset
from .association import explained_share, thinned
from .grid import Grid
from .identifiers import TIMESTAMP, text_identifier
from .options import ReadOptions
from .spelling import name_key

LABEL_NAMES = {"class", "label", "target"}
_SAMPLE_COLUMNS = 50
MANY_CLASSES = 100
FEW_ROWS = 4


def find_label(grid: Grid, options: ReadOptions, dropped: set[int], group: int | None) -> int:
    others = [index for index in range(len(grid.names)) if index not in dropped and index != group]
    if options.label is not None:
        label = grid.find("--label", options.label)
    else:
        label = grid.label if grid.label >= 0 else max(others, default=0)
    if label not in others:
        raise InputError(f"column {grid.quoted(label)} is the label, so --drop or --group cannot take it")
    return label


def refuse_timestamps(grid: Grid, label: int) -> None:
    if text_identifier("", grid.columns[label]) == TIMESTAMP:
        raise InputError(
            f"the last column, {grid.quoted(label)}, holds timestamps. Name the label with --label"
        )


def check_default_label(grid: Grid, data: Dataset, options: ReadOptions) -> None:
    """Stop if another column looks more like the label than the last one, which nobody chose."""
    if name_key(data.label_name) in LABEL_NAMES:
        return
    measured = not isinstance(data.labels, Coded)
    named = [name for name in data.names if name_key(name) in LABEL_NAMES]
    # A table may well have a ticket's class or a controller's target as an input.
    if named and not measured and name_key(named[0]) != "label" and named[0] != data.names[0]:
        grid.notes.append(f"The label is the last column (--label {quoted(named[0])} if that is meant)")
    elif named and (name_key(named[0]) != "target" or named[0] == data.names[0] or _classes(data, named[0])):
        raise _doubt(grid, named[0], data.label_name)
    elif measured and options.task == "auto" and _starts_with_classes(grid, data):
        raise _doubt(grid, data.names[0], data.label_name)


def _doubt(grid: Grid, likely: str, last: str) -> InputError:
    first, second = (grid.names.index(name) + 1 for name in (likely, last))
    name = f" ({quoted(likely)})" if grid.header[first - 1] else ""
    return InputError(
        f"{grid.source}: column {first}{name} looks like the label, but the default is the last column. "
        f"Give --label {first}, or --label {second} if the last is meant"
    )


def _classes(data: Dataset, name: str) -> int:
    """How many classes the column could be naming, or 0."""
    (column,) = data.named([name])
    values = column.codes if isinstance(column, Coded) else column
    distinct = np.unique(thinned(values))
    few = 1 < len(distinct) <= min(MANY_CLASSES, len(values) / FEW_ROWS)
    return len(distinct) if few and np.all(distinct == np.floor(distinct)) else 0


def _starts_with_classes(grid: Grid, data: Dataset) -> bool:
    """Whether one column of classes stands before measurements, of which the last is just one more."""
    first, *others = data.take(thinned(np.arange(len(data)))).columns[:_SAMPLE_COLUMNS]
    if len(others) < 2 or not (classes := _classes(data, data.names[0])):
        return False
    words = isinstance(first, Coded)
    if any(isinstance(other, Coded) or (not words and len(np.unique(other)) <= classes) for other in others):
        return False
    last = [*data.names[-2:], data.label_name]
    stems = {re.sub(r"[\d.]+|[xyz]$", "#", name.lower()) for name in last}
    # Names such as ax, ay, az are one series, and so are numbers, and those made up for lack of a header.
    if (len(stems) == 1 and stems != {"#"}) or all(name.replace(".", "").isdecimal() for name in last):
        return True
    # A category that is an input says little about the other inputs.
    return isinstance(first, Coded) and median(explained_share(first.codes, other) for other in others) > 0.3
