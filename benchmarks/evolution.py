"""What effort buys within a tight budget, and what DE adds to random search of the same space."""

import itertools
from pathlib import Path

import numpy as np
import splits
from harness import command_line, data_folder, print_heading, print_row, run_parts, sized
from matplotlib.figure import Figure
from trials import side_by_side, trial

# Tables of many classes, with so few weights that size limits them far more than their rows do.
BUDGETS = sized(
    {"letter": 200, "pendigits": 40, "digits": 40, "satimage": 24, "segment": 20, "car": 20}, {"segment": 8}
)
BRIEF = sized({}, {"epochs": 2, "population": 3, "islands": 1})


def errors_of(given, runs):
    """[table, run] test errors in % and CPU seconds. A run is a seed, for the split too, and options."""
    calls = [
        (splits.named(data_folder(given), name, seed), seed, BRIEF | options | {"max_weights": budget})
        for name, budget in BUDGETS.items()
        for seed, options in runs
    ]
    results = np.reshape(list(side_by_side(trial, calls, given.jobs)), (len(BUDGETS), len(runs), -1))
    return 100 - results[..., 0], results[..., 2]


def print_errors(headings, errors, seconds):
    """Of [table, column] figures. The share of errors that is removed counts from the first column."""
    print_heading("Table", "--max-weights", *headings)
    for (name, budget), own in zip(BUDGETS.items(), errors, strict=True):
        print_row(name, budget, *(f"{error:.2f}" for error in own))
    removed = 100 * (1 - errors / errors[:, :1].clip(min=1e-9))
    print_row("**Mean share of errors removed, %**", "", *removed.mean(axis=0))
    print_row("CPU seconds in all", "", *(f"{total:,.0f}" for total in seconds.sum(axis=0)))


def effort(given):
    """The greatest effort takes so long that it gets only the first seed."""
    *lesser, greatest = efforts = given.efforts
    runs = [*itertools.product(range(given.seeds), lesser), (0, greatest)]
    errors, seconds = errors_of(given, [(seed, {"effort": own}) for seed, own in runs])
    means = [part[:, :-1].reshape(len(BUDGETS), given.seeds, -1).mean(axis=1) for part in (errors, seconds)]
    print_errors([f"Effort {own}" for own in lesser], *means)
    first = [place for place, (seed, _) in enumerate(runs) if seed == 0]
    print("\nWith seed 0 alone:\n")
    print_errors([f"Effort {own}" for own in efforts], errors[:, first], seconds[:, first])
    if given.plot:
        plot(efforts, errors[:, first], given.plot)


def plot(efforts, errors, path):
    figure, shares = Figure((6.4, 3.8), layout="constrained"), 100 * errors / errors[:, :1]
    axes = figure.subplots()
    for name, own in zip(BUDGETS, shares, strict=True):
        axes.plot(efforts, own, marker=".", linewidth=1, label=name)
    axes.plot(efforts, shares.mean(axis=0), "k", marker="o", linewidth=2.5, label="mean")
    axes.set(xscale="log", xlabel="--effort", ylabel="Test errors, % of effort 1's")
    axes.set_xticks(efforts, map(str, efforts))
    axes.minorticks_off()
    figure.legend(loc="outside right center", frameon=False)
    figure.savefig(path, metadata={"Date": None})


def ablation(given):
    methods = {"Random search": "gradient", "DE": "default"}
    # Random search has no population to set.
    runs = [
        (seed, {"method": method, "effort": sized(4, 1), "population": None})
        for seed in range(given.seeds)
        for method in methods.values()
    ]
    parts = errors_of(given, runs)
    print_errors(methods, *(part.reshape(len(BUDGETS), given.seeds, -1).mean(axis=1) for part in parts))


def main():
    parser = command_line(__doc__, [effort, ablation])
    parser.add_argument("--seeds", type=int, default=sized(3, 1))
    parser.add_argument("--efforts", type=int, nargs="+", default=sized([1, 4, 16, 64], [1, 2]))
    parser.add_argument("--jobs", type=int, default=sized(-1, 1), help="runs at a time")
    parser.add_argument("--plot", type=Path, help="draw the errors against the effort here")
    run_parts(parser.parse_args())


if __name__ == "__main__":
    main()
