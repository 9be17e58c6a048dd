"""A shape and a table's rows, laid out as the integer kernels read them."""

from collections.abc import Callable, Sequence
from typing import NamedTuple

import numpy as np

from ...model import Arithmetic, Network, Shape
from ...model.dense import aligned_terms, dense_weights
from .lanes import BLOCK
from .target import ISA

_CACHE_LINE = 64
_ROWS_AT_ONCE = 64 * BLOCK


class PackedShape(NamedTuple):
    """A shape as the kernels read it.

    An input is offset to be unsigned and cut into `planes` of bytes, the highest first. Rows are stored as
    [block, plane, group of four inputs, row, 4]. After each term, the score is shifted by its `halvings`.
    """

    outputs: int
    units: int
    fan_in: int
    groups: int
    planes: int
    plane_bits: int
    offset: int
    one: int
    unit_shift: int
    unit_limit: int
    product_shift: int
    product_limit: int
    keeps_sign: int
    term_ends: np.ndarray
    halvings: np.ndarray


def layout_of(shape: Shape) -> PackedShape:
    return _layout(shape.arithmetic, shape.outputs, shape.fan_in, [(order, 0) for order in shape.orders])


def densely(network: Network) -> tuple[PackedShape, np.ndarray]:
    """The layout and the [output, unit, feature] weights with which the kernels compute a sparse network."""
    slots, _ = aligned_terms(network)
    fan_in = len(network.features)
    layout = _layout(network.arithmetic, len(network.outputs), fan_in, slots)
    return layout, dense_weights(network, range(fan_in), fan_in)


def _layout(
    arithmetic: Arithmetic, outputs: int, fan_in: int, terms: Sequence[tuple[int, int]]
) -> PackedShape:
    """`terms` are each term's order and shift, the largest shifts first."""
    # AVX2 adds pairs of products in 16 bits, which whole bytes times 8-bit weights could saturate.
    plane_bits = 7 if ISA == "avx2" and arithmetic.weight_bits == 8 else 8
    orders, shifts = np.array(terms, np.int64).T
    return PackedShape(
        outputs=outputs,
        units=int(orders.sum()),
        fan_in=fan_in,
        groups=-(-(fan_in - 1) // 4),
        planes=-(-arithmetic.feature_bits // plane_bits),
        plane_bits=plane_bits,
        offset=-arithmetic.feature_range.start,
        one=arithmetic.one,
        unit_shift=arithmetic.unit_shift,
        unit_limit=arithmetic.unit_range.stop,
        product_shift=arithmetic.product_shift,
        product_limit=arithmetic.product_range.stop,
        keeps_sign=int(arithmetic.keeps_sign),
        term_ends=orders.cumsum(),
        halvings=shifts - np.append(shifts[1:], 0),
    )


def blocks_for(count: int) -> int:
    return -(-count // BLOCK)


def aligned_zeros(dims: tuple[int, ...], dtype: type) -> np.ndarray:
    """Zeros that start on a cache line. A vector load across two lines costs twice as much."""
    size = int(np.prod(dims)) * np.dtype(dtype).itemsize
    raw = np.zeros(size + _CACHE_LINE, np.uint8)
    start = -raw.ctypes.data % _CACHE_LINE
    return raw[start : start + size].view(dtype).reshape(dims)


def padded(values: np.ndarray, dtype: type) -> np.ndarray:
    """`values`, flat, and then zeros up to a whole number of blocks."""
    result = aligned_zeros((blocks_for(values.size) * BLOCK,), dtype)
    result[: values.size] = values.reshape(-1)
    return result


def gene_rows(count: int, genes: int) -> np.ndarray:
    """Room for `count` weight vectors. A last group of four may read three bytes past its unit."""
    return aligned_zeros((count, blocks_for(genes + 3) * BLOCK), np.int8)


def pack(layout: PackedShape, inputs: np.ndarray, features: Callable[[np.ndarray], np.ndarray]) -> np.ndarray:
    """The rows of `inputs`, whose [row, feature] values `features` gives in a new array."""
    packed = aligned_zeros((blocks_for(len(inputs)), layout.planes, layout.groups, BLOCK), np.uint32)
    for first in range(0, len(inputs), _ROWS_AT_ONCE):
        unsigned = features(inputs[first : first + _ROWS_AT_ONCE]).T[1:].view(np.uint16)
        unsigned += layout.offset
        fan, rows = unsigned.shape
        octets = np.zeros((layout.groups * 4, blocks_for(rows) * BLOCK), np.uint8)
        for plane in range(layout.planes):
            shift = layout.plane_bits * (layout.planes - 1 - plane)
            octets[:fan, :rows] = (unsigned >> shift) & (1 << layout.plane_bits) - 1
            words = np.zeros(octets[::4].shape, np.uint32)
            for byte in range(4):
                words |= np.left_shift(octets[byte::4], 8 * byte, dtype=np.uint32)
            blocks = words.reshape(layout.groups, blocks_for(rows), BLOCK).swapaxes(0, 1)
            packed[first // BLOCK :][: len(blocks), plane] = blocks
    return packed
