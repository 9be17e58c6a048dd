"""Reading a table for a model that exists, or for one whose training table has been read."""

from collections import defaultdict
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace

import msgspec
import numpy as np

from ...model import Category, Coded, InputError, Model, Reading, Values
from ...support.wording import counted, listed, quoted
from ..data.dataset import Dataset
from .categories import coded, level_counts, missing_levels, respelled, spelled_as
from .decoration import Decoration
from .formats import read_grid
from .grid import Grid, positional_name
from .labels import labelled_rows, read_targets, refuse_sentinels
from .layout import Expected
from .numeric import NumberReader
from .options import ReadOptions
from .spelling import MISSING_NUMBER, MISSING_TEXT, name_key, tidy
from .training import Table


@dataclass(frozen=True)
class _Wanted:
    """`columns` has each column's categories, or None for numbers. `header` is the training table's."""

    columns: Mapping[str, Sequence[str] | None]
    label: str
    classes: Sequence[str]
    header: Sequence[str]
    reading: Reading
    named: bool = True


def read_for(model: Model, source: str, options: ReadOptions, labelled: bool) -> Table:
    """The columns that the model uses. If `labelled`, also the labels, and only the rows that have one."""
    _check_agreement(model, options)
    columns = {
        column.name: column.levels + column.unused if isinstance(column, Category) else None
        for column in model.encoder.columns
    }
    wanted = _Wanted(
        columns, model.target.name, model.target.classes, model.header, model.reading, model.named
    )
    return _read(wanted, source, options, labelled, options.label)


def _check_agreement(model: Model, options: ReadOptions) -> None:
    """Options of training may be given again, but they cannot change the model."""
    if options.task == ("regress" if model.target.classes else "classify"):
        raise InputError(f"the model was not trained for --task {options.task}")
    dropped = {tidy(part) for text in options.drop for part in [text, *text.split(",")]}
    by_position = {name for at, name in enumerate(model.header, 1) if str(at) in dropped - {*model.header}}
    keys = set(map(name_key, dropped - {*model.header}))
    for name in model.encoder.names:
        if name in dropped or name in by_position or name_key(name) in keys:
            raise InputError(f"the model reads column {quoted(name)}, so --drop cannot take it")


def read_like(training: Table, source: str, options: ReadOptions) -> Table:
    """A labelled table with the columns of `training`. Its label is found as they are, not by `--label`."""
    data = training.data
    columns = {
        name: column.levels if isinstance(column, Coded) else None
        for name, column in zip(data.names, data.columns, strict=True)
    }
    classes = data.labels.levels if isinstance(data.labels, Coded) else ()
    wanted = _Wanted(columns, data.label_name, classes, training.header, training.reading)
    # These were said of the training table, and this one may plainly differ.
    encoding = None if training.reading.encoding else options.encoding
    return _read(
        wanted, source, replace(options, decimal=None, separator=None, encoding=encoding), True, None
    )


def _read(wanted: _Wanted, source: str, options: ReadOptions, labelled: bool, label: str | None) -> Table:
    names = frozenset(map(name_key, [*wanted.header, *wanted.columns, wanted.label]))
    missing = (*wanted.reading.missing, *options.missing)
    options = replace(options, missing=missing, spellings=options.spellings or wanted.reading.spellings)
    usual = msgspec.structs.replace(wanted.reading, missing=missing)
    values = frozenset([*wanted.classes, *missing]).union(*filter(None, wanted.columns.values()))
    grid = read_grid(source, options, Expected(names, values, len(wanted.columns), usual))
    decorations = {name: Decoration(*around) for name, around in usual.decorations.items()}
    _name_by_cells(grid, decorations)
    given = None if label is None else grid.find("--label", label)
    found = (
        _by_name(grid, wanted) if _has_names(grid, wanted) else _by_position(grid, wanted, labelled, given)
    )
    if (absent := [name for name in wanted.columns if name not in found]) and not grid.sparse:
        raise InputError(
            f"{grid.source} lacks the {'column' if len(absent) == 1 else 'columns'} "
            f"{listed([quoted(name) for name in absent], 6)}, which the model needs. "
            f"It has {listed(grid.names, 8)}"
        )
    if given is not None:
        found[wanted.label] = given
    for name in decorations.keys() & found.keys():
        grid.columns[found[name]] = decorations[name].off_column(grid.columns[found[name]])
    marks = {grid.names[found[name]]: mark for name, mark in usual.decimals.items() if name in found}
    numbers = NumberReader(grid, options.decimal, msgspec.structs.replace(usual, decimals=marks))
    labels = None
    if labelled:
        if (index := found.get(wanted.label)) is None:
            raise InputError(f"{grid.source} lacks the label {quoted(wanted.label)}; name it with --label")
        labels = _labels(grid, index, numbers, wanted, options)
        if not (known := labelled_rows(grid, index, labels)).all():
            grid.keep_rows(known)
            labels = labels[known]

    def values_of(name: str, levels: Sequence[str] | None) -> Values:
        if name not in found:
            zeros = np.zeros(len(grid.lines))
            return zeros if levels is None else Coded(zeros.astype(np.int32), ("0",))
        if levels is None:
            return numbers.numbers(found[name])
        return _categories(grid, found[name], levels, options)

    columns = tuple(values_of(name, levels) for name, levels in wanted.columns.items())
    return Table(Dataset(tuple(wanted.columns), columns, wanted.label, labels), grid.notes)


def _name_by_cells(grid: Grid, decorations: Mapping[str, Decoration]) -> None:
    """Name the columns whose cells say what they are, as `knob:3` does."""
    starts = {around.before.rstrip(): name for name, around in decorations.items() if around.name == name}
    if starts and not any(grid.header):
        cells = [tidy(str(column.drop_nulls().first())) for column in grid.columns]
        grid.rename(next((starts[start] for start in starts if cell.startswith(start)), "") for cell in cells)


def _has_names(grid: Grid, wanted: _Wanted) -> bool:
    """Whether both this table and the training table had a header."""
    positional = all(name == positional_name(index) for index, name in enumerate(wanted.header))
    if not wanted.named or (wanted.header and positional):
        # The names were made up, so they count only in a table that uses them.
        return not set(map(name_key, wanted.columns)).isdisjoint(map(name_key, grid.header))
    return any(grid.header)


def _by_name(grid: Grid, wanted: _Wanted) -> dict[str, int]:
    exact = {name: index for index, name in enumerate(grid.names)}
    known = {*wanted.header, *wanted.columns, wanted.label}
    alike = defaultdict(list)
    for index, name in enumerate(grid.names):
        if name not in known:
            alike[name_key(grid.header[index])].append(index)
    found = {}
    for name in [*wanted.columns, wanted.label]:
        fits = alike[name_key(name)]
        if name in exact:
            fits = [exact[name], *(index for index in fits if grid.header[index] == name)]
        if len(fits) > 1:
            raise InputError(
                f"{grid.source}: columns {fits[0] + 1} and {fits[1] + 1} could both be {quoted(name)}. "
                "Rename one of them"
            )
        if fits:
            found[name] = fits.pop()
    return found


def _by_position(grid: Grid, wanted: _Wanted, labelled: bool, given: int | None) -> dict[str, int]:
    """Line the columns up with the training table's or with the model's, with the label or without."""
    unlabelled = [[name for name in wanted.header if name != wanted.label], list(wanted.columns)]
    if given is not None:
        layouts = [[*names[:given], wanted.label, *names[given:]] for names in unlabelled if names]
    else:
        layouts = [list(wanted.header), *([[*wanted.columns, wanted.label]] if labelled else unlabelled)]
    fitting = [layout for layout in layouts if len(layout) == len(grid.names)]
    if not fitting:
        widths = sorted({len(layout) for layout in layouts if layout}, reverse=True)
        raise InputError(
            f"{grid.source} has {counted(len(grid.names), 'column')} without the names that the model knows, "
            f"so it needs {' or '.join(map(str, widths))} in the order of training. "
            f"Or add a header that names {listed(list(wanted.columns), 6)}"
        )
    if fitting[0] != layouts[0] or any(grid.header):
        grid.notes.append(f"Columns taken by position as {listed(fitting[0], 8)}")
    return {name: index for index, name in enumerate(fitting[0])}


def _categories(grid: Grid, index: int, known: Sequence[str], options: ReadOptions) -> Coded:
    values = coded(grid.columns[index])
    missing = dict.fromkeys(missing_levels(values, {*MISSING_TEXT, *options.missing}).difference(known))
    spellings = {} if options.spellings == "keep" else spelled_as(values, known)
    if changes := [f"{quoted(new)} as {quoted(old)}" for new, old in spellings.items() if new not in missing]:
        grid.notes.append(f"In column {quoted(grid.names[index])}, read {listed(changes, 4)}")
    return respelled(values, spellings | missing)


def _labels(grid: Grid, index: int, numbers: NumberReader, wanted: _Wanted, options: ReadOptions) -> Values:
    if not wanted.classes:
        targets = read_targets(grid, index, numbers)
        if name_key(wanted.label) not in {
            name_key(name) for text in options.keep for name in text.split(",")
        }:
            refuse_sentinels(grid, index, targets, wanted.reading.real_labels)
        return targets
    labels = _categories(grid, index, wanted.classes, options)
    new = set(labels.levels).difference(wanted.classes)
    labels = respelled(labels, {level: None for level in new if level.lower() in MISSING_NUMBER - {"none"}})
    counts = dict(zip(labels.levels, level_counts(labels).tolist(), strict=True))
    unknown = [f"{quoted(level)} ({count:,})" for level, count in counts.items() if level in new]
    if unknown and len(unknown) == len(counts):
        raise InputError(
            f"{grid.source}: no label in column {quoted(grid.names[index])} is a class of the model. "
            f"It holds {listed(unknown, 4)}, and the classes are {listed(wanted.classes, 6)}"
        )
    if unknown:
        grid.notes.append(f"Classes unseen in training, whose rows count as wrong: {listed(unknown, 6)}")
    return labels
