"""The layout of the network's diagram. What does not fit is stood in for by a count."""

from typing import NamedTuple

from ...model import Model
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


def diagram(model: Model) -> Diagram:
    """The first output. The others have the same form."""
    shape, names = model.shape, feature_names(model)
    features = _abridged(range(shape.fan_in), _MAX_FEATURES)
    terms = [
        None if term is None else _abridged(shape.terms[term], _MAX_UNITS)
        for term in _abridged(range(len(shape.orders)), _MAX_TERMS)
    ]
    slots = sum(len(units or [None]) + 0.4 for units in terms) - 0.4
    height = _PITCH * max(len(features) * 0.8, slots, 3)

    nodes, edges, inputs = [], [], {}
    for place, feature in enumerate(features):
        y = _TOP + height * (place + 0.5) / len(features)
        if feature is None:
            nodes.append(Node("gap", _INPUT_X - 30, y, f"{shape.fan_in - len(features) + 1:,} more"))
        else:
            inputs[feature] = Node("input", _INPUT_X, y, short(names[feature]))
    score = Node("score", _SCORE_X, _TOP + height / 2, "+")
    pitch = min(height / slots, 2 * _PITCH)
    y = score.y - pitch * (slots - 1) / 2
    for units in terms:
        if units is None:
            nodes.append(Node("gap", _PRODUCT_X - 50, y, f"{len(shape.orders) - len(terms) + 1} more terms"))
            y += 1.4 * pitch
            continue
        product = Node("product", _PRODUCT_X, y + pitch * (len(units) - 1) / 2, "Π")
        nodes.append(product)
        edges.append(Edge(product, score))
        for unit in units:
            if unit is None:
                first, last = units[0] or 0, units[-1] or 0
                nodes.append(Node("gap", _UNIT_X, y, f"{last - first + 2 - len(units)} more"))
            else:
                nodes.append(node := Node("unit", _UNIT_X, y, "Σ"))
                weights = model.network.weights[0, unit] / shape.weight_range.stop
                edges += [
                    Edge(start, node, weights[index]) for index, start in inputs.items() if weights[index]
                ]
                edges.append(Edge(node, product))
            y += pitch
        y += 0.4 * pitch
    return Diagram(_TOP + height + 8, [*inputs.values(), *nodes, score], edges, score, _caption(model))


def _abridged(items: range, most: int) -> list[int | None]:
    """All the items, or the first ones, None for a gap, and the last."""
    return list(items) if len(items) <= most else [*items[: most - 2], None, items[-1]]


def _caption(model: Model) -> list[str]:
    classes, name = model.target.classes, short(output_names(model)[0], 14)
    if model.task.outputs > 1:
        return [f"score for {name}", f"{len(classes) - 1:,} more like it;", "the largest wins"]
    if model.task.classifies:
        return [f"above 0: {short(classes[-1], 14)}", f"else: {short(classes[0], 16)}"]
    return ["scaled, it gives", name]
