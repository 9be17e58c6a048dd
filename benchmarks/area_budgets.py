"""Whether `--max-cells` holds after packing, on made-up tables with every kind of column and of core.

python benchmarks/area_budgets.py [--count N] [--seed N] [--jobs N]

The searches are short, since only the size is at stake.
"""

import sys

import numpy as np
import pandas as pd
from harness import command_line, print_heading, print_row, sized
from trials import side_by_side

from pisigma.hdl.assembly import Assembly
from pisigma.hdl.lib.synthesis import packed_cells, synthesise
from pisigma.hdl.options import CoreOptions
from pisigma.model.area import frozen_estimate
from pisigma.model.summary import features_text
from pisigma.sim.verify import verify
from pisigma.trainer import PiSigmaClassifier, PiSigmaRegressor
from pisigma.trainer.data.frames import typed

_ROWS = sized(1500, 60)
_SEARCH = {"epochs": sized(20, 4), "islands": 1, "population": 3, "generations": 4, "n_jobs": 1}


def made_up(rng):
    """A table of ADC readings, perhaps with a real number and a category, its labels, and its raw range."""
    bits, count, classes = (
        rng.choice([4, 8, 10, 12, 16]),
        rng.integers(3, 14),
        rng.choice([0, 2, 2, 3, 5, 12]),
    )
    low = -(1 << bits - 1) * int(rng.integers(2))
    levels = rng.beta(2, 2, (_ROWS, count))
    table = pd.DataFrame(low + (levels * rng.uniform(0.2, 1, count) * 2**bits).astype(int)).add_prefix("x")
    values = np.sin(2 * (levels - 0.5) @ rng.standard_normal(count)) + levels[:, 0] * levels[:, 1]
    if rng.random() < 0.4:
        table["real"], table["kind"] = rng.lognormal(size=_ROWS), rng.choice(list("abc"), _ROWS)
        values += 0.3 * np.log(table["real"]) + 0.5 * (table["kind"] == "b")
    labels = pd.qcut(values, classes, labels=False) if classes else values
    return table, np.asarray(labels), int(classes), (int(low), int(low + (1 << bits) - 1))


def measured(seed, number):
    rng = np.random.default_rng([seed, number])
    table, labels, classes, raw_range = made_up(rng)
    options = {
        "max_cells": sized(round(np.exp(rng.uniform(np.log(20), np.log(700)))), 20),
        "raw_inputs": bool(rng.random() < 0.65),
        "raw_range": raw_range if rng.random() < 0.7 else None,
        "no_scores": bool(classes and rng.random() < 0.5),
        "stages": [None, None, None, 0, 1, 4][rng.integers(6)],
        # Terms that are asked for leave the gate networks out.
        "orders": ["auto", "auto", "1,2"][rng.integers(3)],
    }
    kind = PiSigmaClassifier if classes else PiSigmaRegressor
    model = kind(**options, **_SEARCH, random_state=number).fit(table, labels).model_
    core = CoreOptions.trained_for(model)
    cells = packed_cells(synthesise(Assembly(model, core).verilog))
    rows = [typed(table[own.name][:40].to_numpy(), own.name, None) for own in model.encoder.columns]
    wrong = verify(model, rows, core, seconds=None).mismatches
    estimate = frozen_estimate(model.network, core.form(model)).cells
    given = ", ".join(
        f"{name} {value}" for name, value in options.items() if str(value) not in ("None", "False", "auto")
    )
    return (
        classes or "values",
        given,
        features_text(model.network),
        options["max_cells"],
        estimate,
        cells,
        wrong,
    )


def main():
    parser = command_line(__doc__, data=False)
    parser.add_argument("--count", type=int, default=sized(30, 1))
    parser.add_argument("--seed", type=int, default=0)
    parser.add_argument("--jobs", type=int, default=1)
    given, found = parser.parse_args(), []
    print_heading("Classes", "Options", "Features", "Budget", "Estimate", "Cells", "Mismatches")
    for row in side_by_side(measured, [(given.seed, number) for number in range(given.count)], given.jobs):
        print_row(*row)
        found.append(row[3:])
    budgets, estimates, cells, wrong = np.transpose(found)
    over, error = np.count_nonzero(cells > budgets), 100 * np.abs(estimates / cells - 1).max()
    print(
        f"\n{over} of {len(found)} over budget, {wrong.sum()} mismatches; the estimate is within {error:.1f}%"
    )
    if over or wrong.any():
        sys.exit("a core is over its budget, or differs from its model")


if __name__ == "__main__":
    main()
