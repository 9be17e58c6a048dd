"""The dense integer model on one block of rows."""

from typing import Any

import numpy as np

from .lanes import BLOCK, Lanes, dot4, greatest, least, splat, store
from .packing import PackedShape
from .target import inline, routine


@routine
def find_starts(layout: PackedShape, genes: np.ndarray, starts: np.ndarray) -> None:
    """Each unit's first partial sum: its bias, less what the inputs' offset will add."""
    for unit in range(len(starts)):
        first = unit * layout.fan_in
        weights = genes[first + 1 : first + layout.fan_in]
        weight_sum = np.int32(0)
        for index in range(len(weights)):
            weight_sum = np.int32(weight_sum + weights[index])
        starts[unit] = genes[first] * layout.one - weight_sum * layout.offset


@inline
def _plane_sum(
    layout: PackedShape, rows: np.ndarray, plane: int, genes: np.ndarray, unit: int, sums: Lanes
) -> Lanes:
    row_at, gene_at = plane * layout.groups * BLOCK, unit * layout.fan_in + 1
    for group in range(layout.groups):
        sums = dot4(sums, rows, row_at + group * BLOCK, genes, gene_at + 4 * group)
    return sums


@inline
def unit_sum(
    layout: PackedShape, rows: np.ndarray, block: int, genes: np.ndarray, starts: np.ndarray, unit: int
) -> Lanes:
    start, last = starts[np.uintp(unit)], (block + 1) * layout.planes - 1
    if layout.planes == 1:
        return _plane_sum(layout, rows, block, genes, unit, splat(start))
    sums = splat(0)
    for plane in range(block * layout.planes, last + 1):
        sums = _plane_sum(layout, rows, plane, genes, unit, sums << layout.plane_bits)
    return sums + start


@inline
def narrow(values: Lanes, shift: int, limit: int, keeps_sign: int) -> Lanes:
    lowest = least(values, 1) if keeps_sign else splat(-limit)
    return least(greatest(values >> shift, greatest(lowest, -limit)), limit - 1)


@inline
def unit_value(
    layout: PackedShape, rows: np.ndarray, block: int, genes: np.ndarray, starts: np.ndarray, unit: int
) -> Lanes:
    sums = unit_sum(layout, rows, block, genes, starts, unit)
    return narrow(sums, layout.unit_shift, layout.unit_limit, layout.keeps_sign)


@inline
def multiply(layout: Any, product: Lanes, factor: Lanes) -> Lanes:
    return narrow(product * factor, layout.product_shift, layout.product_limit, layout.keeps_sign)


@routine
def store_scores(
    layout: PackedShape,
    rows: np.ndarray,
    block: int,
    genes: np.ndarray,
    starts: np.ndarray,
    scores: np.ndarray,
) -> None:
    """Fill `scores`, as [output, row of the block]."""
    for output in range(layout.outputs):
        score, product, first = splat(0), splat(0), 0
        for term, end in enumerate(layout.term_ends):
            for unit in range(first, end):
                value = unit_value(layout, rows, block, genes, starts, output * layout.units + unit)
                product = value if unit == first else multiply(layout, product, value)
            score = score + product >> layout.halvings[term]
            first = end
        store(scores, output * BLOCK, score)
