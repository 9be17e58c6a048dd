"""The checkpoint file: finished steps of the search, and the islands as they last stood."""

import hashlib
import itertools
import time
from os import PathLike
from pathlib import Path
from typing import Any

import msgspec
import numpy as np
from msgspec import Struct

from ...model import Encoder, InputError
from ...support.files import check_output, write_atomically

_MAGIC = b"pisigma-checkpoint "
_HEADER, _FIRST_HEADER = _MAGIC + b"2\n", _MAGIC + b"1\n"
_DIGEST_BYTES = 32
_SECONDS_BETWEEN_SAVES = 2.0
_MAX_SHARE_OF_TIME = 0.01


class SavedIsland(Struct, forbid_unknown_fields=True):
    """An island of integer weights. Without `losses`, its members must be measured."""

    number: int
    genes: bytes
    losses: list[int]
    rates: list[list[float]]
    random: int
    generation: int
    evaluations: int
    loss_at_last_migration: int
    curve: list[tuple[int, int]]


class SavedRun(Struct, forbid_unknown_fields=True):
    """The contents of a checkpoint.

    `data` and `settings` say which run this is. `island_count` holds even if the ranks change. `stages` has
    the search's islands, and `islands` those of integers, which end at `generations`. The last two fields say
    what of a version 1 file has yet to be migrated.
    """

    data: str
    settings: dict[str, str]
    island_count: int
    results: dict[str, list[float] | bytes] = {}
    islands: list[SavedIsland] = []
    generations: int | None = None
    encoder: Encoder | None = None
    encoding_notes: tuple[str, ...] = ()
    stages: dict[str, Any] = {}
    has_first_fingerprint: bool = False
    is_of_first_release: bool = False


class Checkpoint:
    """A run's finished work, and the file that it goes to.

    With no path it only remembers. Only rank 0's has a path.
    """

    def __init__(self, saved: SavedRun, path: str | PathLike[str] | None = None) -> None:
        self.saved, self.path = saved, path
        self.next_save = time.monotonic() + _SECONDS_BETWEEN_SAVES

    @property
    def due(self) -> bool:
        return self.path is not None and time.monotonic() >= self.next_save

    def save(self, began: float | None = None) -> None:
        """`began` is when the work of saving started, if that was before this call."""
        if self.path is None:
            return
        began = began or time.monotonic()
        body = msgspec.msgpack.encode(self.saved)
        write_atomically(self.path, _HEADER + hashlib.sha256(body).digest() + body)
        now = time.monotonic()
        self.next_save = now + max(_SECONDS_BETWEEN_SAVES, (now - began) / _MAX_SHARE_OF_TIME)


def resume(path: str | PathLike[str], fresh: SavedRun) -> SavedRun:
    """What `path` holds for the run that `fresh` describes, or `fresh` if there is no such file yet."""
    check_output(path)
    if not Path(path).exists():
        return fresh
    try:
        saved = _read(Path(path))
        # Version 1 did not note whether its usual interval was given.
        intervals = saved.settings.get("interval"), fresh.settings.get("interval")
        if saved.is_of_first_release and intervals == ("20", "None"):
            saved.settings["interval"] = "None"
        for name, value in fresh.settings.items():
            if saved.settings.get(name, value) != value:
                raise InputError(
                    f"it was made with other settings: {name} was {saved.settings[name]}, not {value}"
                )
    except (InputError, msgspec.DecodeError, OSError) as error:
        raise refusal(path, str(error)) from None
    return saved


def refusal(path: str | PathLike[str], reason: str) -> InputError:
    return InputError(f"cannot resume from the checkpoint {path}: {reason}. It is left as it is")


def saved_settings(path: str | PathLike[str]) -> dict[str, str]:
    """The settings in a checkpoint, or none if it cannot be read. `resume` then says why."""
    try:
        return _read(Path(path)).settings if Path(path).is_file() else {}
    except (InputError, msgspec.DecodeError, OSError):
        return {}


def check_islands(saved: SavedRun, count: int, allowed: range, members: int) -> None:
    """The kernels trust what they are given, and a checkpoint may come from another release."""

    def fits(number: int, island: SavedIsland) -> bool:
        genes = np.frombuffer(island.genes, np.int8)
        return (
            (island.number, len(genes), len(island.losses) or members) == (number, members * count, members)
            and [len(pair) for pair in island.rates] == [2] * members
            and allowed[0] <= genes.min(initial=0) <= genes.max(initial=0) <= allowed[-1]
        )

    if len(saved.islands) != saved.island_count or not all(itertools.starmap(fits, enumerate(saved.islands))):
        raise InputError(
            "cannot resume from the checkpoint: its islands do not fit this run. It is left as it is"
        )


def _read(path: Path) -> SavedRun:
    with path.open("rb") as file:
        if (header := file.read(len(_HEADER))) not in (_HEADER, _FIRST_HEADER):
            raise InputError(
                "it has an unknown version" if header.startswith(_MAGIC) else "it is not a checkpoint"
            )
        digest, body = file.read(_DIGEST_BYTES), file.read()
    if hashlib.sha256(body).digest() != digest:
        raise InputError("it is damaged")
    saved = msgspec.msgpack.decode(body, type=SavedRun)
    if header == _FIRST_HEADER:
        saved.has_first_fingerprint = saved.is_of_first_release = True
        saved.settings.setdefault("effort", "1")
    return saved
