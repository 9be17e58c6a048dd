"""Typed columns from arrays and data frames, and the rule that tells categories from numbers."""

import math
import numbers
from collections.abc import Collection, Sequence
from contextlib import suppress
from types import NoneType
from typing import Any, Literal

import numpy as np

from ...model import Coded, InputError, Values
from ...support.limits import MAX_CATEGORIES, MAX_CELLS
from .dataset import sorted_levels

FEW_CODES = 12
_MAX_TEXT_CODES = 32


def columns_of(table: Any) -> list[np.ndarray]:
    """The columns of a data frame, or of anything that scikit-learn takes as a 2-D array, sparse or dense."""
    if hasattr(table, "columns") and 0 not in table.shape:
        import narwhals

        frame = narwhals.from_native(table, eager_only=True)
        return [
            column.to_numpy()
            if column.dtype.is_numeric() or (column.dtype == narwhals.Boolean and not column.null_count())
            else _objects(column)
            for column in frame.iter_columns()
        ]
    # The table reader imports this file, and must start without these.
    from scipy.sparse import issparse
    from sklearn.utils.validation import check_array

    array = np.asarray(table, dtype=object) if isinstance(table, list) else table
    checked: Any = check_array(array, accept_sparse="csc", dtype=None, ensure_all_finite=False)  # pyright: ignore
    if issparse(checked) and math.prod(checked.shape) > MAX_CELLS:
        raise InputError(f"the matrix has {math.prod(checked.shape):,} cells, and the limit is {MAX_CELLS:,}")
    return list(checked.T.toarray() if issparse(checked) else checked.T)


def typed(column: np.ndarray, name: str, categorical: bool | None) -> Values:
    """Numbers or categories. With `categorical` None, the cells decide."""
    if column.dtype.kind in "iufb" and not categorical:
        return column
    cells = column.tolist()
    for kind in set(map(type, cells)):
        if not issubclass(kind, str | bytes | numbers.Real | np.bool_ | NoneType):
            raise TypeError(
                f"column {name!r}: argument must be a string or a real number, not {kind.__name__!r}"
            )
    distinct = {cell for cell in set(cells) if cell is not None and cell == cell}
    if not (_are_categories(cells, distinct) if categorical is None else categorical):
        try:
            return np.array([np.nan if cell is None else float(cell) for cell in cells])
        except ValueError as error:
            raise InputError(f"column {name!r} holds numbers, but: {error}") from None
    levels = sorted_levels(set(map(_level_name, distinct)))
    if len(levels) > MAX_CATEGORIES and categorical is None:
        raise InputError(f"column {name!r} has {len(levels):,} categories; the limit is {MAX_CATEGORIES:,}")
    place = {level: code for code, level in enumerate(levels)}
    codes = {cell: place[_level_name(cell)] for cell in distinct}
    return Coded(np.array([codes.get(cell, -1) for cell in cells], np.int32), levels)


def column_kind(values: np.ndarray, word_rows: int, words: int) -> Literal["words", "mixed", "numbers"]:
    """What a column is, if `word_rows` of its rows hold `words` different words. `values` is NaN in those.

    Words make categories where they are the rule, or a fair share beside a few codes: 2, 4, "more".
    """
    known = values[~np.isnan(values)]
    codes = np.unique(known)
    if not len(known) or (word_rows > len(known) and words >= len(codes)):
        return "words"
    few_codes = len(codes) <= min(FEW_CODES, len(known) / 2) and np.all(codes == np.floor(codes))
    return "mixed" if few_codes and word_rows >= max(3, 0.15 * len(values)) else "numbers"


def _are_categories(cells: Sequence[Any], distinct: Collection[Any]) -> bool:
    if not all(isinstance(cell, str | bytes) for cell in distinct):
        return False
    spelled = {}
    for cell in distinct:
        with suppress(ValueError):
            spelled[cell] = float(cell)
    # A file holds only text, but here someone chose to store these few numbers as text.
    if sum(map(math.isfinite, spelled.values())) <= _MAX_TEXT_CODES:
        return True
    words = set(distinct).difference(spelled)
    values = np.array([spelled.get(cell, np.nan) for cell in cells])
    return column_kind(values, sum(cell in words for cell in cells), len(words)) != "numbers"


def _level_name(cell: Any) -> str:
    """A code is the same category whether it comes as 1 or, beside missing values, as 1.0."""
    return str(int(cell)) if isinstance(cell, float) and cell.is_integer() else str(cell)


def marked(categorical: str | Sequence[str | int] | None, names: Sequence[str]) -> Collection[str]:
    """The names that `categorical` gives as `"all"`, as names, or as positions from 0."""
    if isinstance(categorical, str):
        categorical = names if categorical == "all" else [categorical]
    chosen = set()
    for item in () if categorical is None else categorical:
        if isinstance(item, numbers.Integral) and 0 <= int(item) < len(names):
            item = names[int(item)]
        if item not in names:
            raise InputError(f"categorical names {item!r}, which is not a column")
        chosen.add(item)
    return chosen


def _objects(column: Any) -> np.ndarray:
    values = np.array(column.to_list(), dtype=object)
    values[column.is_null().to_numpy()] = None
    return values
