"""Choosing each column's encoding from the training rows."""

import functools
import math
from collections.abc import Mapping

import numpy as np
from msgspec import Struct
from msgspec.structs import replace

from ...model import Category, Coded, Encoder, InputError, Number
from ...model.arithmetic import input_one, input_range
from ...model.encoding import rough_log2
from .dataset import Dataset, sorted_levels

# Quantiles of this many random rows are as good as those of all rows.
_SAMPLE_ROWS = 20_000
_SCALE_BITS = 4
_GULF = 16
_FEW_VALUES = 10
# New rows reach beyond the farthest training row, and the more so the longer its tail is.
_LEAST_HEADROOM, _MOST_HEADROOM = 1.3, 6


class ColumnForm(Struct, frozen=True, omit_defaults=True):
    """How a number's encoding departs from the usual one. With `whole_range`, no training row saturates."""

    flags_missing: bool = False
    minus: str | None = None
    logarithm: bool = False
    whole_range: bool = False


def fit_encoder(data: Dataset, input_bits: int, forms: Mapping[str, ColumnForm] | None = None) -> Encoder:
    """An encoder for the columns that vary. A constant column cannot help, so it is not read."""
    fitted = [
        _fit_category(name, values)
        if isinstance(values, Coded)
        else _fit_form(name, data, input_bits, forms[name])
        if forms and name in forms
        else _fit_number(name, values, input_bits)
        for name, values in zip(data.names, data.columns, strict=True)
    ]
    columns = tuple(column for column in fitted if column)
    if not columns:
        raise InputError(
            f"no column varies over the {len(data)} sample(s), so there is nothing to learn from"
        )
    return Encoder(input_bits, columns)


def _fit_category(name: str, values: Coded) -> Category | None:
    seen = np.flatnonzero(np.bincount(values.codes + 1))
    if len(seen) < 2:
        return None
    return Category(name, sorted_levels(values.levels[code - 1] for code in seen if code))


def _fit_form(name: str, data: Dataset, input_bits: int, form: ColumnForm) -> Number:
    values = np.asarray(data.named([name])[0], np.float64)
    # A column may vary only in being missing.
    constant = float(values[np.isfinite(values)][:1].sum())
    own = _fit_number(name, values, input_bits) or Number(name, constant, 1, constant, None)
    if form.minus is not None:
        with np.errstate(invalid="ignore"):
            values = values - np.asarray(data.named([form.minus])[0])
    if form.logarithm:
        values = rough_log2(values[values > 0])
    scaled = _fit_number(name, values, input_bits, form.whole_range) or own
    return replace(
        own,
        centre=scaled.centre,
        scale=scaled.scale,
        flags_missing=form.flags_missing,
        minus=form.minus,
        logarithm=form.logarithm,
    )


def _fit_number(name: str, values: np.ndarray, input_bits: int, whole_range: bool = False) -> Number | None:
    known = values.astype(np.float64, copy=False)
    low, high = float(known.min(initial=np.inf)), float(known.max(initial=-np.inf))
    if not math.isfinite(high - low):
        known = known[np.isfinite(known)]
        low, high = float(known.min(initial=np.inf)), float(known.max(initial=-np.inf))
    if not 1e-290 < high - low:
        return None
    if max(-low, high) > 1e150:
        raise InputError(f"column {name!r} holds {max(low, high, key=abs):g}, which is too large to scale")
    sample = known if len(known) <= _SAMPLE_ROWS else np.append(known[_sampled_rows(len(known))], [low, high])
    sample = np.sort(sample)
    first, last = near_range(sample)
    near = sample[(first <= sample) & (sample <= last)]
    # A code such as -9999 can be too common to pass for an outlier, and must saturate all the same.
    centre, reach = _range(near if 0.1 <= len(near) / len(sample) <= 0.95 else sample, input_bits)
    if whole_range:
        distances = np.abs(sample - centre)
        tail = distances.max() / max(np.quantile(distances, 0.98), distances.max() / _MOST_HEADROOM)
        reach = float(distances.max() * max(tail, _LEAST_HEADROOM))
    bounds = input_range(input_bits)
    if np.all((sample == low) | (sample == high)):
        scale = 2 * input_one(input_bits) / (high - low)
    else:
        scale = len(bounds) / (2 * reach)
    centre, scale = short_fractions(centre - (bounds.start + bounds.stop) / 2 / scale, scale)
    whole = max(-low, high) < 2**31 and all(np.all(part == np.floor(part)) for part in (sample, known))
    median = float(sample[(len(sample) - 1) // 2])
    return Number(name, centre, scale, median, (int(low), int(high)) if whole else None)


def near_range(values: np.ndarray) -> tuple[float, float]:
    """The values' range, less a few distinct ones that lie many times that range away from the rest."""
    distinct = np.unique(values)
    if len(distinct) < _FEW_VALUES:
        return float(distinct[0]), float(distinct[-1])
    edge, gaps = len(distinct) // _FEW_VALUES, np.diff(distinct) / _GULF
    below = np.flatnonzero(gaps[:edge] > distinct[-edge - 1] - distinct[1 : edge + 1])
    above = np.flatnonzero(gaps[-edge:] > distinct[-edge - 1 : -1] - distinct[edge])
    return float(distinct[below.max(initial=-1) + 1]), float(distinct[above.min(initial=edge) - edge - 1])


@functools.lru_cache(1)
def _sampled_rows(rows: int) -> np.ndarray:
    return np.sort(np.random.default_rng(0).integers(rows, size=_SAMPLE_ROWS))


def short_fractions(centre: float, scale: float) -> tuple[float, float]:
    """Few significant bits make a raw-input core's constant multiplier small, and the floats exact."""
    fraction, exponent = math.frexp(scale)
    grid = math.ldexp(1, -exponent - _SCALE_BITS)
    return round(centre / grid) * grid, math.ldexp(round(fraction * 2**_SCALE_BITS), exponent - _SCALE_BITS)


def _range(sample: np.ndarray, input_bits: int) -> tuple[float, float]:
    """The middle and the half-width of the values that will not saturate, from a sorted `sample`."""
    p1, p10, p90, p99 = sample[np.rint(np.array([0.01, 0.1, 0.9, 0.99]) * (len(sample) - 1)).astype(int)]
    # Outliers and long tails must not use up the resolution that the bulk of the rows needs.
    bulk = p90 - p10
    low, high = (max(p1, p10 - 2 * bulk), min(p99, p90 + 2 * bulk)) if bulk else (p1, p99)
    tamed = sample.clip(low, high) if low < high else sample
    centre, extent = float(tamed.mean()), float(np.ptp(tamed))
    # With fewer bits, rounding costs more than saturation does, so the range narrows.
    reach = float((tamed / extent).std()) * extent * min(1.44 + 0.32 * input_bits, 4)
    if not low < high:
        # A column that is nearly constant says all that it has to say in its rare values.
        reach = max(reach, float(np.median(np.abs(sample[sample != low] - centre))))
    if input_bits < 8:
        reach = min(reach, float(np.abs(sample - centre).max()))
    return centre, reach
