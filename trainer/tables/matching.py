"""The reader of later tables, which matches their columns to those of a model or a training table."""

from collections import defaultdict
from collections.abc import Mapping, Sequence
from contextlib import suppress
from dataclasses import replace

import msgspec
import numpy as np

from ...model import Category, Coded, InputError, Model, Values
from ...support.wording import counted, listed, quoted
from ..data.dataset import Dataset
from ..data.prediction import read_encoder
from .categories import coded, level_counts, missing_levels, respelled, spelled_as
from .decoration import Decoration
from .formats import read_grid
from .grid import Grid, positional_name
from .labels import drop_unlabelled, read_targets, refuse_sentinels
from .numeric import NumberReader
from .options import ReadOptions
from .schema import Schema
from .spelling import MISSING_NUMBER, MISSING_TEXT, name_key, tidy
from .training import Table, describe, read_groups


def read_for(model: Model, source: str, options: ReadOptions, labelled: bool) -> Table:
    """The model's columns. If `labelled`, also the labels, and only the rows that have one.

    A column that has no weight counts as missing if the table lacks it, or if it cannot be read.
    """
    schema = replace(_schema_of(model), unread={*model.encoder.names} - {*read_encoder(model).names})
    _check_agreement(schema, options)
    return _read(schema, source, options, labelled, options.label)[0]


def read_to_retrain(model: Model, source: str, options: ReadOptions) -> Table:
    """A training table with all of the model's columns, read as the model's own was."""
    schema = _schema_of(model)
    _check_agreement(schema, options)
    table, grid = _read(schema, source, options, True, options.label)
    groups = None if options.group is None else read_groups(grid, grid.find("--group", options.group))
    data = replace(table.data, groups=groups, weights=grid.weights)
    if grid.weights is not None:
        if not grid.weights.any():
            raise InputError(f"{grid.source}: every row has a weight of 0")
        data = data.take(np.flatnonzero(grid.weights))
    missing = tuple(dict.fromkeys((*model.reading.missing, *options.missing)))
    reading = msgspec.structs.replace(model.reading, missing=missing)
    return Table(data, describe(grid, data) + table.notes, model.header, reading)


def _schema_of(model: Model) -> Schema:
    columns = {
        column.name: column.levels + column.unused if isinstance(column, Category) else None
        for column in model.encoder.columns
    }
    return Schema(columns, model.target.name, model.target.classes, model.header, model.reading, model.named)


def _check_agreement(schema: Schema, options: ReadOptions) -> None:
    """Options of training may be given again, but they cannot change the model."""
    if options.task == ("regress" if schema.classes else "classify"):
        raise InputError(f"the model was not trained for --task {options.task}")
    dropped = {tidy(part) for text in options.drop for part in [text, *text.split(",")]}
    by_position = {name for at, name in enumerate(schema.header, 1) if str(at) in dropped - {*schema.header}}
    keys = set(map(name_key, dropped - {*schema.header}))
    for name in schema.needed:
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
    schema = Schema(columns, data.label_name, classes, training.header, training.reading)
    # These were said of the training table, and this one may plainly differ.
    encoding = None if training.reading.encoding else options.encoding
    options = replace(options, decimal=None, separator=None, encoding=encoding)
    return _read(schema, source, options, True, None)[0]


def _read(
    schema: Schema, source: str, options: ReadOptions, labelled: bool, label: str | None
) -> tuple[Table, Grid]:
    missing = (*schema.reading.missing, *options.missing)
    options = replace(options, missing=missing, spellings=options.spellings or schema.reading.spellings)
    usual = msgspec.structs.replace(schema.reading, missing=missing)
    grid = read_grid(source, options, replace(schema, reading=usual))
    decorations = {name: Decoration(*around) for name, around in usual.decorations.items()}
    _name_by_cells(grid, decorations)
    given = None if label is None else grid.find("--label", label)
    named = _has_names(grid, schema)
    found = _by_name(grid, schema) if named else _by_position(grid, schema, labelled, given)
    if (absent := [name for name in schema.needed if name not in found]) and not grid.sparse:
        raise InputError(
            f"{grid.source} lacks the {'column' if len(absent) == 1 else 'columns'} "
            f"{listed([quoted(name) for name in absent], 6)}, which the model needs. "
            f"It has {listed(grid.names, 8)}"
        )
    if given is not None:
        found[schema.label] = given
    for name in decorations.keys() & found.keys():
        grid.columns[found[name]] = decorations[name].off_column(grid.columns[found[name]])
    marks = {grid.names[found[name]]: mark for name, mark in usual.decimals.items() if name in found}
    numbers = NumberReader(grid, options.decimal, msgspec.structs.replace(usual, decimals=marks))
    labels = None
    if labelled:
        if (index := found.get(schema.label)) is None:
            raise InputError(f"{grid.source} lacks the label {quoted(schema.label)}; name it with --label")
        labels = drop_unlabelled(grid, index, _labels(grid, index, numbers, schema, options))

    def values_of(name: str, levels: Sequence[str] | None) -> Values:
        rows = len(grid.lines)
        if name in found:
            with suppress(*[InputError] * (name in schema.unread)):
                index = found[name]
                return numbers.numbers(index) if levels is None else _categories(grid, index, levels, options)
        elif grid.sparse:
            return np.zeros(rows) if levels is None else Coded(np.zeros(rows, np.int32), ("0",))
        return np.full(rows, np.nan) if levels is None else Coded(np.full(rows, -1, np.int32), ())

    columns = tuple(values_of(name, levels) for name, levels in schema.columns.items())
    return Table(Dataset(tuple(schema.columns), columns, schema.label, labels), grid.notes), grid


def _name_by_cells(grid: Grid, decorations: Mapping[str, Decoration]) -> None:
    """Name the columns whose cells say what they are, as `knob:3` does."""
    starts = {around.before.rstrip(): name for name, around in decorations.items() if around.name == name}
    if starts and not any(grid.header):
        cells = [tidy(str(column.drop_nulls().first())) for column in grid.columns]
        grid.rename(next((starts[start] for start in starts if cell.startswith(start)), "") for cell in cells)


def _has_names(grid: Grid, schema: Schema) -> bool:
    """Whether both this table and the training table had a header."""
    positional = all(name == positional_name(index) for index, name in enumerate(schema.header))
    if not schema.named or (schema.header and positional):
        # The names were made up, so they count only in a table that uses them.
        return not set(map(name_key, schema.columns)).isdisjoint(map(name_key, grid.header))
    return any(grid.header)


def _by_name(grid: Grid, schema: Schema) -> dict[str, int]:
    exact = {name: index for index, name in enumerate(grid.names)}
    known = {*schema.header, *schema.columns, schema.label}
    alike = defaultdict(list)
    for index, name in enumerate(grid.names):
        if name not in known:
            alike[name_key(grid.header[index])].append(index)
    found = {}
    for name in [*schema.columns, schema.label]:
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


def _by_position(grid: Grid, schema: Schema, labelled: bool, given: int | None) -> dict[str, int]:
    """Line the columns up with the training table's or with the model's, with the label or without."""
    unlabelled = [
        [name for name in schema.header if name != schema.label],
        list(schema.columns),
        schema.needed,
    ]
    if given is not None:
        layouts = [[*names[:given], schema.label, *names[given:]] for names in unlabelled if names]
    else:
        layouts = [
            list(schema.header),
            *([[*names, schema.label] for names in unlabelled[1:]] if labelled else unlabelled),
        ]
    fitting = [layout for layout in layouts if len(layout) == len(grid.names)]
    if not fitting:
        widths = sorted({len(layout) for layout in layouts if layout}, reverse=True)
        raise InputError(
            f"{grid.source} has {counted(len(grid.names), 'column')} without the names that the model knows, "
            f"so it needs {' or '.join(map(str, widths))} in the order of training. "
            f"Or add a header that names {listed(schema.needed, 6)}"
        )
    if fitting[0] != layouts[0] or any(grid.header):
        grid.notes.append(f"Columns taken by position as {listed(fitting[0], 8)}")
    return {name: index for index, name in enumerate(fitting[0])}


def _categories(grid: Grid, index: int, known: Sequence[str], options: ReadOptions) -> Coded:
    values = coded(grid.columns[index])
    missing = dict.fromkeys(missing_levels(values, {*MISSING_TEXT, *options.missing}).difference(known))
    spellings = {} if options.spellings == "keep" else spelled_as(values, known)
    if changes := [f"{quoted(new)} as {quoted(old)}" for new, old in spellings.items() if new not in missing]:
        grid.notes.append(f"In column {grid.quoted(index)}, read {listed(changes, 4)}")
    return respelled(values, spellings | missing)


def _labels(grid: Grid, index: int, numbers: NumberReader, schema: Schema, options: ReadOptions) -> Values:
    if not schema.classes:
        targets = read_targets(grid, index, numbers)
        kept = {name_key(name) for text in options.keep for name in text.split(",")}
        if name_key(schema.label) not in kept:
            refuse_sentinels(grid, index, targets, schema.reading.real_labels)
        return targets
    labels = _categories(grid, index, schema.classes, options)
    new = set(labels.levels).difference(schema.classes)
    labels = respelled(labels, {level: None for level in new if level.lower() in MISSING_NUMBER - {"none"}})
    counts = level_counts(labels)
    unknown = [f"{quoted(level)} ({count:,})" for level, count in counts.items() if level in new]
    if unknown and len(unknown) == len(counts):
        raise InputError(
            f"{grid.source}: no label in column {grid.quoted(index)} is a class of the model. "
            f"It holds {listed(unknown, 4)}, and the classes are {listed(schema.classes, 6)}"
        )
    if unknown:
        grid.notes.append(f"Classes unseen in training, whose rows count as wrong: {listed(unknown, 6)}")
    return labels
