"""Reading a small table from its text, and looking at the result as plain lists."""

import math

import pytest
from running import random_network

from pisigma.model import Coded, InputError, Model, Shape, Target
from pisigma.trainer.data.scaling import fit_encoder
from pisigma.trainer.tables import ReadOptions, read_training


def write(folder, content, name="table"):
    path = folder / name
    path.write_bytes(content.encode() if isinstance(content, str) else content)
    return str(path)


def read(folder, content, **options):
    return read_training(write(folder, content), ReadOptions(**options))


def refusal(folder, content, **options):
    with pytest.raises(InputError) as caught:
        read(folder, content, **options)
    assert "\n" not in str(caught.value)
    return str(caught.value)


def cells(column):
    if isinstance(column, Coded):
        return [column.levels[code] if code >= 0 else None for code in column.codes]
    return [None if math.isnan(value) else value for value in column.tolist()]


def contents(table):
    """Each column's cells by its name, with the label last."""
    data = table.data
    named = dict(zip(data.names, map(cells, data.columns), strict=True))
    return named if data.labels is None else named | {data.label_name: cells(data.labels)}


def lines(header, rows):
    return "".join(f"{line}\n" for line in [*([header] if header else []), *rows])


def untrained_model(table):
    """Random weights behind the table's real encoder."""
    data = table.data
    encoder, classes = fit_encoder(data, 8), getattr(data.labels, "levels", ())
    shape = Shape.create(len(encoder.input_columns), len(classes), [2], flags=encoder.flags)
    target = Target(data.label_name, classes)
    return Model(encoder, random_network(shape), target, header=table.header, reading=table.reading)
