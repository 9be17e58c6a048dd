"""What a user can say about a table. Light to import: the command line's help needs it."""

from dataclasses import dataclass
from typing import Literal


@dataclass(frozen=True, kw_only=True)
class ReadOptions:
    """The options for reading a table. Columns go by name or 1-based position, and None means automatic."""

    label: str | None = None
    drop: tuple[str, ...] = ()
    keep: tuple[str, ...] = ()
    categorical: tuple[str, ...] = ()
    group: str | None = None
    task: str = "auto"
    spellings: Literal["merge", "keep"] | None = None
    missing: tuple[str, ...] = ()
    header: bool | None = None
    skip_lines: int = 0
    separator: str | None = None
    decimal: Literal[".", ","] | None = None
    encoding: str | None = None
    sheet: str | None = None
