"""What a model remembers of its training, for the report. Prediction never reads it.

It holds no time, path or count of ranks, so equal runs give equal files.
"""

from typing import Annotated

from msgspec import Meta, Struct

Setting = str | int | float | bool | None
# Bounded, so that the report can plot whatever loads.
Count = Annotated[int, Meta(ge=0, le=2**62)]
Size = Annotated[int, Meta(ge=1, le=2**62)]
Figure = Annotated[float, Meta(ge=-1e100, le=1e100)]


class Attempt(Struct, frozen=True, forbid_unknown_fields=True):
    """A candidate that the search tried.

    `orders` are those of its output with the most terms, and `links` counts its thresholds and gates. `score`
    is its validation accuracy, or R² for regression.
    """

    orders: tuple[Size, ...]
    links: Count
    weights: Size
    decay: Figure
    score: Figure


class History(Struct, frozen=True, forbid_unknown_fields=True, kw_only=True):
    """The record of a model's training.

    `settings` were given, and `chosen` are the options that come nearest to the recipe without a search.
    `curves` has each island's best loss for each row, at the `generations` listed. `encoding` says where that
    is not the usual one. The last of the `attempts` is the chosen one.
    """

    settings: dict[str, Setting] = {}
    chosen: dict[str, Setting] = {}
    encoding: tuple[str, ...] = ()
    rows: Count = 0
    evaluations: Count = 0
    generations: tuple[Count, ...] = ()
    curves: tuple[tuple[Figure, ...], ...] = ()
    attempts: tuple[Attempt, ...] = ()
