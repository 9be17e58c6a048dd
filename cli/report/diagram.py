"""The layout of the network's diagram. What does not fit is stood in for by a count."""

from collections.abc import Sequence
from typing import NamedTuple

from ...model import Model
from ...model.summary import divisor_of, orders_of
from .pictures import feature_names, output_names
from .text import short

_PITCH, _TOP = 30, 44
_INPUT_X, _UNIT_X, _PRODUCT_X, _SCORE_X = 195, 410, 510, 610
_MAX_FEATURES, _MAX_TERMS, _MAX_UNITS = 12, 4, 3


class Node(NamedTuple):
    """A node of the diagram. `kind` is input, unit, product, score or gap."""

    kind: str
    x: float
    y: float
    text: str


class Edge(NamedTuple):
    """A line between two nodes. `weight` runs from -1 to 1, and is None on a fixed connection."""

    start: Node
    end: Node
    weight: float | None = None


class Diagram(NamedTuple):
    height: float
    nodes: list[Node]
    edges: list[Edge]
    score: Node
    caption: list[str]


def output_rows(model: Model) -> list[tuple[str, str, int]]:
    """Each output's name, its terms and its count of weights."""
    return [
        (name, orders_of(terms), sum(len(unit) for term in terms for unit in term.units))
        for name, terms in zip(output_names(model), model.network.outputs, strict=True)
    ]


def diagram(model: Model) -> Diagram:
    """The first output, and the features that it reads."""
    own, names = model.network.outputs[0], feature_names(model)
    read = sorted({feature for term in own for unit in term.units for feature in unit}) or [0]
    features = _abridged(read, _MAX_FEATURES)
    shown = [None if number is None else own[number] for number in _abridged(range(len(own)), _MAX_TERMS)]
    terms = [_abridged(range(len(term.units)), _MAX_UNITS) if term else [None] for term in shown]
    slots = sum(len(units) + 0.4 for units in terms) - 0.4
    height = _PITCH * max(len(features) * 0.8, slots, 3)

    nodes, edges, inputs = [], [], {}
    for place, feature in enumerate(features):
        y = _TOP + height * (place + 0.5) / len(features)
        if feature is None:
            nodes.append(Node("gap", _INPUT_X - 30, y, f"{len(read) - len(features) + 1:,} more"))
        else:
            inputs[feature] = Node("input", _INPUT_X, y, short(names[feature]))
    score = Node("score", _SCORE_X, _TOP + height / 2, "+")
    pitch = min(height / slots, 2 * _PITCH)
    y = score.y - pitch * (slots - 1) / 2
    for term, units in zip(shown, terms, strict=True):
        if term is None:
            nodes.append(Node("gap", _PRODUCT_X - 50, y, f"{len(own) - len(terms) + 1} more terms"))
            y += 1.4 * pitch
            continue
        product = Node("product", _PRODUCT_X, y + pitch * (len(units) - 1) / 2, "Π")
        nodes.append(product)
        if term.shift:
            nodes.append(Node("gap", product.x, product.y - 22, divisor_of(term)))
        edges.append(Edge(product, score))
        for unit in units:
            if unit is None:
                nodes.append(Node("gap", _UNIT_X, y, f"{len(term.units) - len(units) + 1} more"))
            else:
                nodes.append(node := Node("unit", _UNIT_X, y, "Σ"))
                weights, limit = term.units[unit], model.network.arithmetic.weight_range.stop
                edges += [
                    Edge(start, node, weights[at] / limit) for at, start in inputs.items() if at in weights
                ]
                edges.append(Edge(node, product))
            y += pitch
        y += 0.4 * pitch
    return Diagram(_TOP + height + 8, [*inputs.values(), *nodes, score], edges, score, _caption(model))


def _abridged(items: Sequence[int], most: int) -> list[int | None]:
    """All the items, or the first ones, None for a gap, and the last."""
    return list(items) if len(items) <= most else [*items[: most - 2], None, items[-1]]


def _caption(model: Model) -> list[str]:
    classes, name = model.target.classes, short(output_names(model)[0], 14)
    if model.task.outputs > 1:
        return [f"score for {name}", f"{len(classes) - 1:,} more scores;", "the largest wins"]
    if model.task.classifies:
        return [f"above 0: {short(classes[-1], 14)}", f"else: {short(classes[0], 16)}"]
    return ["scaled, it gives", name]
