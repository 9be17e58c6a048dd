"""The thesis's speed-up study: the same islands on more processors, stopped at the same quality."""

import time
from collections.abc import Callable
from contextlib import ExitStack
from functools import partial

import numpy as np
from matplotlib.figure import Figure
from matplotlib.ticker import MaxNLocator

from ..support.plots import GREY, plot
from ..trainer.cluster.workers import Workers
from ..trainer.data.dataset import Dataset
from ..trainer.job import Job
from ..trainer.settings import Settings
from ..trainer.training import train
from . import public
from .experiment import Experiment, majority_baseline
from .findings import Comparison, Findings, Sample
from .thesis import GENERATIONS, ISLANDS, Thesis, smallest_order

# Runs a seed on the workers, and says whether it got to the quality.
TimedRun = Callable[[int, Workers], bool]


def study(experiment: Experiment) -> Findings:
    splits, note = public.monks(experiment)
    if experiment.data:
        splits["Sonar"] = public.sonar(experiment)
    kind, most = (
        ("rank", experiment.workers.size)
        if experiment.workers.size > 1
        else ("thread", experiment.workers.jobs)
    )
    counts = sorted({*(1 << power for power in range(most.bit_length())), most})
    islands, default_runs, tables = max(ISLANDS, most), experiment.fewer(5), []
    with ExitStack() as stack:
        pools = {count: stack.enter_context(experiment.workers.first(count)) for count in counts}
        for name, (data, _) in splits.items():
            order = smallest_order(experiment, data)
            thesis = _thesis(experiment, data, order, islands)
            title = (
                f"{name}, thesis method, order {order}, to {thesis.settings.target_error:.1%} error "
                f"(baseline {majority_baseline(data, as_error=True).value:.1f}%)"
            )
            tables.append(_timed(experiment, title, kind, pools, partial(_reaches_target, thesis)))
            default = partial(_default, data, order, islands)
            tables.append(_timed(default_runs, f"{name}, default, order {order}", kind, pools, default))
    notes = [
        f"The same {islands} islands run on {', '.join(map(str, counts))} {kind}s, with the same seeds, and "
        "do the same work. Speedup is the ratio of the mean times. Start-up and reading are not timed. "
        "Other work on the machine spoils these figures; --jobs or mpiexec sets the processors.",
        f"The thesis method (rand/1, NP = 40, phi = 0.05, {experiment.runs:,} runs) stops at a training "
        "error that three in four pilot runs reach; its baseline is always answering the commonest class. "
        f"A run that misses it in {GENERATIONS:,} generations is left out. Our default "
        f"({default_runs.runs:,} runs) is a whole training, which ends with the same model on any number "
        "of processors.",
        note,
        *(
            []
            if experiment.data
            else [f"Sonar is left out without --data DIR. {public.where_to_get_sonar()}"]
        ),
    ]
    return Findings(notes, tables, {"speedup": lambda: _speedups(tables, counts, kind)})


def _thesis(experiment: Experiment, data: Dataset, order: int, islands: int) -> Thesis:
    """With a target that most pilot runs reach."""
    make = partial(Thesis, data, order, islands=islands, strategy="rand/1")
    pilots = experiment.pilots()
    [runs] = pilots.repeat("Choosing the quality to stop at", {"pilot": make().distributed}).values()
    error = float(np.quantile([run.error for run in runs], 0.75, method="higher"))
    return make(target_error=error + 1e-9)


def _reaches_target(thesis: Thesis, seed: int, workers: Workers) -> bool:
    return thesis.distributed(seed, workers).solved


def _default(data: Dataset, order: int, islands: int, seed: int, workers: Workers) -> bool:
    train(
        data, Job(Settings(orders=order, islands=islands, seed=seed).checked(), workers, usual_encoding=True)
    )
    return True


def _timed(
    experiment: Experiment, title: str, kind: str, pools: dict[int, Workers | None], method: TimedRun
) -> Comparison:
    """The pools take turns at each seed, so that a drift in the machine's speed falls on all alike."""
    times: dict[int, list[float]] = {count: [] for count in pools}
    seeds = experiment.seeds()
    for run, seed in enumerate([seeds[0], *seeds]):
        experiment.progress(f"Timing {title}", run, len(seeds))
        for count, workers in pools.items():
            experiment.workers.everyone(None)
            began = time.perf_counter()
            # The first round only warms the caches.
            if workers and method(seed, workers) and run:
                times[count].append(1000 * (time.perf_counter() - began))
    samples = []
    for count, taken in times.items():
        speedup = float(np.mean(times[1]) / np.mean(taken)) if taken and times[1] else None
        extras = {} if speedup is None else {"speedup": speedup, "efficiency": speedup / count}
        samples.append(Sample(f"{count} {kind}{'s' * (count > 1)}", taken, extras))
    return Comparison(title, "time of a run, ms", samples)


def _speedups(tables: list[Comparison], counts: list[int], kind: str) -> Figure:
    figure, axes = plot(9.5, 4.2)
    axes.plot(counts, counts, "--", color=GREY, label="linear")
    for place, table in enumerate(tables):
        speedups = [sample.extras.get("speedup", np.nan) for sample in table.samples]
        style = f"{'s-' if place % 2 else 'o:'}C{place // 2}"
        axes.plot(counts, speedups, style, label=table.title.partition(", order")[0])
    axes.set(xlabel=f"{kind}s", ylabel="speed-up")
    axes.xaxis.set_major_locator(MaxNLocator(integer=True))
    figure.legend(loc="outside right upper")
    return figure
