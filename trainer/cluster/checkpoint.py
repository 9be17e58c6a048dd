"""The checkpoint file: finished steps of the search, and the islands as they last stood."""

import hashlib
import itertools
import time
from os import PathLike
from pathlib import Path

import msgspec
import numpy as np
from msgspec import Struct

from ...model import InputError, Shape
from ...support.files import check_output, write_atomically

_MAGIC = b"pisigma-checkpoint "
_HEADER = _MAGIC + b"1\n"
_DIGEST_BYTES = 32
_SECONDS_BETWEEN_SAVES = 2.0
_MAX_SHARE_OF_TIME = 0.01


class SavedIsland(Struct, forbid_unknown_fields=True):
    """An island as a checkpoint holds it."""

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

    `data` and `settings` say which run this is. `island_count` holds even if the ranks change.
    """

    data: str
    settings: dict[str, str]
    island_count: int
    results: dict[str, list[float] | bytes] = {}
    islands: list[SavedIsland] = []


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
        for name, value in fresh.settings.items():
            if saved.settings.get(name, value) != value:
                raise InputError(
                    f"it was made with other settings: {name} was {saved.settings[name]}, not {value}"
                )
        if saved.data != fresh.data:
            raise InputError("it was made from other data")
    except (InputError, msgspec.DecodeError, OSError) as error:
        raise InputError(f"cannot resume from the checkpoint {path}: {error}. It is left as it is") from None
    return saved


def saved_settings(path: str | PathLike[str]) -> dict[str, str]:
    """The settings in a checkpoint, or none if it cannot be read. `resume` then says why."""
    try:
        return _read(Path(path)).settings if Path(path).is_file() else {}
    except (InputError, msgspec.DecodeError, OSError):
        return {}


def check_islands(saved: SavedRun, shape: Shape, members: int) -> None:
    """The kernels trust what they are given, and a checkpoint may come from another release."""

    def fits(number: int, island: SavedIsland) -> bool:
        genes, allowed = np.frombuffer(island.genes, np.int8), shape.weight_range
        return (
            (island.number, len(genes), len(island.losses)) == (number, members * shape.weights, members)
            and [len(pair) for pair in island.rates] == [2] * members
            and allowed[0] <= genes.min() <= genes.max() <= allowed[-1]
        )

    if len(saved.islands) != saved.island_count or not all(itertools.starmap(fits, enumerate(saved.islands))):
        raise InputError(
            "cannot resume from the checkpoint: its islands do not fit this run. It is left as it is"
        )


def _read(path: Path) -> SavedRun:
    with path.open("rb") as file:
        if (header := file.read(len(_HEADER))) != _HEADER:
            raise InputError(
                "it has an unknown version" if header.startswith(_MAGIC) else "it is not a checkpoint"
            )
        digest, body = file.read(_DIGEST_BYTES), file.read()
    if hashlib.sha256(body).digest() != digest:
        raise InputError("it is damaged")
    return msgspec.msgpack.decode(body, type=SavedRun)
