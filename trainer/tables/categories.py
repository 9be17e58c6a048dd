"""Cells as categories or classes."""

from collections import Counter, defaultdict
from collections.abc import Collection, Mapping, Sequence

import numpy as np
import polars as pl

from ...model import Coded
from ...support.wording import quoted
from ..data.dataset import sorted_levels
from .grid import Grid
from .spelling import is_number, tidy, unsigned_zero, value_key


def coded(column: pl.Series) -> Coded:
    """The column's tidied cells. No spelling counts as missing yet."""
    cells = column.cast(pl.String)
    distinct = cells.drop_nulls().unique()
    codes = cells.cast(pl.Enum(distinct)).to_physical().cast(pl.Int32).fill_null(-1).to_numpy()
    return respelled(Coded(codes, tuple(distinct)), {cell: unsigned_zero(tidy(cell)) for cell in distinct})


def respelled(values: Coded, spellings: Mapping[str, str | None]) -> Coded:
    """The values with some levels renamed, or missing where the new name is None. Levels end up sorted."""
    renamed = [spellings.get(level, level) for level in values.levels]
    levels = sorted_levels({level for level in renamed if level is not None})
    position = {level: index for index, level in enumerate(levels)}
    codes = np.array([-1 if level is None else position[level] for level in [*renamed, None]], np.int32)
    return Coded(codes[values.codes], levels)


def without(values: Coded, missing: Collection[str]) -> Coded:
    return respelled(values, dict.fromkeys(missing_levels(values, missing)))


def missing_levels(values: Coded, missing: Collection[str]) -> set[str]:
    """The levels that are among `missing`. A number matches by value, as -999.0 does -999."""
    numbers = {value_key(text) for text in missing if is_number(text)}
    return {level for level in values.levels if level in missing or (numbers and value_key(level) in numbers)}


def level_counts(values: Coded) -> dict[str, int]:
    counts = np.bincount(values.codes + 1, minlength=len(values.levels) + 1)[1:]
    return dict(zip(values.levels, counts.tolist(), strict=True))


def settle_spellings(grid: Grid, index: int, values: Coded, choice: str | None) -> Coded:
    """Merge or keep levels that differ only in spelling, or stop and ask which."""
    if choice == "keep":
        return values
    counts = Counter(level_counts(values))
    commonest: dict[str, str] = {}
    merged = {level: commonest.setdefault(value_key(level), level) for level, _ in counts.most_common()}
    variants = [level for level, usual in merged.items() if level != usual]
    if variants and choice is None:
        row = int(np.argmax(values.positions_in(variants) >= 0))
        variant = values.levels[values.codes[row]]
        how = "letter case" if variant.casefold() == merged[variant].casefold() else "spelling"
        raise grid.fault(
            row,
            f"{quoted(variant)} and {quoted(merged[variant])} in column {grid.quoted(index)} differ "
            f"only in {how}. Give --spellings merge if they are one value, or --spellings keep if two",
        )
    return respelled(values, merged)


def spelled_as(values: Coded, known: Sequence[str]) -> dict[str, str]:
    """For each new level that is another spelling of just one of the `known` levels, that level."""
    by_key = defaultdict(list)
    for level in known:
        by_key[value_key(level)].append(level)
    alike = {level: by_key[value_key(level)] for level in set(values.levels).difference(known)}
    return {level: found[0] for level, found in sorted(alike.items()) if len(found) == 1}
