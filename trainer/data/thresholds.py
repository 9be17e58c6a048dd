"""Choosing functional links: the thresholds that a decision tree finds most useful."""

from collections import Counter, defaultdict
from collections.abc import Sequence
from typing import Any

import numpy as np
from msgspec.structs import replace

from ...model import Encoder, Link, Number, Values
from .examples import Examples
from .scaling import short_fractions

_MAX_CELLS = 1_000_000
_LEAVES = 400
# Alignment looks this many bits below an input, and tries these factors on its scale.
_FINER = 4
_ZOOMS = 1, 1.08, 1.16, 1.25


def ranked_links(examples: Examples, seed: int) -> list[Link]:
    """Thresholds on the inputs that have more than two values, the most useful first."""
    return [link for link, _ in _gains(examples, seed).most_common()]


def aligned(encoder: Encoder, columns: Sequence[Values], labelled: Examples, seed: int) -> Encoder:
    """Nearly the same encoder, but with the most useful thresholds on the edges between its integers.

    A link can then split the rows exactly where a tree on the unrounded values would.
    """
    finer = [replace(c, scale=c.scale * 2**_FINER) if isinstance(c, Number) else c for c in encoder.columns]
    inputs = Encoder(encoder.input_bits + _FINER, tuple(finer)).encode(columns)
    sources, cuts = encoder.input_columns, defaultdict(list)
    for link, gain in _gains(
        Examples(inputs, labelled.labels, labelled.weights, labelled.task), seed
    ).items():
        cuts[sources[link.source].name].append(((link.threshold + 1) / 2**_FINER, gain))
    moved = [
        _moved(c, *np.transpose(cuts[c.name])) if isinstance(c, Number) and c.name in cuts else c
        for c in encoder.columns
    ]
    return replace(encoder, columns=tuple(moved))


def _moved(column: Number, cuts: np.ndarray, gains: np.ndarray) -> Number:
    """`cuts` are in the column's present steps."""
    if column.keeps_integers_apart:
        return column
    values, shifts = column.centre + cuts / column.scale, np.arange(2**_FINER) / 2**_FINER / column.scale
    choices = [
        short_fractions(column.centre + shift, column.scale * zoom) for zoom in _ZOOMS for shift in shifts
    ]
    centres, scales = np.transpose(choices)[:, :, None]
    places = (values - centres) * scales
    centre, scale = choices[(np.abs(places - np.rint(places)) @ gains**2).argmin()]
    return replace(column, centre=float(centre), scale=scale)


def _gains(examples: Examples, seed: int) -> Counter[Link]:
    from sklearn.tree import DecisionTreeClassifier, DecisionTreeRegressor

    sample = examples.sample(max(_MAX_CELLS // examples.inputs.shape[1], 2000))[0]
    inputs = sample.inputs
    many_valued = ((inputs > inputs.min(axis=0)) & (inputs < inputs.max(axis=0))).any(axis=0)
    if not many_valued.any():
        return Counter()
    options: dict[str, Any] = {"max_leaf_nodes": _LEAVES, "min_samples_leaf": 2, "random_state": seed % 2**32}
    grower = DecisionTreeRegressor(**options)
    if examples.task.classifies:
        grower = DecisionTreeClassifier(criterion="entropy", **options)
    tree = grower.fit(inputs, sample.labels, sample.weights).tree_
    disorder = tree.impurity * tree.weighted_n_node_samples
    gains: Counter[Link] = Counter()
    for node in np.flatnonzero((tree.children_left >= 0) & many_valued[tree.feature.clip(min=0)]):
        link = Link(int(tree.feature[node]), int(np.floor(tree.threshold[node])))
        gains[link] += (
            disorder[node] - disorder[tree.children_left[node]] - disorder[tree.children_right[node]]
        )
    return gains
