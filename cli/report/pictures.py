"""The map of a network's weights, and what it predicts over two columns."""

import itertools
from collections import Counter
from collections.abc import Callable

import numpy as np
from matplotlib import colormaps
from matplotlib.colors import to_rgba_array
from matplotlib.figure import Figure
from matplotlib.lines import Line2D

from ...model import Bit, Category, Coded, Feature, Gate, Model, Number, Threshold, Values, Wire
from ...model.features import Condition
from ...model.summary import divisor_of
from ...support.plots import BLUE, GREY, INK, ORANGE, plot
from ...trainer.data.dataset import Dataset
from ..answers import answers_for
from .quality import plotted_rows
from .text import short

_MAX_TICKS = 44
_MAX_MAP_SIDE = 1100
_MAX_LEGEND = 20
_MAX_GATES = 1000
# Points along an axis of the boundary plot, as far as this many multiply-adds allow.
_GRID, _GRID_WORK = 360, 1e8


def feature_names(model: Model) -> list[str]:
    """What weights multiply. A gate's formula is too long for a picture, so it goes by its number."""
    named, names = _condition_namer(model), model.encoder.input_names

    def name_of(number: int, feature: Feature) -> str:
        if isinstance(feature, Gate):
            return named(Condition(Wire(number), True))
        return named(Condition(feature, True)) if isinstance(feature, Threshold) else feature.name(names)

    return list(itertools.starmap(name_of, enumerate(model.network.features)))


def gate_rows(model: Model) -> list[tuple[str, str, int]]:
    """The name, the formula and the count of weights of the first gates that the scores need."""
    network, named = model.network, _condition_namer(model)
    counts = Counter(feature for unit in network.units for feature in unit)
    rows = (
        (named(Condition(Wire(number), True)), gate.formula(named), counts[number])
        for number in network.needed_features
        if isinstance(gate := network.features[number], Gate)
    )
    return list(itertools.islice(rows, _MAX_GATES))


def _condition_namer(model: Model) -> Callable[[Condition], str]:
    """A threshold is in its column's own units, and gates are counted from 1."""
    names, columns = model.encoder.input_names, model.encoder.input_columns
    flags = set(model.encoder.flags)
    gates = (number for number, feature in enumerate(model.network.features) if isinstance(feature, Gate))
    counted = {number: count for count, number in enumerate(gates, 1)}

    def named(condition: Condition) -> str:
        bit, wanted = condition
        if isinstance(bit, Wire):
            return Condition(Wire(counted[bit.feature]), wanted).name(names)
        if isinstance(bit, Bit) or bit.input in flags or not isinstance(column := columns[bit.input], Number):
            return condition.name(names)
        compared = column.name if column.logarithm else names[bit.input]
        return f"{compared} {'≥' if wanted else '<'} {_least_value(column, bit.above + 1):.4g}"

    return named


def _least_value(column: Number, encoded: int) -> float:
    """The least value, or difference, that is encoded as this input."""
    value = column.centre + encoded / column.scale
    return (1 + value % 1) * 2.0 ** min(value // 1, 1000) if column.logarithm else value


def output_names(model: Model) -> tuple[str, ...]:
    return model.target.classes if model.task.outputs > 1 else (model.target.name,)


def weight_map(model: Model) -> tuple[Figure, bool]:
    """The figure, and whether it has room for every weight. If not, it takes evenly spaced ones."""
    network, every_name = model.network, feature_names(model)
    units, read, limit = (
        list(network.units),
        network.read_features or [0],
        network.arithmetic.weight_range.stop,
    )
    rows, columns = len(units), len(read)
    down, across = (-(-side // _MAX_MAP_SIDE) for side in (rows, columns))
    weights = np.array([[unit.get(feature, 0) for feature in read[::across]] for unit in units[::down]])
    if len(network.outputs) > 1:
        names, side = [short(name) for name in output_names(model)], "units of each class"
        counts = [sum(len(term.units) for term in terms) for terms in network.outputs]
    else:
        names = [
            f"term {number}{f' ({divisor_of(term)})' if term.shift else ''}, unit {unit + 1}"
            for terms in network.outputs
            for number, term in enumerate(terms, 1)
            for unit in range(len(term.units))
        ]
        counts, side = [1] * rows, ""
    ends = np.cumsum(counts)
    features = [short(every_name[feature]) for feature in read]
    height, longest = float(np.clip(0.17 * rows, 0.7, 6.4)), max(map(len, features))
    upright = (longest + 1) * columns > 90
    figure, axes = plot(8.4, height + 0.45 + 0.07 * longest * upright, grid=False)
    extent = -0.5, columns - 0.5, rows - 0.5, -0.5
    image = axes.imshow(
        weights,
        "RdBu",
        vmin=-limit,
        vmax=limit,
        aspect="auto",
        interpolation="none",
        extent=extent,
    )
    shown = range(0, len(names), -(-len(names) // max(int(height / 0.15), 1)))
    axes.set_yticks(
        [ends[index] - (counts[index] + 1) / 2 for index in shown],
        [names[index] for index in shown],
        fontsize=8,
    )
    shown = range(0, columns, -(-columns // _MAX_TICKS))
    axes.set_xticks(shown, [features[index] for index in shown], rotation=90 * upright, fontsize=8)
    axes.set_ylabel(side if height > 1.3 else "")
    if 1 < len(network.outputs) <= _MAX_TICKS:
        axes.hlines(ends[:-1] - 0.5, *extent[:2], color=GREY, linewidth=0.5)
    if weights.size <= 120 and columns <= 24:
        for (row, column), weight in np.ndenumerate(weights):
            colour = "white" if abs(int(weight)) > 0.55 * limit else INK
            axes.text(column, row, str(weight or ""), color=colour, ha="center", va="center", fontsize=8)
    axes.spines[:].set_visible(True)
    figure.colorbar(
        image, ticks=[-limit, 0, limit - 1], pad=0.015, aspect=min(height, 3) * 8, shrink=min(3 / height, 1)
    )
    return figure, down == across == 1


def boundary(model: Model, data: Dataset | None) -> Figure | None:
    """What a model of two columns predicts everywhere, under the rows of `data`."""
    columns, classes = model.encoder.columns, model.target.classes
    if len(columns) != 2:
        return None
    if data is not None:
        data = data.take(plotted_rows(len(data)))
    seen = [None if data is None else _places(column, data.named([column.name])[0]) for column in columns]
    limits = [_limits(model, column, places) for column, places in zip(columns, seen, strict=True)]
    work = max(model.network.nonzero_weights, len(model.network.needed_features), 1)
    side = int(np.clip((_GRID_WORK / work) ** 0.5, 60, _GRID))
    mesh = np.meshgrid(*(low + (np.arange(side) + 0.5) * (high - low) / side for low, high in limits))
    values = tuple(
        Coded(np.rint(places.ravel()).astype(np.int32), column.levels)
        if isinstance(column, Category)
        else places.ravel()
        for column, places in zip(columns, mesh, strict=True)
    )
    answers = answers_for(model, Dataset(tuple(model.encoder.names), values), None, 0, scores=False)

    figure, axes = plot(8.4, 5.2, grid=False)
    placing = {
        "extent": (*limits[0], *limits[1]),
        "origin": "lower",
        "aspect": "auto",
        "interpolation": "none",
    }
    labels = None if data is None else data.labels
    if model.task.classifies:
        palette = _palette(len(classes))
        axes.imshow((0.72 + 0.28 * palette)[answers.reshape(side, side)], **placing)
        colours = palette[labels.positions_in(classes)] if isinstance(labels, Coded) else None
        if len(classes) <= _MAX_LEGEND:
            dots = [Line2D([], [], marker="o", linestyle="", color=tuple(colour)) for colour in palette[:-1]]
            figure.legend(
                dots,
                [short(name) for name in classes],
                loc="outside right upper",
                title=short(model.target.name),
            )
    else:
        image = axes.imshow(model.target.values(answers).reshape(side, side), **placing)
        colours = image.to_rgba(labels) if isinstance(labels, np.ndarray) else None
        figure.colorbar(image, label=short(model.target.name), pad=0.015)
    if seen[0] is not None and seen[1] is not None:
        size = float(np.clip(9000 / len(seen[0]), 9, 50))
        axes.scatter(seen[0], seen[1], size, colours, edgecolors="white", linewidths=0.3, rasterized=True)
    axes.set(xlim=limits[0], ylim=limits[1])
    for axis, column in zip((axes.xaxis, axes.yaxis), columns, strict=True):
        axis.set_label_text(short(column.name, 60))
        if isinstance(column, Category):
            shown = range(0, len(column.levels), -(-len(column.levels) // 8))
            axis.set_ticks(shown, [short(column.levels[index], 14) for index in shown])
    return figure


def _places(column: Number | Category, values: Values) -> np.ndarray:
    """Where values lie along an axis. Those that have no place are NaN."""
    if isinstance(column, Category) and isinstance(values, Coded):
        positions = values.positions_in(column.levels)
        return np.where(
            positions < 0,
            np.nan,
            positions + np.random.default_rng(len(column.name)).uniform(-0.3, 0.3, len(values)),
        )
    assert isinstance(values, np.ndarray)
    return values


def _limits(model: Model, column: Number | Category, places: np.ndarray | None) -> tuple[float, float]:
    """The stretch that the rows cover, within the one that the encoding tells apart."""
    if isinstance(column, Category):
        return -0.5, len(column.levels) - 0.5
    bounds = model.network.input_range
    low, high = (_least_value(column, end) for end in (bounds.start, bounds.stop))
    for other in model.encoder.numbers:
        if other.name == column.minus:
            low, high = low + _least_value(other, bounds.start), high + _least_value(other, bounds.stop)
    if places is not None and len(known := places[np.isfinite(places)].clip(low, high)) and np.ptp(known):
        low, high = float(known.min()), float(known.max())
    return low - 0.06 * (high - low), high + 0.06 * (high - low)


def _palette(classes: int) -> np.ndarray:
    """[class, RGB], and then black for a class that the model lacks."""
    if classes == 2:
        colours = to_rgba_array([BLUE, ORANGE])
    elif classes <= _MAX_LEGEND:
        colours = colormaps["tab10" if classes <= 10 else "tab20"](np.arange(classes))
    else:
        # Steps of the golden ratio keep neighbouring classes far apart.
        colours = colormaps["turbo"](np.arange(classes) * 0.618034 % 1)
    return np.vstack([colours[:, :3], [0, 0, 0]])
