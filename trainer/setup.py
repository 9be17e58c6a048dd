"""The start of a training run: the training set and the checkpoint, from rank 0 to every rank."""

import logging
from dataclasses import fields, replace
from os import PathLike
from typing import Any

from ..model import InputError, Model
from ..support.limits import MAX_EFFORT
from .cluster.checkpoint import Checkpoint, SavedRun, refusal, resume
from .data.dataset import Dataset
from .data.examples import Examples
from .data.first_release import first_fingerprint, split_for
from .data.like import earlier_model
from .data.room import CoreRoom, Room, cores_for
from .data.splits import Split
from .data.training_set import TrainingSet, fingerprint, prepare
from .job import Job
from .kernels.target import start_numba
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
        own_split, like = (
            split or split_for(data, settings.split, settings.checkpoint),
            earlier_model(settings.like),
        )
        saved = _saved(job, like)
        training_set, examples = prepare(data, settings, own_split, saved.encoder)
        if settings.checkpoint is not None:
            _check_data(settings.checkpoint, saved, data, training_set, examples)
        start_numba()
        return [(training_set, saved)], examples

    if workers.rank:
        # They would only be waiting for rank 0.
        start_numba()
    shared, examples = workers.on_root(get_ready) or ([], None)
    [(training_set, saved)] = workers.share(shared)
    job.room = _room(job, training_set.like)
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


def _room(job: Job, old: Model | None) -> Room | None:
    asked = job.settings.capacity
    cores = cores_for(old, str(asked) if asked else None, job.lanes, job.fill) if old else []
    if job.capacity:
        cores.append(CoreRoom(job.capacity, job.lanes, job.fill))
    return Room(tuple(cores)) if cores else None


def _saved(job: Job, like: Model | None) -> SavedRun:
    settings = job.settings
    ignored = settings.ignored(area=bool(settings.max_area))
    essential = {name: str(value) for name, value in _essential(settings).items() if name not in ignored}
    saved = SavedRun("", essential, _island_count(job))
    if settings.checkpoint is not None:
        room = _room(job, like)
        saved.settings["the core's room"] = room.description if room else "unlimited"
        saved = resume(settings.checkpoint, saved)
    _advise(job, saved.island_count)
    return saved


def _check_data(
    path: str | PathLike[str], saved: SavedRun, data: Dataset, known: TrainingSet, examples: Examples
) -> None:
    own = expected = fingerprint(data, known.like)
    if saved.has_first_fingerprint:
        arrays = examples.inputs.T, examples.labels, known.folds, data.weights
        expected = first_fingerprint(known.encoder, known.target, *arrays)
    if saved.data not in ("", expected):
        raise refusal(path, "it was made from other data")
    if saved.data:
        _log.info("Resuming from %s", path)
    saved.data, saved.has_first_fingerprint = own, False


def _island_count(job: Job) -> int:
    settings = job.settings
    if settings.islands or not settings.preset.textbook:
        return settings.islands or settings.islands_for_effort
    # One process gives the same model on any machine, so its threads do not count.
    alone = job.workers.size == 1 or settings.master_worker
    return max(1 if alone else job.workers.threads, settings.preset.islands)


def _advise(job: Job, islands: int) -> None:
    settings, ranks, threads = job.settings, job.workers.size, job.workers.threads
    if settings.preset.textbook:
        if ranks > islands and not settings.master_worker:
            _log.warning(
                f"{ranks - islands} of the {ranks} ranks have no island. "
                f"To use them, give --islands {ranks} or --master-worker."
            )
    elif ranks > 1 and not (settings.effort or settings.islands):
        if (effort := effort_for(threads, settings)) > 1:
            _log.warning(
                f"These {ranks} ranks can take --effort {effort}. "
                "Without it they give the model that one process would."
            )


def effort_for(threads: int, settings: Settings) -> int:
    """The least effort, in powers of two, that has a candidate waiting for each that is running."""
    effort = 1
    while replace(settings, effort=effort).islands_for_effort * settings.members < 2 * threads:
        effort *= 2
    return min(effort, MAX_EFFORT)


def _essential(settings: Settings) -> dict[str, Any]:
    return {
        field.name: getattr(settings, field.name)
        for field in fields(settings)
        if field.name not in _INCIDENTAL
    } | {"effort": settings.effort or 1}
