"""`pisigma learn`: training on the chip, or on its software twin."""

from contextlib import ExitStack, suppress
from dataclasses import replace
from pathlib import Path
from typing import TYPE_CHECKING, Any

import click

from ..console import json_option, progress, say, show
from ..link import PORT_HELP, baud_option
from ..options import given_options
from ..tables import prediction_table_options

if TYPE_CHECKING:
    from ...model import Model
    from ...model.learning import Learner, Status
    from ...trainer.tables import ReadOptions

_TRIALS, _FRESH_TRIALS = 5_000, 40_000
# The twin's time is that of an iCEBreaker with one lane.
_TWIN_BOARD_HZ = 12_000_000


@click.command()
@click.argument("model_file", metavar="MODEL", type=Path)
@click.argument("source", metavar="DATA")
@click.option("--out", "-o", type=Path, required=True, metavar="NEW", help="The model file to write.")
@click.option("--port", "ports", multiple=True, metavar="PORT", help=f"{PORT_HELP} Several are islands.")
@baud_option
@click.option(
    "--trials",
    type=click.IntRange(0, 4_000_000),
    help="For each board.  [default: 5,000; from scratch 40,000]",
)
@click.option("--from-scratch", "--random-start", "fresh", is_flag=True, help="Start from random weights.")
@click.option("--seed", type=click.IntRange(0), default=0, help="For the sample of rows and for the engine.")
@click.option(
    "--strategy", type=click.Choice(["best/1", "rand/1"]), help="[default: best/1; from scratch rand/1]"
)
@click.option(
    "--crossover",
    type=click.FloatRange(0, 1),
    help="A weight's chance to mutate.  [default: a few weights a trial]",
)
@click.option("--loss", type=click.Choice(["margin", "errors"]), default="margin", help="What to minimise.")
@click.option("--target", type=int, default=0, help="Stop once the loss is at most this.")
@click.option(
    "--rows", "most_rows", type=click.IntRange(1), help="Take at most this many.  [default: all that fit]"
)
@click.option("--islands", type=click.IntRange(1, 64), help="With no --port, how many twins.  [default: 1]")
@json_option
@prediction_table_options
def command(
    model_file: Path,
    source: str,
    out: Path,
    ports: tuple[str, ...],
    baud: int,
    trials: int | None,
    fresh: bool,
    seed: int,
    strategy: str | None,
    loss: str,
    most_rows: int | None,
    islands: int | None,
    as_json: bool,
    reading: "ReadOptions",
    **tuning: Any,
) -> None:
    """Let the chip evolve MODEL's weights to fit DATA's labelled rows, and read the result back.

    The board needs a bitstream from `build --learn`, and serves the result afterwards. With no --port, the
    software twin gives the weights that the chip would.

    \b
    Examples:
      pisigma learn model.json drifted.csv --port /dev/ttyUSB1 -o new.json
      pisigma learn model.json train.csv --from-scratch -o new.json
    """
    import msgspec
    import numpy as np

    from ...model import InputError, Model
    from ...model.history import History
    from ...model.learning import row_losses
    from ...support.files import check_output
    from ...trainer.learning.defaults import blank, default_controls, rows_to_store, samples_of
    from ...trainer.tables import read_for
    from ..scoring import score, surprise_lines

    if len(set(ports)) < len(ports):
        raise InputError("a --port is given twice; each island needs a board of its own")
    if ports and islands not in (None, len(ports)):
        raise InputError("each --port is one island; leave out --islands")
    if not ports and given_options(["baud"]):
        raise InputError("the software twin has no serial port; give a --port, or leave out --baud")
    given = Model.load(model_file)
    model = blank(given) if fresh else given
    check_output(out, [model_file, source])
    table = read_for(model, source, reading, labelled=True)
    for line in table.notes + surprise_lines(model, table.data):
        say(line)
    samples, data = samples_of(model, table.data), table.data

    with ExitStack() as stack:
        learners, capacity, clock_hz = (
            _boards(model, ports, baud, stack) if ports else _twins(model, islands or 1)
        )
        limit = min(capacity, most_rows or capacity)
        chosen = rows_to_store(samples[:, 0], model.target.classes, limit, seed, fresh)
        distinct, copies = np.unique(chosen, return_counts=True)
        if len(distinct) < len(chosen) or len(chosen) < min(limit, len(samples)):
            say(
                f"Gave each class an equal share of {len(chosen):,} stored rows, so that none is forgotten. "
                f"They are {len(distinct):,} of the table's {len(samples):,}."
            )
        elif len(chosen) < len(samples):
            why = "" if len(chosen) < capacity else ", which is all that the learner's memory holds"
            say(f"Took a stratified sample of {len(chosen):,} of the {len(samples):,} rows{why}.")
        data, samples = data.take(distinct), samples[chosen]
        tuning |= {"random_start": fresh, "count_errors": loss == "errors", "copies": int(copies.max())}
        tuning["random_base"] = strategy == "rand/1" if strategy else None
        controls = [default_controls(model, samples, seed, island=i, **tuning) for i in range(len(learners))]
        with progress() as report:
            for index, learner in enumerate(learners):
                report("uploading the rows" if ports else "starting the twin", index, len(learners))
                learner.start(controls[index], samples)
        statuses, interrupted = _learn(
            learners, (_FRESH_TRIALS if fresh else _TRIALS) if trials is None else trials
        )
        networks = [learner.serving() for learner in learners]
        losses = [int(row_losses(network, samples, controls[0]).sum()) for network in networks]
        done, cycles = sum(status.trials for status in statuses), max(status.cycles for status in statuses)
        settings = {"method": "learn", "from_scratch": fresh, "seed": seed, "islands": len(learners)}
        history = History(settings=settings, rows=len(samples), evaluations=done)
        learnt = replace(model, network=networks[losses.index(min(losses))], history=history)
        learnt.save(out)
        for learner in learners:
            learner.stop(learnt.network)

    before, after = score(model, data), score(learnt, data)
    changing = {model.task.measure, "weakest_recall", "largest_error"}
    first_loss = int(row_losses(model.network, samples, controls[0]).sum())
    result = after.result | {
        "trials": done,
        "cycles": cycles,
        "seconds": cycles / clock_hz,
        "rows": len(samples),
        "scored_rows": len(data),
        "islands": len(learners),
        "loss_before": first_loss,
        "loss": min(losses),
        **{f"{name}_before": value for name, value in before.result.items() if name in changing},
        "controls": msgspec.to_builtins(controls[0]),
        "model": str(out),
    }
    time = f"{cycles:,} cycles, or {cycles / clock_hz:,.1f} s at {clock_hz / 1e6:g} MHz"
    heading, text = after.summary[0]
    summary = [
        ("Learnt on", ", ".join(ports) or "the software twin"),
        ("Trials", f"{done:,}" + f" on {len(learners)} islands" * (len(learners) > 1)),
        ("Chip's time", time if ports else f"about {time}, with one lane"),
        ("Loss", f"from {first_loss:,} to {min(losses):,}"),
        ("Before", before.brief),
        (heading, f"{text}, which it learnt from"),
        *after.summary[1:],
        ("Written", str(out)),
    ]
    show(result, summary, as_json)
    if interrupted:
        raise click.Abort


def _boards(
    model: "Model", ports: tuple[str, ...], baud: int, stack: ExitStack
) -> "tuple[list[Learner], int, int]":
    """The learners, the rows that each can hold, and the slowest clock."""
    from ...boards.driver import Driver
    from ...boards.learning import BoardLearner

    boards = [BoardLearner(stack.enter_context(Driver(port, baud)), model) for port in ports]
    capacity = min(board.most_rows for board in boards)
    return list(boards), capacity, min(board.driver.identity.clock_hz for board in boards)


def _twins(model: "Model", count: int) -> "tuple[list[Learner], int, int]":
    from ...hdl.learner.sizes import cycle_estimator
    from ...model.learning import MAX_ROWS
    from ...trainer.learning.twin import Twin

    count_cycles = cycle_estimator(model.network)
    return [Twin(model.network, count_cycles) for _ in range(count)], MAX_ROWS, _TWIN_BOARD_HZ


def _learn(learners: "list[Learner]", trials: int) -> "tuple[list[Status], bool]":
    """Each learner's last status, and whether Ctrl-C cut it short. The best weights so far are then kept."""
    from ...trainer.learning.islands import run_islands

    with suppress(KeyboardInterrupt), progress() as report:
        return run_islands(learners, trials, lambda done: report("learning", done, trials)), False
    for learner in learners:
        learner.stop()
    return [learner.status() for learner in learners], True
