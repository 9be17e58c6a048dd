"""The islands of whole models as a checkpoint holds them, and their reading by another release."""

import logging
import math
from typing import Any, Generic, TypeVar

import msgspec
from msgspec import Struct, msgpack

from ...model import InputError

Fit = TypeVar("Fit")


class Member(Struct, Generic[Fit], frozen=True):
    """A candidate: its genes, its own F and CR, what fitting it gave, and its loss."""

    genes: list[int]
    rates: list[float]
    fit: Fit
    loss: float


class Colony(Struct, Generic[Fit]):
    """One island, after so many generations.

    `arrived` has the trials of the next that are done, by place. `founders` are genes for its first members.
    """

    members: list[Member[Fit]] = []
    generation: int = 0
    migrated_at: int = 0
    loss_at_last_migration: float = math.inf
    arrived: dict[int, Member[Fit]] = {}
    founders: list[list[int]] = []


class Migrants(Struct, Generic[Fit], frozen=True):
    """The members that have left one island for another after a generation."""

    generation: int
    source: int
    destination: int
    members: list[Member[Fit]]


class StagePlan(Struct, frozen=True):
    """What gives a stage's genes and losses their meaning.

    `genes` names the field of the recipe that each moves, by so many `spreads`, from the `centre`. A loss is
    over so many `folds`. Migrants leave after each of the generations `migrations`.
    """

    genes: list[str]
    spreads: list[float]
    centre: Any
    folds: int
    members: int
    generations: int
    migrations: list[int]


class SavedStage(Struct, Generic[Fit]):
    """A stage of the search.

    `tried` has every candidate's generation, island and place, and the candidate without its networks.
    """

    plan: StagePlan
    colonies: list[Colony[Fit]]
    under_way: list[Migrants[Fit]] = []
    tried: list[tuple[int, int, int, Member[Any]]] = []


def opened(stored: Any, plan: StagePlan, kind: type, islands: int) -> SavedStage[Any]:
    """The `stored` stage, whose fits are of the type `kind`, or a new one.

    Of a stage that was made to another plan, only the genes go on. They are matched by name.
    """
    fresh = SavedStage(plan, [Colony() for _ in range(islands)])
    if stored is None:
        return fresh
    packed = msgpack.encode(stored)
    try:
        old = msgpack.decode(packed, type=SavedStage[Any])
        if old.plan == msgpack.decode(msgpack.encode(plan), type=StagePlan) and len(old.colonies) == islands:
            return msgpack.decode(packed, type=SavedStage[kind])  # pyright: ignore[reportInvalidTypeForm]
    except msgspec.ValidationError:
        raise InputError(
            "cannot resume from the checkpoint: its islands do not fit this run. It is left as it is"
        ) from None
    logging.getLogger("pisigma").info(
        "The checkpoint is from another release, so its members are fitted again"
    )
    for colony, earlier in zip(fresh.colonies, old.colonies, strict=False):
        members = sorted(earlier.members or earlier.arrived.values(), key=lambda member: member.loss)
        named = [dict(zip(old.plan.genes, member.genes, strict=False)) for member in members]
        colony.founders = [[genes.get(name, 0) for name in plan.genes] for genes in named[: plan.members]]
    return fresh
