"""Encodings that cost a frozen core no multiplier: a column's own range, or a window of its raw bits."""

import math
from collections.abc import Sequence

import numpy as np
from msgspec.structs import replace

from ...model import Encoder, Number, Values
from ...model.arithmetic import input_range
from ...model.raw import RawPort
from .scaling import near_range, short_fractions

_TAIL, _SAMPLED = 0.001, 20_000
_USUAL_BITS, _MOST_BITS = 8, 16


def extent(values: np.ndarray) -> tuple[float, float]:
    """The range of a column's values, less its outliers."""
    known = values[:: len(values) // _SAMPLED + 1]
    known = known[np.isfinite(known)]
    if not len(known):
        return 0.0, 0.0
    ends = near_range(known)
    low, high = np.quantile(known.clip(*ends), [_TAIL, 1 - _TAIL]).tolist()
    return (low, high) if low < high else ends


def spanning(usual: Encoder, columns: Sequence[Values], bits: int | None, is_raw: bool) -> Encoder:
    """The encoder whose inputs span each column's range, so that their top bits tell the most.

    A raw column gets the window that holds its training range.
    """
    windows = {}
    for column in usual.numbers:
        if is_raw and column.integers:
            # Gates can pass over two top bits for less than saturating the others costs.
            windows[column.name] = _window(usual, column.integers[0], column.integers[1], slack=4)
    widths = [size.bit_length() - 1 for _, size in windows.values()]
    widths += [_USUAL_BITS] * (len(windows) < len(usual.numbers))
    bits = bits or min(max([2, *widths]), _MOST_BITS)

    def spanned(column: Number, values: np.ndarray) -> Number:
        if column.name in windows:
            start, size = windows[column.name]
            return _cut(column, start, size, bits)
        low, high = extent(values)
        if not high - low > 1e-280:
            return column
        if column.integers and high - low < 2**bits:
            return _cut(column, round(low), 1 << round(high - low).bit_length(), bits)
        scale = 2**bits / (high - low)
        centre, scale = short_fractions(low - input_range(bits).start / scale, scale)
        return replace(column, centre=centre, scale=scale)

    own = (
        spanned(column, np.asarray(values, float)) if isinstance(column, Number) else column
        for column, values in zip(usual.columns, columns, strict=True)
    )
    return replace(usual, input_bits=bits, columns=tuple(own))


def cut_to_top_bits(encoder: Encoder) -> Encoder:
    """The nearest encoder whose integer columns need no multiplier in a core that takes them raw."""
    bounds = input_range(encoder.input_bits)

    def cut(column: Number) -> Number:
        if not column.integers:
            return column
        ends = np.clip(column.centre + np.array([bounds.start, bounds.stop]) / column.scale, *column.integers)
        return _cut(column, *_window(encoder, math.ceil(ends[0]), math.floor(ends[1]), 1), encoder.input_bits)

    columns = (cut(column) if isinstance(column, Number) else column for column in encoder.columns)
    return replace(encoder, columns=tuple(columns))


def _window(encoder: Encoder, low: int, high: int, slack: int) -> tuple[int, int]:
    """The start and the size, a power of two, of the least window over these values that needs no adder.

    It is the whole port if that is at most `slack` times as large, since then nothing saturates.
    """
    size = 2
    while (start := low - low % (size // 2)) + size <= high:
        size *= 2
    port = encoder.raw_range and RawPort(encoder).values
    return (port.start, len(port)) if port and size * slack >= len(port) else (start, size)


def _cut(column: Number, start: int, size: int, bits: int) -> Number:
    scale = 2**bits / size
    return replace(column, centre=start - input_range(bits).start / scale, scale=scale)
