"""Signs that a column's usual encoding loses something. Only such columns get a trial in another form."""

import numpy as np

from ...model import Coded, Encoder, Number
from .dataset import Dataset

_FEWEST_GAPS, _CLEAR_DEVIATIONS = 3, 4
# A difference is this many times narrower than its column, and a column over decades spans this ratio.
_NARROWER, _DECADES = 5, 50
_MAX_PAIRED = 1000


def telling_gaps(data: Dataset, signs: np.ndarray) -> list[str]:
    """Columns whose empty cells go with unusual [row, sign] values, the clearest first."""
    signs = (signs - signs.mean(axis=0)) / (signs.std(axis=0) + 1e-30)
    found = {}
    for name, values in zip(data.names, data.columns, strict=True):
        if not isinstance(values, Coded):
            gaps = np.isnan(values)
            if _FEWEST_GAPS <= gaps.sum() <= len(gaps) - _FEWEST_GAPS:
                found[name] = np.abs(signs[gaps].sum(axis=0)).max() / np.sqrt(len(gaps) * gaps.var())
    return _above(found, _CLEAR_DEVIATIONS)


def near_pairs(data: Dataset, encoder: Encoder) -> dict[str, str]:
    """Columns that nearly equal an earlier one, up to an offset, and that one. The nearest come first."""
    numbers = encoder.numbers[:_MAX_PAIRED]
    if len(numbers) < 2:
        return {}
    values = np.column_stack([_values(data, column) for column in numbers])
    ends = np.nanquantile(values, [0.02, 0.5, 0.98], axis=0)
    tamed = np.where(np.isnan(values), ends[1], values).clip(ends[0], ends[2])
    tamed -= tamed.mean(axis=0)
    products = tamed.T @ tamed
    distances = products.diagonal()[:, None] + products.diagonal() - 2 * products
    found, references = {}, {}
    for place, column in enumerate(numbers[1:], 1):
        nearest = int(distances[place, :place].argmin())
        difference = values[:, place] - values[:, nearest]
        if spread := _spread(difference[~np.isnan(difference)]):
            found[column.name] = (ends[2, place] - ends[0, place]) / spread
            references[column.name] = numbers[nearest].name
    return {name: references[name] for name in _above(found, _NARROWER)}


def over_decades(data: Dataset, columns: list[Number]) -> list[str]:
    """Columns of positive values of which many are tiny beside the largest, the widest first."""
    found = {}
    for column in columns:
        values = _values(data, column)
        positive = values[values > 0]
        if len(np.unique(positive)) > 10 and np.mean(values < 0) < 0.05:
            low, high = np.quantile(positive, [0.1, 0.99])
            found[column.name] = np.log(high) - np.log(low)
    return _above(found, np.log(_DECADES))


def saturating(data: Dataset, encoder: Encoder) -> list[str]:
    """Columns with several values beyond their range, those with the most first."""
    return _above(encoder.surprises(data.named(encoder.names)).saturated, 1)


def _values(data: Dataset, column: Number) -> np.ndarray:
    values = np.asarray(data.named([column.name])[0], np.float64)
    return np.where(np.isfinite(values), values, np.nan)


def _spread(values: np.ndarray) -> float:
    """The range of the bulk, or of all values if the bulk is one value."""
    if not len(values):
        return 0
    return float(np.ptp(np.quantile(values, [0.02, 0.98])) or values.std())


def _above(found: dict[str, float] | dict[str, int], bar: float) -> list[str]:
    return sorted((name for name in found if found[name] > bar), key=lambda name: -found[name])
