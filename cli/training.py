"""What `train` and `run` share: read the tables, train, save the model and score it."""

from collections.abc import Callable, Sequence
from contextlib import nullcontext
from dataclasses import dataclass, replace
from pathlib import Path
from typing import TYPE_CHECKING, Any

import numpy as np

from ..model import InputError, Model, Reading
from ..model.area import frozen_estimate
from ..model.files import check_output
from ..trainer.cluster.team import Team
from ..trainer.dataset import Dataset
from ..trainer.scoring import scores
from ..trainer.settings import Settings
from ..trainer.split import hold_out
from ..trainer.stopping import Stop
from ..trainer.tables import ReadOptions, read_like, read_training
from ..trainer.tables.wording import counted
from .cluster import joined, stopping_on_signals
from .console import progress, say
from .pareto import FRONT_FILE, front_folder, front_summary, write_front
from .scoring import score, surprise_lines
from .training_options import Scoring

if TYPE_CHECKING:
    from ..trainer.area import Point
    from ..trainer.job import Room


@dataclass(frozen=True)
class Tables:
    """`scored_on` says what the `test` rows are."""

    training: Dataset
    groups: np.ndarray | None
    test: Dataset
    scored_on: str
    header: tuple[str, ...]
    reading: Reading


@dataclass(frozen=True)
class Trained:
    """`result` and `summary` are for `console.show`. `interrupted` means that a signal came."""

    model: Model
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
    check_early: Callable[[], None] = lambda: None,
    room: "Room | None" = None,
    draft: Path | None = None,
) -> Trained | None:
    """Write the model to the first of `outputs`, or for now to `draft`. Ranks other than 0 get None."""
    stop = Stop(settings.time_limit)
    folder = None if pareto is None else front_folder(pareto, outputs[0])
    outputs = [*outputs, folder / FRONT_FILE] if folder else outputs
    outputs = [*outputs, draft] if draft else outputs
    with joined(settings.jobs) as team:
        team.on_root(check_early)
        tables = team.on_root(lambda: _read(source, outputs, reading, settings, scoring))
        with stopping_on_signals(stop, team.rank == 0) as signals:
            model, front, cut_short = _train(
                tables, settings, scoring.ordered, team, stop, bool(folder), room
            )
            model = replace(model, header=tables.header, reading=tables.reading) if tables else model
            team.on_root(lambda: model.save(draft or outputs[0]))
    if tables is None:
        return None
    if cut_short:
        resume = " The same command resumes from the checkpoint." if settings.checkpoint else ""
        say(f"Stopped early; this is the best model so far.{resume}")
    for line in surprise_lines(model, tables.test):
        say(f"In the {tables.scored_on}: {line}")
    inputs = model.encoder.encode(tables.test.named(model.encoder.names))
    scored, shape = score(model, tables.test, scores(model.network, inputs)), model.shape
    result = scored.result | {
        "scored_on": tables.scored_on,
        "evaluations": model.history.evaluations,
        "orders": list(shape.orders),
        "weights": shape.weights,
        "nonzero_weights": model.network.nonzero_weights,
        "weight_bytes": shape.weight_bytes,
        "stopped_early": cut_short,
        "model": str(outputs[0]),
    }
    (heading, text), orders = scored.summary[0], ",".join(map(str, shape.orders))
    summary = [
        (heading, f"{text}, {tables.scored_on}"),
        (
            "Network",
            f"orders {orders} on {counted(shape.inputs, 'input')} and {counted(len(shape.links), 'link')}",
        ),
        (
            "Weights",
            f"{shape.weight_bytes:,} bytes: {shape.weights:,} of {shape.weight_bits} bits, "
            f"{model.network.nonzero_weights:,} not zero",
        ),
    ]
    if settings.max_luts or folder:
        result["luts"] = frozen_estimate(model.network).luts
        summary.append(("Area", f"about {result['luts']:,} LUT4s as a frozen core"))
    if folder:
        result["front"] = write_front(
            front, folder, tables.test, tables.header, tables.reading, [source, scoring.test]
        )
        summary += front_summary(result["front"], tables.scored_on)
    return Trained(model, tables, result, summary, bool(signals))


def _read(
    source: str, outputs: Sequence[Path], reading: ReadOptions, settings: Settings, scoring: Scoring
) -> Tables:
    for output in outputs:
        check_output(output, [source, scoring.test])
        if settings.checkpoint and Path(settings.checkpoint).resolve() == output.resolve():
            raise InputError(f"{output} cannot be both the checkpoint and an output")
    table = read_training(source, reading)
    for note in table.notes:
        say(note)
    data, groups, header = table.data, table.groups, table.header
    if scoring.test:
        test = read_like(table, scoring.test, reading)
        for note in test.notes:
            say(note)
        return Tables(data, groups, test.data, "test file", header, table.reading)
    if scoring.holdout:
        kept, held = hold_out(data, scoring.holdout, settings.seed, groups, scoring.ordered)
        if len(held):
            groups = None if groups is None else groups[kept]
            return Tables(data.take(kept), groups, data.take(held), "held-out rows", header, table.reading)
    say("No rows are held out, so the score is on the training rows and flatters the model.")
    return Tables(data, groups, data, "training rows", header, table.reading)


def _train(
    tables: Tables | None,
    settings: Settings,
    ordered: bool,
    team: Team,
    stop: Stop,
    pareto: bool,
    room: "Room | None",
) -> tuple[Model, "list[Point]", bool]:
    from ..trainer.area import pareto_front
    from ..trainer.job import Job
    from ..trainer.training import train

    job = Job(settings, team, stop, room=room)
    with progress() if tables else nullcontext(job.progress) as job.progress:
        given = (tables.training, job, tables.groups, ordered) if tables else (None, job, None, ordered)
        front = pareto_front(*given) if pareto else []
        model = front[-1].model if front else train(*given)
    return model, front, job.cut_short
