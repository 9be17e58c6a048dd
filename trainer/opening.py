"""The start of a training run: the problem and the checkpoint, from rank 0 to every rank."""

import logging
from dataclasses import fields
from typing import Any

from ..model import InputError
from .cluster.checkpoint import Checkpoint, Saved, resume
from .dataset import Dataset
from .examples import Examples
from .first_release import split_for
from .fits import PLAIN_ISLANDS
from .job import Job
from .problem import Problem, fingerprint, prepare
from .settings import Settings
from .split import Split

_log = logging.getLogger("pisigma")
# These decide where and for how long a run goes on, and not what it finds.
_INCIDENTAL = "jobs", "checkpoint", "time_limit", "master_worker"


def begin(data: Dataset | None, job: Job, split: Split | None) -> tuple[Problem, Examples | None]:
    """Open the checkpoint, and give every rank the problem. Only rank 0 gets all of its rows."""
    settings, team = job.settings, job.team

    own = _essential(settings), settings.master_worker, settings.checkpoint is None
    if not all(team.everyone(team.share(own) == own)):
        raise InputError("the ranks were given different options, but they all train one model")

    def get_ready() -> tuple[list[tuple[Problem, Saved]], Examples]:
        assert data is not None
        problem, examples = prepare(
            data, settings, split or split_for(data, settings.split, settings.checkpoint)
        )
        return [(problem, _saved(job, problem, examples, data))], examples

    shared, examples = team.on_root(get_ready) or ([], None)
    [(problem, saved)] = team.share(shared)
    job.checkpoint = Checkpoint(saved, settings.checkpoint if team.rank == 0 else None)
    return problem, examples


def given_settings(settings: Settings) -> dict[str, Any]:
    """Those that differ from the defaults, as a model's history holds them."""
    usual = _essential(Settings().checked())
    return {
        name: _spelled(name, value) for name, value in _essential(settings).items() if value != usual[name]
    }


def _spelled(name: str, value: object) -> object:
    if isinstance(value, tuple):
        return (":" if name == "raw_range" else ",").join(map(str, value))
    return str(value) if isinstance(value, dict) else value


def _saved(job: Job, problem: Problem, examples: Examples, data: Dataset) -> Saved:
    settings, ranks = job.settings, 1 if job.settings.master_worker else job.team.size
    # One process gives the same model on any machine, so its threads do not count.
    threads = job.team.threads if ranks > 1 else 1
    islands = settings.islands or max(threads, 1 if settings.method == "thesis" else PLAIN_ISLANDS)
    ignored = settings.ignored(area=bool(settings.max_luts))
    saved = Saved(
        "", {name: str(v) for name, v in _essential(settings).items() if name not in ignored}, islands
    )
    if settings.checkpoint is not None:
        saved.settings["the board's capacity"] = str(job.room)
        saved.data = fingerprint(problem, examples, data.weights)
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
