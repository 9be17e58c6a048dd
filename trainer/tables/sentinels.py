"""Numbers that a logger writes for no reading, such as -999 and 65535."""

import re
from collections.abc import Iterable

import numpy as np

from ...model import Coded, Values
from .association import explained_share, thinned

# The limits of 8, 16 and 32 bits. A converter's 1023 or 4095 is a reading that saturated.
_INTEGER_LIMITS = {"127", "128", "255", "32767", "32768", "65535", "2147483647", "2147483648", "4294967295"}
_OVERFLOW = 1e30
_MAX_SENTINELS = 3
_FEW_VALUES = 5
# About 2.5 standard errors, squared.
_SIGNIFICANT = 6


def sentinels(column: np.ndarray) -> list[float]:
    """The values that both look like a code and stand apart from all the readings.

    Real peaks are not such numbers, and a floor or a ceiling has readings close to it.
    """
    ends = np.fmin.reduce(column, initial=np.inf), np.fmax.reduce(column, initial=-np.inf)
    if not any(_is_suspect(end, int(np.count_nonzero(column == end))) for end in ends):
        return []
    values, counts = np.unique(column[np.isfinite(column)], return_counts=True)
    if len(values) <= _FEW_VALUES:
        return []
    # Suspects are peeled off both ends, while enough readings remain to judge them by.
    low = _suspects(values, counts)
    high = len(values) - 1 - _suspects(values[low:][::-1], counts[low:][::-1])
    gaps, span = np.diff(values), values[high] - values[low]
    below = gaps[:low] > span
    if low and values[low - 1] < 0 <= values[low] and counts[low - 1] > 2:
        # Where no reading is negative, a smaller gap will do.
        below[-1] = gaps[low - 1] > min(span, 10 * np.median(gaps[low:high]))
    apart_below = np.logical_or.accumulate(below[::-1])[::-1]
    apart_above = np.logical_or.accumulate(gaps[high:] > span)
    return [*values[:low][apart_below].tolist(), *values[high + 1 :][apart_above].tolist()]


def missing_sentinels(columns: Iterable[Values], labels: Values) -> list[float]:
    """The inputs' codes that can be taken as missing throughout the table.

    A code stays a value if it tells of the label, as an open sensor's does, or if another column reaches it.
    """
    numeric = [(column, sentinels(column)) for column in columns if not isinstance(column, Coded)]
    codes = {code for _, found in numeric for code in found}
    for column, found in [*numeric, *([] if isinstance(labels, Coded) else [(labels, [])])]:
        if codes:
            others = column[~np.isin(column, found)]
            low, high = np.fmin.reduce(others), np.fmax.reduce(others)
            codes -= {code for code in codes if low <= code <= high}
            codes -= {code for code in found if _is_informative(column == code, labels)}
    return sorted(codes)


def spelled_sentinel(code: float) -> str:
    return repr(code).removesuffix(".0")


def _is_informative(marked: np.ndarray, labels: Values) -> bool:
    rows = np.concatenate([thinned(np.flatnonzero(side)) for side in (marked, ~marked)])
    return explained_share(marked[rows], labels[rows]) * len(rows) > _SIGNIFICANT


def _suspects(values: np.ndarray, counts: np.ndarray) -> int:
    most = min(_MAX_SENTINELS, len(values) - _FEW_VALUES)
    return next((at for at in range(most) if not _is_suspect(values[at], counts[at])), most)


def _is_suspect(value: float, rows: int) -> bool:
    digits = f"{abs(value):.{10 if float(value).is_integer() else 7}g}".replace(".", "")
    if abs(value) >= _OVERFLOW or re.fullmatch(r"99+|([1-8])\1{2,}", digits) or digits in _INTEGER_LIMITS:
        # 1.27 and 9.9 are everyday readings.
        return abs(value) >= 99 or value < 0
    return value < 0 and (rows > 2 or len(digits.strip("0")) == 1)
