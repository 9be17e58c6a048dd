"""The schema that a later table must fit."""

from collections.abc import Collection, Mapping, Sequence
from dataclasses import dataclass, field
from functools import cached_property

from ...model import Reading
from .spelling import name_key


@dataclass(frozen=True)
class Schema:
    """What a model knows of its training table. In training it is empty.

    `columns` are those that the model reads, each with its categories, or None for numbers. A table
    may lack the `unread` ones, which have no weight.
    """

    columns: Mapping[str, Sequence[str] | None] = field(default_factory=dict)
    label: str = ""
    classes: Sequence[str] = ()
    header: Sequence[str] = ()
    reading: Reading = field(default_factory=Reading)
    named: bool = True
    unread: Collection[str] = ()

    @cached_property
    def needed(self) -> list[str]:
        return [name for name in self.columns if name not in self.unread]

    @cached_property
    def keys(self) -> set[str]:
        return set(map(name_key, [*self.header, *self.columns, self.label])) if self.columns else set()

    @cached_property
    def values(self) -> set[str]:
        return {*self.classes, *self.reading.missing}.union(*filter(None, self.columns.values()))
