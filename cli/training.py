"""The steps that `train` and `run` share: read the tables, train, save the model and score it."""

from collections.abc import Callable, Sequence
from contextlib import nullcontext
from dataclasses import dataclass, replace
from pathlib import Path
from typing import TYPE_CHECKING, Any

import msgspec

from ..hdl.flashable.layout import CoreLayout
from ..hdl.options import CoreOptions
from ..model import InputError, Model
from ..model.area import frozen_estimate
from ..model.program import Capacity, Fill
from ..model.summary import features_text, network_counts, terms_text, weights_text
from ..support.files import beside, check_output
from ..support.wording import counted
from ..trainer.cluster.stopping import Stop
from ..trainer.data.dataset import Dataset
from ..trainer.data.first_release import split_for
from ..trainer.data.like import check_like, earlier_model
from ..trainer.data.splits import Split
from ..trainer.settings import Settings
from ..trainer.tables import ReadOptions, Table, read_like, read_to_retrain, read_training
from .cluster import joined, stopping_on_signals
from .console import progress, say
from .pareto import FRONT_FILE, front_folder, write_front
from .scoring import score, surprise_lines
from .training_options import Scoring

if TYPE_CHECKING:
    from ..trainer.job import Job
    from ..trainer.search.front import FrontPoint

_DRAFT = "new"


@dataclass(frozen=True)
class Tables:
    """The rows to train on and to score on, as rank 0 holds them. `scored_on` says what `test` is.

    `like` is the model that `--like` names.
    """

    source: Table
    training: Dataset
    split: Split
    test: Dataset
    scored_on: str
    like: Model | None


@dataclass(frozen=True)
class Trained:
    """A model that is saved at `path`. `result` and `summary` are for `console.show`."""

    model: Model
    path: Path
    tables: Tables
    result: dict[str, Any]
    summary: list[tuple[str, str]]
    interrupted: bool


def train_and_save(
    source: str,
    outputs: Sequence[Path],
    reading: ReadOptions,
    settings: Settings,
    scoring: Scoring,
    pareto: str | None = None,
    get_ready: Callable[[], None] = lambda: None,
    capacity: Capacity | None = None,
    as_draft: Callable[[], bool] = lambda: False,
    lanes: int = 1,
    fill: Fill = "none",
) -> Trained | None:
    """Train, and write the model to the first of `outputs`. Ranks other than 0 get None.

    Rank 0 calls `get_ready` once the tables are read. The model goes beside an earlier one, as a draft,
    if it is interrupted or if `as_draft` says so. `capacity`, `lanes` and `fill` are the `Job`'s.
    """
    from ..trainer.job import Job

    stop, path = Stop(settings.time_limit), outputs[0]
    folder = None if pareto is None else front_folder(pareto, path)
    checked = [*outputs, beside(path, _DRAFT), *([folder / FRONT_FILE] if folder else [])]
    with joined(settings.jobs) as workers:
        tables = workers.on_root(lambda: _read(source, checked, reading, settings, scoring))
        workers.on_root(get_ready)
        with stopping_on_signals(stop, workers.rank == 0) as signals:
            own = replace(settings, like=tables.like) if tables else settings
            job = Job(own, workers, stop, capacity=capacity, lanes=lanes, fill=fill)
            (model, front), cut_short = _train(tables, job, bool(folder)), job.cut_short
            half_trained = bool(signals and cut_short)
            if (half_trained and path.exists()) or as_draft():
                path = beside(path, _DRAFT)
            workers.on_root(lambda: model.save(path))
    if tables is None:
        return None
    if cut_short:
        kept = f" It is in {path}, and {outputs[0]} is as it was." if path != outputs[0] and signals else ""
        resume = " The same command resumes from the checkpoint." if settings.checkpoint else ""
        say(f"Stopped early; this is the best model so far.{kept}{resume}")
    for line in surprise_lines(model, tables.test):
        say(f"In the {tables.scored_on}: {line}")
    scored, network = score(model, tables.test), model.network
    layout, dealt = CoreLayout(model), tables.split.describe(tables.source.data)
    steps, operands = layout.program.steps, len(layout.program.operands)
    result = scored.result | {
        "scored_on": tables.scored_on,
        "split": dealt,
        "evaluations": model.history.evaluations,
        **network_counts(network),
        "steps": steps,
        "operands": operands,
        "cycles_per_row": 1 if CoreOptions.trained_for(model) else layout.cycles_per_row,
        "stopped_early": cut_short,
        "model": str(path),
    }
    (heading, text), read = scored.summary[0], len(network.read_inputs)
    inputs = f"{read:,} of " * (read < network.inputs) + counted(network.inputs, "input")
    summary = [
        (heading, f"{text}, {tables.scored_on}"),
        *scored.summary[1:],
        ("Split", dealt),
        *[("Encoding", "; ".join(model.history.encoding))] * bool(model.history.encoding),
        ("Features", f"{features_text(network)}, from {inputs}"),
        ("Terms", terms_text(network)),
        ("Weights", weights_text(network)),
        (
            "Program",
            f"{counted(steps, 'step')} and {counted(operands, 'operand')}, "
            f"or {counted(layout.cycles_per_row, 'cycle')} a row on one lane"
            + (f"; the core has room for {job.room.description}" if job.room else ""),
        ),
    ]
    if frozen := CoreOptions.trained_for(model):
        estimate = frozen_estimate(network, frozen.form(model))
        result |= {"luts": estimate.luts, "cells": estimate.cells}
        summary.append(
            ("Area", f"about {estimate.cells:,} logic cells and {estimate.luts:,} LUT4s as a frozen core")
        )
    if folder:
        if half_trained and (folder / FRONT_FILE).exists():
            folder = folder / _DRAFT
        result["front"], lines = write_front(
            front, folder, tables.test, tables.scored_on, [source, scoring.test]
        )
        summary += lines
    return Trained(model, path, tables, result, summary, bool(signals))


def _read(
    source: str, outputs: Sequence[Path], reading: ReadOptions, settings: Settings, scoring: Scoring
) -> Tables:
    for output in outputs:
        check_output(output, [source, scoring.test])
        if settings.checkpoint and Path(settings.checkpoint).resolve() == output.resolve():
            raise InputError(f"{output} cannot be both the checkpoint and an output")
    if like := earlier_model(settings.like):
        table = read_to_retrain(like, source, reading)
        check_like(like, settings, table.data)
    else:
        table = read_training(source, reading)
    for note in table.notes:
        say(note)
    data, split = table.data, split_for(table.data, settings.split, settings.checkpoint)
    if scoring.test:
        test = read_like(table, scoring.test, reading)
        for note in test.notes:
            say(note)
        return Tables(table, data, split, test.data, "test file", like)
    if scoring.holdout:
        kept, held = split.hold_out(data, scoring.holdout, settings.seed)
        if len(held):
            return Tables(table, data.take(kept), split, data.take(held), "held-out rows", like)
    say("No rows are held out, so the score is on the training rows and flatters the model.")
    return Tables(table, data, split, data, "training rows", like)


def _train(tables: Tables | None, job: "Job", pareto: bool) -> tuple[Model, "list[FrontPoint]"]:
    from ..trainer.training import pareto_front, train

    def described(model: Model) -> Model:
        if not tables:
            return model
        header, reading = tables.source.header, tables.source.reading
        missing = tuple(sorted({*model.encoder.missing, *reading.missing_numbers}))
        encoder, named = msgspec.structs.replace(model.encoder, missing=missing), (tables.like or model).named
        return replace(model, encoder=encoder, header=header, named=named, reading=reading)

    with progress() if tables else nullcontext(job.progress) as job.progress:
        given = (tables.training, job, tables.split) if tables else (None, job, None)
        front = (
            [replace(point, model=described(point.model)) for point in pareto_front(*given)] if pareto else []
        )
        model = front[-1].model if front else described(train(*given))
    return model, front
