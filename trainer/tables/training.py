"""The reader of training tables, which finds the label, each column's kind, and what to leave out."""

from collections.abc import Collection, Sequence
from dataclasses import dataclass, field

import numpy as np
import polars as pl

from ...model import Coded, InputError, Reading, Values
from ...support import limits
from ...support.wording import counted, listed, quoted
from ..data.dataset import Dataset
from ..data.frames import FEW_CODES, column_kind
from .categories import coded, level_counts, settle_spellings, without
from .decoration import Decoration, column_decoration
from .formats import read_grid
from .grid import Grid
from .identifiers import ROW_NUMBER, TIMESTAMP, number_identifier, text_identifier
from .labels import (
    check_default_label,
    continuous_counts,
    drop_unlabelled,
    find_label,
    read_labels,
    refuse_sentinels,
    refuse_timestamps,
)
from .numeric import NumberReader, ParsedColumn
from .options import ReadOptions
from .schema import Schema
from .sentinels import missing_sentinels, sentinels, spelled_sentinel
from .spelling import MISSING_TEXT, is_number, tidy, wraps_number


@dataclass(frozen=True)
class Table:
    """A table that has been read, with `notes` that tell a user how.

    `header` names every column of a training file, for `Model.header`. `reading` is for `Model.reading`.
    """

    data: Dataset
    notes: list[str]
    header: tuple[str, ...] = ()
    reading: Reading = field(default_factory=Reading)


def read_training(source: str, options: ReadOptions) -> Table:
    grid = read_grid(source, options, Schema())
    if grid.weights is not None:
        if not grid.weights.any():
            raise InputError(f"{grid.source}: every row has a weight of 0")
        if zeros := np.count_nonzero(grid.weights == 0):
            grid.notes.append(f"Left out: {counted(int(zeros), 'row')} with a weight of 0")
            grid.keep_rows(grid.weights > 0)
    found = [column_decoration(column, options.missing) for column in grid.columns]
    grid.rename(
        name or (around.name if around else "") for name, around in zip(grid.header, found, strict=True)
    )
    dropped = grid.find_all("--drop", options.drop)
    group = None if options.group is None else grid.find("--group", options.group)
    label = find_label(grid, options, dropped, group)
    named_nominal = grid.find_all("--categorical", [text for text in options.categorical if text != "all"])
    nominal = grid.nominal | named_nominal
    kept = grid.find_all("--keep", options.keep) | nominal

    as_written = set(range(len(found))) - {label} if "all" in options.categorical else set()
    decorations = _undecorate(grid, found, nominal | as_written, label, options)
    numbers = _number_reader(grid, options)
    defaulted = options.label is None and grid.label < 0 and label not in kept
    if defaulted:
        refuse_timestamps(grid, label)
    labels = read_labels(grid, label, numbers, options, label in nominal)
    real_labels = []
    if not isinstance(labels, Coded):
        real_labels = sentinels(labels) if label in kept else []
        refuse_sentinels(grid, label, labels, real_labels)
    labels = drop_unlabelled(grid, label, labels)
    groups = None if group is None else read_groups(grid, group)

    left_out = dict.fromkeys(dropped, "--drop") | ({} if group is None else {group: "--group"})
    candidates = [index for index in range(len(grid.names)) if index != label and index not in left_out]
    columns: dict[int, Values] = {}
    for index in candidates:
        parsed = numbers.parse(index)
        identifier = None if index in kept else _identifier(grid, index, parsed, len(candidates) == 1, labels)
        if identifier:
            left_out[index] = identifier
        elif index in nominal or "all" in options.categorical or _holds_categories(numbers, index, parsed):
            columns[index] = _categories(grid, index, options)
        else:
            columns[index] = parsed.values
        # Text takes several times the memory of its numbers, so it goes as soon as it is read.
        grid.columns[index] = pl.Series()

    reasons = listed([f"{grid.names[index]} ({left_out[index]})" for index in sorted(left_out)], 30)
    if not columns:
        raise InputError(
            f"{grid.source} has no column to learn from beside the label {grid.quoted(label)}"
            + (f". Left out: {reasons}; --keep overrides" if left_out else "; is --separator needed?")
        )
    lost = _mask_sentinels(grid, columns, labels, kept)
    names = tuple(grid.names[index] for index in columns)
    data = Dataset(names, tuple(columns.values()), grid.names[label], labels, groups, grid.weights)
    _check_inputs(data)
    if defaulted:
        check_default_label(grid, data, options)
    notes = describe(grid, data)
    if left_out:
        guessed = not left_out.keys().isdisjoint(candidates)
        notes.append(f"Left out: {reasons}" + ("; --keep COLUMN overrides" if guessed else ""))
    decimal, decimals = numbers.settled_marks()
    reading = Reading(
        missing=(*options.missing, *lost),
        decimal=decimal,
        decimals=decimals,
        decorations={name: (around.before, around.after) for name, around in decorations.items()},
        real_labels=tuple(real_labels),
        spellings=options.spellings,
        separator=grid.separator or None if options.separator or decimal == "," else None,
        encoding=None if (options.encoding or "utf").lower().startswith("utf") else options.encoding,
        sheet=options.sheet,
    )
    return Table(data, notes + grid.notes, tuple(grid.names), reading)


def _number_reader(grid: Grid, options: ReadOptions) -> NumberReader:
    return NumberReader(grid, options.decimal, Reading(missing=options.missing, decimal=options.decimal))


def _undecorate(
    grid: Grid, found: Sequence[Decoration | None], nominal: Collection[int], label: int, options: ReadOptions
) -> dict[str, Decoration]:
    """Take the decorations off. Classes and categories keep their spelling, less the column's own name."""
    taken = {}
    for index, around in enumerate(found):
        if around is None:
            continue
        written, name = grid.columns[index], grid.names[index]
        grid.columns[index] = around.off_column(written)
        as_words = index in nominal or not any(map(is_number, grid.columns[index].drop_nulls().head(100)))
        if index == label and not as_words and options.task != "regress":
            parsed = _number_reader(grid, options).parse(index)
            lettered = any(map(str.isalpha, around.before + around.after))
            as_words = lettered and (options.task == "classify" or continuous_counts(parsed) is None)
        if as_words and around.name != name:
            grid.columns[index] = written
        else:
            taken[name] = around
    return taken


def _mask_sentinels(
    grid: Grid, columns: dict[int, Values], labels: Values, kept: Collection[int]
) -> list[str]:
    """Make the inputs' codes for no reading missing, and give their spellings."""
    numeric = {index: column for index, column in columns.items() if not isinstance(column, Coded)}
    real = {code for index in numeric if index in kept for code in sentinels(numeric[index])}
    codes = [code for code in missing_sentinels(numeric.values(), labels) if code not in real]
    if spelled := list(map(spelled_sentinel, codes)):
        for index, column in numeric.items():
            columns[index] = np.where(np.isin(column, codes), np.nan, column)
        grid.notes.append(f"Taken as a code for no reading: {listed(spelled)}; --keep COLUMN overrides")
    return spelled


def read_groups(grid: Grid, index: int) -> np.ndarray:
    groups = without(coded(grid.columns[index]), [""])
    if groups.codes.min() < 0:
        raise grid.fault(int(groups.codes.argmin()), f"the --group {grid.quoted(index)} is empty")
    if len(groups.levels) < 2:
        raise InputError(f"--group {grid.quoted(index)} has one value, so no rows could be held out")
    return groups.codes


def _identifier(grid: Grid, index: int, parsed: ParsedColumn, alone: bool, labels: Values) -> str | None:
    wordy = len(parsed.words) > np.count_nonzero(~np.isnan(parsed.values))
    if wordy or grid.columns[index].dtype.is_temporal():
        return text_identifier(grid.header[index], grid.columns[index])
    identifier = number_identifier(grid.header[index], parsed.values, index == 0, labels)
    # A table's only input may well count up.
    swept = alone and (identifier in (ROW_NUMBER, TIMESTAMP) or bool(np.all(np.diff(parsed.values) > 0)))
    return None if swept else identifier


def _holds_categories(numbers: NumberReader, index: int, parsed: ParsedColumn) -> bool:
    """Whether the column is categories. Words that are neither that nor missing values stop the reading."""
    if not len(parsed.words):
        return False
    grid = numbers.grid
    cells = grid.columns[index].gather(parsed.words).cast(pl.String)
    words = [tidy(word) for word in cells.unique(maintain_order=True).head(limits.MAX_CATEGORIES)]
    name = grid.quoted(index)
    if all(map(is_number, words)):
        raise numbers.stray(index, int(parsed.words[0]), "")
    if len(words) > FEW_CODES and sum(map(wraps_number, words)) > 0.9 * len(words):
        raise grid.fault(
            int(parsed.words[0]),
            f"column {name} holds numbers with a unit or other text that varies, such as {quoted(words[0])}. "
            f"Remove that text, or give --categorical {name} or --drop {name}",
        )
    kind = column_kind(parsed.values, len(cells), len(words))
    if kind == "numbers":
        raise numbers.stray(index, int(parsed.words[0]), f", or --categorical {name}")
    if kind == "mixed":
        grid.notes.append(f"Column {name} mixes numbers with {listed(words, 3)}, and is read as categories")
    return True


def _categories(grid: Grid, index: int, options: ReadOptions) -> Coded:
    if (count := grid.columns[index].drop_nulls().n_unique()) > limits.MAX_CATEGORIES:
        name = grid.quoted(index)
        raise InputError(
            f"column {name} has {count:,} categories, and the limit is {limits.MAX_CATEGORIES:,}. "
            f"Leave it out with --drop {name}"
        )
    values = without(coded(grid.columns[index]), {*MISSING_TEXT, *options.missing})
    return settle_spellings(grid, index, values, options.spellings)


def _check_inputs(data: Dataset) -> None:
    inputs = sum(len(column.levels) if isinstance(column, Coded) else 1 for column in data.columns)
    if inputs > limits.MAX_INPUTS or inputs * len(data) > limits.MAX_CELLS:
        raise InputError(
            f"with one input for each category, the table has {inputs:,} inputs in {len(data):,} rows. The "
            f"limits are {limits.MAX_INPUTS:,} inputs and {limits.MAX_CELLS:,} cells; --drop some columns"
        )


def describe(grid: Grid, data: Dataset) -> list[str]:
    columns = dict(zip(data.names, data.columns, strict=True))
    categorical = [name for name, column in columns.items() if isinstance(column, Coded)]
    numeric = [name for name, column in columns.items() if not isinstance(column, Coded)]
    header = "" if any(grid.header) else ", no header"
    lines = [f"Read {grid.source}: {counted(len(data), 'row')}, {counted(len(columns), 'feature')}{header}"]
    lines += [
        f"{kind}: {counted(len(names), 'column')} ({listed(names, 8)})"
        for kind, names in (("Numeric", numeric), ("Categorical", categorical))
        if names
    ]
    if isinstance(labels := data.labels, Coded):
        classes = [f"{level} ({n:,})" for level, n in level_counts(labels).items()]
        lines.append(f"Label: {data.label_name}, {counted(len(classes), 'class')}: {listed(classes, 40)}")
    elif labels is not None:
        lines.append(f"Label: {data.label_name}, a number from {labels.min():g} to {labels.max():g}")
    missing = {name: _missing_cells(column) for name, column in columns.items()}
    if gaps := [f"{name} ({count:,})" for name, count in missing.items() if count]:
        lines.append(f"Missing: {counted(sum(missing.values()), 'cell')}, in {listed(gaps, 8)}")
    if infinite := [name for name in numeric if np.isinf(np.asarray(columns[name])).any()]:
        lines.append(f"Infinite values, which saturate: in {listed(infinite, 8)}")
    if constant := [name for name, column in columns.items() if _is_constant(column)]:
        lines.append(f"Constant, so of no use: {listed(constant, 8)}")
    return lines


def _missing_cells(column: Values) -> int:
    return int(np.count_nonzero(column.codes < 0 if isinstance(column, Coded) else np.isnan(column)))


def _is_constant(column: Values) -> bool:
    if isinstance(column, Coded):
        return column.codes.min() == column.codes.max()
    return not np.fmin.reduce(column) < np.fmax.reduce(column)
