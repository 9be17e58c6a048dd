"""The start of a training run: the training set and the checkpoint, from rank 0 to every rank."""

import logging
from dataclasses import fields
from typing import Any

from ..model import InputError
from .cluster.checkpoint import Checkpoint, SavedRun, resume
from .data.dataset import Dataset
from .data.examples import Examples
from .data.first_release import split_for
from .data.room import CoreRoom, Room, cores_for
from .data.splits import Split
from .data.training_set import TrainingSet, fingerprint, prepare
from .job import Job
from .settings import Settings

_log = logging.getLogger("pisigma")
# These decide where and for how long a run goes on, and not what it finds.
_INCIDENTAL = "jobs", "checkpoint", "time_limit", "master_worker"
# A path says nothing. What a run keeps of that model is in its data's fingerprint and in its room.
_INCIDENTAL += ("like",)


def begin(data: Dataset | None, job: Job, split: Split | None) -> tuple[TrainingSet, Examples | None]:
    """Open the checkpoint, and give every rank the training set. Only rank 0 gets all of its rows."""
    settings, workers = job.settings, job.workers

    own = _essential(settings), settings.master_worker, settings.checkpoint is None, settings.like is None
    if not all(workers.everyone(workers.share(own) == own)):
        raise InputError("the ranks were given different options, but they all train one model")

    def get_ready() -> tuple[list[tuple[TrainingSet, SavedRun]], Examples]:
        assert data is not None
        training_set, examples = prepare(
            data, settings, split or split_for(data, settings.split, settings.checkpoint)
        )
        return [(training_set, _saved(job, training_set, examples, data))], examples

    shared, examples = workers.on_root(get_ready) or ([], None)
    [(training_set, saved)] = workers.share(shared)
    job.room = _room(job, training_set)
    job.checkpoint = Checkpoint(saved, settings.checkpoint if workers.rank == 0 else None)
    return training_set, examples


def given_settings(settings: Settings) -> dict[str, Any]:
    """Those that differ from the defaults, as a model's history holds them."""
    usual = _essential(Settings().checked())
    return {
        name: _spelled(name, value)
        for name, value in _essential(settings).items()
        if value not in (usual[name], None)
    }


def _spelled(name: str, value: object) -> object:
    if isinstance(value, tuple):
        return (":" if name == "raw_range" else ",").join(map(str, value))
    return str(value) if isinstance(value, dict) else value


def _room(job: Job, training_set: TrainingSet) -> Room | None:
    old, asked = training_set.like, job.settings.capacity
    cores = cores_for(old, str(asked) if asked else None, job.lanes, job.fill) if old else []
    if job.capacity:
        cores.append(CoreRoom(job.capacity, job.lanes, job.fill))
    return Room(tuple(cores)) if cores else None


def _saved(job: Job, training_set: TrainingSet, examples: Examples, data: Dataset) -> SavedRun:
    settings, ranks = job.settings, 1 if job.settings.master_worker else job.workers.size
    # One process gives the same model on any machine, so its threads do not count.
    threads = job.workers.threads if ranks > 1 else 1
    islands = settings.islands or max(threads, settings.preset.islands)
    ignored = settings.ignored(area=bool(settings.max_luts))
    saved = SavedRun(
        "", {name: str(v) for name, v in _essential(settings).items() if name not in ignored}, islands
    )
    if settings.checkpoint is not None:
        room = _room(job, training_set)
        saved.settings["the core's room"] = room.description if room else "unlimited"
        saved.data = fingerprint(training_set, examples, data.weights)
        saved = resume(settings.checkpoint, saved)
        if saved.results or saved.islands:
            _log.info("Resuming from %s", settings.checkpoint)
    if ranks > saved.island_count and not settings.max_luts:
        _log.warning(
            f"{ranks - saved.island_count} of the {ranks} ranks have no island, so they only search. "
            f"To use them throughout, give --islands {ranks} or --master-worker."
        )
    return saved


def _essential(settings: Settings) -> dict[str, object]:
    return {
        field.name: getattr(settings, field.name)
        for field in fields(settings)
        if field.name not in _INCIDENTAL
    }
