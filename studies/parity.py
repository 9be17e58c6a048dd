"""The N-bit parity study: how often, and how soon, each strategy gets every pattern right."""

from functools import partial

import numpy as np
from matplotlib.figure import Figure

from ..support.plots import log_axis
from ..trainer.strategies import STRATEGIES
from . import synthetic
from .charts import panels
from .experiment import Experiment, accuracy, fit, majority_baseline
from .findings import Comparison, Findings, Sample
from .thesis import GENERATIONS, Thesis, ThesisRun

_BITS = 2, 3, 4, 5
_POPULATION = 10


def study(experiment: Experiment) -> Findings:
    default_runs, tables, runs = experiment.fewer(100), [], {}
    for bits in _BITS:
        stage, data = f"{bits}-bit parity", synthetic.parity(bits)
        methods = {
            name: Thesis(data, bits, population=_POPULATION, strategy=name).serial for name in STRATEGIES
        }
        runs[stage] = found = experiment.repeat(stage, methods)
        [default] = default_runs.repeat(stage, {"default": partial(_default, bits)}).values()
        generations = [
            Sample(
                name,
                solved := [run.generations for run in results if run.solved],
                {"solved": len(solved), "runs": experiment.runs},
            )
            for name, results in found.items()
        ]
        right = {"default": default} | {
            name: [100 * (1 - run.error) for run in results] for name, results in found.items()
        }
        tables += [
            Comparison(stage, "generations of the solved runs", generations),
            Comparison(
                stage,
                "patterns right at the end, %",
                [Sample(name, values, {"solved": values.count(100)}) for name, values in right.items()],
                majority_baseline(data),
            ),
        ]
    notes = [
        f"All 2^N patterns train one term of order N. The thesis method has {experiment.runs:,} runs for "
        f"each strategy, with NP = {_POPULATION}, F = 0.5 and CR = 0.7. Our default has "
        f"{default_runs.runs:,}, at the same order; it starts from a gradient fit, so it has no generations "
        "to compare.",
        f"The patterns are the original's. The limit of {GENERATIONS:,} generations and the inputs of -1 "
        "and +1 are our choice, and the thesis uses only best/1 and rand/1.",
    ]
    return Findings(notes, tables, {"parity": lambda: _solved_by_generation(runs)})


def _default(bits: int, seed: int) -> float:
    data = synthetic.parity(bits)
    return accuracy(fit(data, seed, orders=bits), data)


def _solved_by_generation(runs: dict[str, dict[str, list[ThesisRun]]]) -> Figure:
    figure, plots = panels(len(runs), 3, across=2)
    generations = np.arange(1, GENERATIONS + 1)
    for axes, (title, strategies) in zip(plots, runs.items(), strict=True):
        for name, results in strategies.items():
            ends = sorted(run.generations for run in results if run.solved)
            axes.step(
                generations,
                100 * np.searchsorted(ends, generations, "right") / len(results),
                where="post",
                label=name,
            )
        axes.set(
            title=title, xlabel="generation", ylabel="runs solved, %", xlim=(1, GENERATIONS), ylim=(0, 102)
        )
        log_axis(axes, "x")
    figure.legend(*plots[0].get_legend_handles_labels(), loc="outside lower center", ncols=len(STRATEGIES))
    return figure
