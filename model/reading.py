"""What training settled about how a table is written."""

import math
from contextlib import suppress
from typing import Literal

from msgspec import Struct

DecimalMark = Literal[".", ","]


class Reading(Struct, frozen=True, forbid_unknown_fields=True, omit_defaults=True):
    """The training table's conventions, which later tables follow unless they plainly show their own.

    `decimals` has each column's mark, for a table that mixes the two. `decorations` has the text before and
    after a column's values. `real_labels` look like codes for no reading, and the user said they are not.
    """

    missing: tuple[str, ...] = ()
    decimal: DecimalMark | None = None
    decimals: dict[str, DecimalMark] = {}
    decorations: dict[str, tuple[str, str]] = {}
    real_labels: tuple[float, ...] = ()
    spellings: Literal["merge", "keep"] | None = None
    separator: str | None = None
    encoding: str | None = None
    sheet: str | None = None

    @property
    def missing_numbers(self) -> tuple[float, ...]:
        """The `missing` spellings that are finite numbers, in rising order. They hold for every column."""
        numbers = set()
        for text in self.missing:
            with suppress(ValueError):
                numbers.add(float(text.replace(",", "" if self.decimal == "." else ".")))
        return tuple(sorted(filter(math.isfinite, numbers)))
