"""Columns that identify a row and do not describe it: row numbers, IDs and timestamps.

In a file sorted by class, they would leak the label.
The values decide. A name only confirms what they suggest, since Id is also a current and t a temperature.
"""

import re

import numpy as np
import polars as pl

from ...model import Coded, Values
from .association import SAMPLE_ROWS, explained_share, quantile_bins, thinned
from .spelling import MISSING_TEXT, is_number, is_timestamp, tidy, wraps_number

_ID_NAME = re.compile(
    r"(.* )?(id|uuid|guid)|.* (no|nr)|id .*|index|idx|unnamed \d+|rowid|rownames?"
    r"|(row|line|record|serial|sample|sample code|case|sl|sr|s) (no|nr|num|number|index)"
)
_COUNTER_NAME = re.compile(
    r"|n|(.* )?(no|nr|num|number|key)|row|line|record|sample|seq|sequence|serial|obs|frame"
)
_DATE_NAME = re.compile(r"(.* )?(timestamp|time stamp|datetime|date|datum)( .*)?")
_CLOCK_NAME = re.compile(
    r"(.* )?(time|zeit|uptime|elapsed|epoch|millis|micros|ticks?)( .*)?|ts?( [mun]?s)?|ms"
)
_UNIX_TIMES = [(1e9 * 1000**power, 2.2e9 * 1000**power) for power in range(4)]
_SPREADSHEET_DAYS = 30_000, 60_000
_LONG_NUMBER = 100_000
_FEW_ROWS = 20

ROW_NUMBER, ID, TIMESTAMP = "a row number", "an ID", "a timestamp"


def text_identifier(name: str, column: pl.Series) -> str | None:
    """What a column of words is, if it is not categories."""
    if column.dtype.is_temporal():
        return TIMESTAMP
    sample = column.drop_nulls().head(SAMPLE_ROWS).cast(pl.String)
    cells = [cell for cell in map(tidy, sample) if cell not in MISSING_TEXT]
    if cells and sum(map(is_timestamp, cells[:100])) >= 0.9 * len(cells[:100]):
        return TIMESTAMP
    if cells and _ID_NAME.fullmatch(_words(name)):
        codes = np.unique(cells, return_inverse=True)[1]
        many = codes.max() >= _FEW_ROWS and len(codes) <= 4 * codes.max()
        if many or codes.max() + 1 == len(codes) or _in_runs(codes) or _evenly_repeated(codes):
            return ID
    numeric = sum(is_number(cell) or wraps_number(cell) for cell in cells)
    unique = len(set(cells)) >= (0.9 if len(cells) >= _FEW_ROWS else 1) * len(cells)
    return ID if unique and len(cells) > 5 and 2 * numeric < len(cells) else None


def number_identifier(name: str, values: np.ndarray, first: bool, labels: Values) -> str | None:
    """What a column of numbers is, if it is not a measurement. `first` is for a table's first column."""
    sample = values[:SAMPLE_ROWS]
    sample = sample[np.isfinite(sample)]
    if len(sample) < 3:
        return None
    # Physics writes t for time, and T for temperature.
    words, unnamed = _words(re.sub(r"^T$", "temperature", name)), first and not name
    whole, steps = bool(np.all(sample == np.floor(sample))), np.diff(sample)
    if _is_time(words, sample) and (np.all(steps >= 0) or _is_date(sample) or not _predicts(values, labels)):
        return TIMESTAMP
    many = len(sample) >= _FEW_ROWS
    if not whole:
        return TIMESTAMP if unnamed and many and np.all(steps > 0) else None
    called_id = bool(_ID_NAME.fullmatch(words))
    counter = called_id or unnamed or bool(name and _COUNTER_NAME.fullmatch(words))
    if counter and len(sample) > 3 - called_id and np.mean(steps == 1) >= 0.9:
        return ROW_NUMBER if np.all(steps > 0) or not _predicts(values, labels) else None
    distinct = len(np.unique(sample))
    unique = len(sample) >= 8 and distinct == len(sample) and len(np.unique(values)) == len(values)
    if unique and (np.all(steps == 1) or (many and np.ptp(values) == len(values) - 1)):
        return ROW_NUMBER
    # In regression, a column that only rises may be the input of a calibration.
    if unique and many and np.all(steps > 0) and (counter or isinstance(labels, Coded)):
        return ID
    if sample.min() < 0 or not (called_id or (counter and unique and many)):
        return None
    if np.all(steps > 0) or _in_runs(sample) or _evenly_repeated(values):
        return ID
    long = (called_id or unnamed) and np.median(sample) >= _LONG_NUMBER and distinct >= 0.9 * len(sample)
    return ID if long and not _predicts(values, labels) else None


def _is_time(words: str, sample: np.ndarray) -> bool:
    steps = np.diff(sample)
    # A logger's clock may stand still for some rows, or start again, but it seldom steps back.
    rising = np.count_nonzero(steps < 0) <= 0.1 * np.count_nonzero(steps > 0) > 0
    # A few settings in rising order are an experiment's plan.
    ticking = rising and (len(np.unique(sample)) >= _FEW_ROWS or bool(np.all(steps > 0)))
    unix = any(low < sample.min() and sample.max() < high for low, high in _UNIX_TIMES)
    days = _SPREADSHEET_DAYS[0] < sample.min() and sample.max() < _SPREADSHEET_DAYS[1]
    if _DATE_NAME.fullmatch(words) and (rising or unix or days):
        return True
    return bool((_CLOCK_NAME.fullmatch(words) and (ticking or unix)) or (rising and unix)) or _is_date(sample)


def _is_date(sample: np.ndarray) -> bool:
    """Whether the numbers are written as 20240131."""
    month, day = sample // 100 % 100, sample % 100
    fits = (19e6 < sample) & (sample < 21e6) & (month >= 1) & (month <= 12) & (day >= 1) & (day <= 31)
    return bool(np.all(fits & (sample == np.floor(sample))))


def _in_runs(values: np.ndarray) -> bool:
    """Whether each value holds for some rows and never returns, as a patient's or a recording's does."""
    stretches = 1 + np.count_nonzero(np.diff(values))
    return bool(1 < stretches <= min(len(values) / 2, 1.1 * len(np.unique(values))))


def _evenly_repeated(values: np.ndarray) -> bool:
    """Whether many values lie side by side, each as often as the next. Readings so close repeat unevenly."""
    distinct, counts = np.unique(values[np.isfinite(values)], return_counts=True)
    if len(distinct) < _FEW_ROWS:
        return False
    gaps = np.diff(distinct)
    return bool(np.ptp(counts) == 0 and np.count_nonzero(gaps == gaps.min()) >= _FEW_ROWS / 2)


def _predicts(values: np.ndarray, labels: Values) -> bool:
    """Whether the column says clearly more about the label than a row's place in the file does."""
    rows = thinned(np.flatnonzero(np.isfinite(values)))
    by_value, by_place = (explained_share(quantile_bins(key), labels[rows]) for key in (values[rows], rows))
    return by_value > max(by_place, 0) + 0.02 + 10 / len(rows)


def _words(name: str) -> str:
    """PassengerId and passenger_id both give "passenger id"."""
    return " ".join(re.findall(r"[^\W_]+", re.sub(r"(?<=[a-z])(?=[A-Z])", " ", name).lower()))
