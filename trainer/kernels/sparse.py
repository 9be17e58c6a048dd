"""The sparse integer model on blocks of rows."""

from typing import NamedTuple

import numpy as np

from ...model import Arithmetic, Network
from .forward import multiply, narrow
from .lanes import BLOCK, load, splat, store
from .packing import aligned_zeros, blocks_for
from .target import kernel


class Formats(NamedTuple):
    """An `Arithmetic` as the kernels read it, for a network of so many `outputs`."""

    outputs: int
    unit_shift: int
    unit_limit: int
    product_shift: int
    product_limit: int
    keeps_sign: int

    @classmethod
    def of(cls, arithmetic: Arithmetic, outputs: int) -> "Formats":
        units = arithmetic.unit_shift, arithmetic.unit_range.stop
        products = arithmetic.product_shift, arithmetic.product_range.stop
        return cls(outputs, *units, *products, int(arithmetic.keeps_sign))


class Sums(NamedTuple):
    """A sparse network. Each `*_ends` gives, for each output, term or unit, where its members end.

    After each term, the score is shifted by its `halvings`.
    """

    term_ends: np.ndarray
    unit_ends: np.ndarray
    weight_ends: np.ndarray
    features: np.ndarray
    weights: np.ndarray
    halvings: np.ndarray


@kernel
def sparse_scores(
    form: Formats, sums: Sums, features: np.ndarray, block: np.ndarray, scores: np.ndarray
) -> None:
    """Fill the [output, row] `scores` from [feature, row] values, a `block` of rows at a time."""
    count, rows = features.shape
    one = np.uintp(1)
    for row in range(0, rows, BLOCK):
        for feature in range(count):
            store(block, feature * BLOCK, load(features, feature * rows + row))
        term = unit = weight = np.uintp(0)
        for output in range(form.outputs):
            score = splat(0)
            while term < sums.term_ends[output]:
                product, first = splat(0), unit
                while unit < sums.unit_ends[term]:
                    value = splat(0)
                    while weight < sums.weight_ends[unit]:
                        value += load(block, sums.features[weight] * BLOCK) * sums.weights[weight]
                        weight += one
                    value = narrow(value, form.unit_shift, form.unit_limit, form.keeps_sign)
                    product = value if unit == first else multiply(form, product, value)
                    unit += one
                score = score + product >> sums.halvings[term]
                term += one
            store(scores, output * rows + row, score)


def scores_of(form: Formats, sums: Sums, features: np.ndarray) -> np.ndarray:
    """[row, output] scores of [feature, row] values."""
    rows = features.shape[1]
    padded = np.zeros((len(features), blocks_for(rows) * BLOCK), np.int16)
    padded[:, :rows] = features
    scores = np.empty((form.outputs, padded.shape[1]), np.int32)
    sparse_scores(form, sums, padded, aligned_zeros((len(features), BLOCK), np.int32), scores)
    return scores.T[:rows]


def sums_of(network: Network) -> Sums:
    """Over the network's `read_features`. An output's finest terms come first."""
    outputs = [sorted(terms, key=lambda term: -term.shift) for terms in network.outputs]
    terms = [term for own in outputs for term in own]
    units = [unit for term in terms for unit in term.units]
    term_ends, unit_ends, weight_ends = (
        np.cumsum(list(map(len, parts)), dtype=np.uintp)
        for parts in (outputs, (t.units for t in terms), units)
    )
    features = np.searchsorted(network.read_features, [feature for unit in units for feature in unit])
    weights = np.array([weight for unit in units for weight in unit.values()], np.int32)
    halvings = np.concatenate([-np.diff([*(term.shift for term in own), 0]) for own in outputs])
    return Sums(term_ends, unit_ends, weight_ends, features, weights, halvings)
