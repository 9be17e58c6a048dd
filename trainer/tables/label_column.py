"""Which column is the label, and whether the default is in doubt."""

import re
from statistics import median

import numpy as np

from ...model import Coded, InputError
from ...support.wording import quoted
from ..data.dataset import Dataset
from .association import explained_share
from .bookkeeping import TIMESTAMP, text_role
from .grid import Grid
from .options import ReadOptions
from .spelling import name_key

LABEL_NAMES = {"class", "label", "target"}
_SAMPLE_ROWS = 2_000
_SAMPLE_COLUMNS = 50
_MANY_CLASSES = 100
_FEW_ROWS = 4


def find_label(grid: Grid, options: ReadOptions, dropped: set[int], group: int | None) -> int:
    others = [index for index in range(len(grid.names)) if index not in dropped and index != group]
    if options.label is not None:
        label = grid.find("--label", options.label)
    else:
        label = grid.label if grid.label >= 0 else max(others, default=0)
    if label not in others:
        raise InputError(
            f"column {quoted(grid.names[label])} is the label, so --drop or --group cannot take it"
        )
    return label


def refuse_timestamps(grid: Grid, label: int) -> None:
    if text_role("", grid.columns[label]) == TIMESTAMP:
        raise InputError(
            f"the last column, {quoted(grid.names[label])}, holds timestamps. Name the label with --label"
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
    distinct = np.unique(values[:: len(values) // _SAMPLE_ROWS + 1])
    few = 1 < len(distinct) <= min(_MANY_CLASSES, len(values) / _FEW_ROWS)
    return len(distinct) if few and np.all(distinct == np.floor(distinct)) else 0


def _starts_with_classes(grid: Grid, data: Dataset) -> bool:
    """Whether one column of classes stands before measurements, of which the last is just one more."""
    first, *others = data.take(slice(None, None, len(data) // _SAMPLE_ROWS + 1)).columns[:_SAMPLE_COLUMNS]
    if len(others) < 2 or not (classes := _classes(data, data.names[0])):
        return False
    words = isinstance(first, Coded)
    if any(isinstance(other, Coded) or (not words and len(np.unique(other)) <= classes) for other in others):
        return False
    stems = {re.sub(r"[\d.]+|[xyz]$", "#", name.lower()) for name in [*data.names[-2:], data.label_name]}
    # Names such as ax, ay, az are one series, and so are those made up for a table without a header.
    if len(stems) == 1 and stems != {"#"}:
        return True
    if all(name.replace(".", "").isdecimal() for name in [*data.names[-2:], data.label_name]):
        return True
    # A category that is an input says little about the other inputs.
    return isinstance(first, Coded) and median(explained_share(first.codes, other) for other in others) > 0.3
