"""The label: which column it is, which rows have one, and whether it names classes or measures something."""

import re
from collections.abc import Collection
from statistics import median

import numpy as np

from ...model import Coded, InputError, Values
from ...support import limits
from ...support.wording import counted, listed, quoted
from ..data.dataset import Dataset
from .association import explained_share, thinned
from .categories import coded, level_counts, settle_spellings, without
from .grid import Grid
from .identifiers import TIMESTAMP, text_identifier
from .numeric import NumberReader, ParsedColumn
from .options import ReadOptions
from .sentinels import sentinels, spelled_sentinel
from .spelling import MISSING_NUMBER, MISSING_TEXT, NEVER_A_VALUE, is_number, name_key

_LABEL_NAMES = {"class", "label", "target"}
_SAMPLE_COLUMNS = 50
_MANY_CLASSES = 100
_FEW_ROWS = 4
_FEW_CLASSES = 20
_FEW_STEPS = 6
_MANY_STEPS = 10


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
    if name_key(data.label_name) in _LABEL_NAMES:
        return
    measured = not isinstance(data.labels, Coded)
    named = [name for name in data.names if name_key(name) in _LABEL_NAMES]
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
    few = 1 < len(distinct) <= min(_MANY_CLASSES, len(values) / _FEW_ROWS)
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


def read_labels(grid: Grid, index: int, numbers: NumberReader, options: ReadOptions, nominal: bool) -> Values:
    """Classes or floats. A `nominal` column holds classes, whatever it looks like."""
    name, parsed = grid.quoted(index), numbers.parse(index)
    declared = index in grid.numeric and name_key(grid.names[index]) not in _LABEL_NAMES - {"target"}
    counts = continuous_counts(parsed, declared)
    if options.task == "regress" or (options.task == "auto" and counts is not None and not nominal):
        if options.task == "auto":
            grid.notes.append(f"The label {name} is continuous, so this is regression (--task overrides)")
        return read_targets(grid, index, numbers)
    if counts is not None and len(counts) > _MANY_CLASSES and counts.mean() < _FEW_ROWS and not nominal:
        raise InputError(
            f"the label {name} is continuous, with {len(counts):,} values in {len(grid.lines):,} rows. "
            f"Give --task regress, or --categorical {name} if they really are classes"
        )
    # Padding and missing values spell one class in several ways, so the exact count comes later.
    _check_classes(name, grid.columns[index].n_unique() // 4)
    labels = without(coded(grid.columns[index]), {*NEVER_A_VALUE, *options.missing})
    if not nominal:
        labels = without(labels, _doubtful_levels(labels))
        # One or two words among many numbers are a slip.
        words = parsed.words[labels.codes[parsed.words] >= 0]
        if 0 < len(words) <= 2 and len(np.unique(parsed.values)) > 2 and len(labels) > _FEW_CLASSES:
            raise numbers.stray(index, int(words[0]), f", or --categorical {name} if it is a class")
    labels = settle_spellings(grid, index, labels, options.spellings)
    _check_classes(name, len(labels.levels))
    if not nominal and len(labels.levels) > max(_FEW_CLASSES, 0.9 * np.count_nonzero(labels.codes >= 0)):
        raise _wrong_label(name, "differs in nearly every row, as an ID does")
    if len(labels.levels) == 1:
        raise _wrong_label(name, f"is {quoted(labels.levels[0])} in every row, so there is nothing to learn")
    if options.task == "auto" and not nominal and len(labels.levels) > _FEW_CLASSES and not len(parsed.words):
        grid.notes.append(f"The label {name} is read as classes (--task regress if it is a measurement)")
    if kept := [quoted(level) for level in labels.levels if level in MISSING_TEXT or level == "None"]:
        grid.notes.append(f"{listed(kept)} is read as a class (--missing {kept[0]} if it means no label)")
    return labels


def read_targets(grid: Grid, index: int, numbers: NumberReader) -> np.ndarray:
    values = numbers.numbers(index, ", or --task classify if the label names classes")
    if len(huge := np.flatnonzero(np.abs(values) > limits.MAX_TARGET)):
        raise grid.fault(int(huge[0]), f"the label {values[huge[0]]:g} is too large. Correct or delete it")
    return values


def refuse_sentinels(grid: Grid, index: int, labels: np.ndarray, real: Collection[float]) -> None:
    """Stop at a code for no reading, which would outweigh every real label."""
    if codes := [code for code in sentinels(labels) if code not in real]:
        rows, name = np.isin(labels, codes), grid.quoted(index)
        others, spelled = labels[~rows & ~np.isnan(labels)], list(map(spelled_sentinel, codes))
        option = " ".join(f"--missing {code}" for code in spelled)
        raise grid.fault(
            int(rows.argmax()),
            f"the label {name} is {' or '.join(spelled)} in {counted(int(rows.sum()), 'row')}, far from its "
            f"other values ({others.min():g} to {others.max():g}). Give {option} "
            f"if that stands for no reading, or --keep {name} if it is real",
        )


def drop_unlabelled(grid: Grid, index: int, labels: Values) -> Values:
    """Take the rows without a label out of the grid, with a note, and give the labels of the rest."""
    known = labels.codes >= 0 if isinstance(labels, Coded) else ~np.isnan(labels)
    if not known.any():
        raise _wrong_label(grid.quoted(index), f"is empty in every row of {grid.source}")
    if len(lines := grid.lines[~known]):
        where = listed([str(line) for line in lines], 6)
        grid.notes.append(f"Left out: {counted(len(lines), 'row')} without a label ({grid.unit} {where})")
        grid.keep_rows(known)
    return labels[known]


def _check_classes(name: str, count: int) -> None:
    if count > limits.MAX_CLASSES:
        raise _wrong_label(name, f"has more than the limit of {limits.MAX_CLASSES:,} classes")


def _wrong_label(name: str, cause: str) -> InputError:
    return InputError(f"the label {name} {cause}. If another column is the label, name it with --label")


def _doubtful_levels(labels: Coded) -> Collection[str]:
    """Spellings of a missing value that are not classes here.

    NA may be North America, and "-" the opposite of "+". Only a few of them among numbers are no class.
    """
    counts = level_counts(labels)
    doubtful = {level for level in counts if level.lower() in MISSING_NUMBER}
    others = [level for level in counts if level not in doubtful]
    if len(others) < 2:
        return ()
    missing = doubtful & (MISSING_TEXT - {"NA"})
    if all(map(is_number, others)):
        usual = np.median([counts[level] for level in others])
        missing |= {level for level in doubtful if counts[level] < usual / 4}
    return missing


def continuous_counts(parsed: ParsedColumn, declared: bool = False) -> np.ndarray | None:
    """The rows that hold each value, if the column is plainly a measurement or `declared` to be one."""
    known = parsed.values[~np.isnan(parsed.values)]
    if len(known) <= len(parsed.words):
        return None
    values, counts = np.unique(known, return_counts=True)
    readings = ~np.isin(values, sentinels(values.repeat(counts.clip(max=3))))
    measured = _is_measurement(values[readings], counts[readings])
    return counts if measured or (declared and len(values) > 2) else None


def _is_measurement(values: np.ndarray, counts: np.ndarray) -> bool:
    whole = bool(np.all(values == np.floor(values)))
    if len(values) > 2 * _MANY_CLASSES or (len(values) >= (12 if whole else 5) and counts.mean() < 1.5):
        return True
    if len(values) < _FEW_STEPS or not np.isfinite(values).all():
        return len(values) > _FEW_CLASSES
    # A coarse instrument gives nearly every step of its range.
    stepped = np.ptp(values) < 1.5 * len(values) * np.diff(values).min()
    if not whole:
        return bool(stepped or len(values) >= _MANY_STEPS)
    # Counts and readings thin out smoothly towards their tails. Rare classes lie anywhere among the rest.
    sizes = np.log(counts)
    roughness = np.mean(np.diff(sizes) ** 2)
    bell = stepped and roughness < 0.75 * sizes.var() and max(counts[0], counts[-1]) < counts.max() / 4
    thin = roughness < sizes.var() and np.mean(counts < max(3, counts.mean() / 10)) > 0.1
    return bool(
        (len(values) > _MANY_STEPS and bell)
        or (len(values) > _FEW_CLASSES and np.median(counts) < _FEW_ROWS)
        or (len(values) > 50 and thin)
    )
