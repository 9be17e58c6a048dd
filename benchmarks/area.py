"""Test accuracy against packed iCE40 logic cells: frozen cores from `--max-cells`, beside a LUT network.

python benchmarks/area.py --data DIR --cache FOLDER [--jobs N] [--plot docs/area.svg] [TABLE ...]

Both sides get the same table of bytes and the same tools, and give only the class. The cache keeps every
result, so a stopped run goes on. After a change to our trainer, delete its folder ours/. The tools' results
are kept by the Verilog's text, so they follow a change to the circuit.
"""

import sys
from collections import defaultdict
from pathlib import Path
from statistics import fmean
from typing import NamedTuple

import area_ours
import area_peer
from area_cache import Store
from area_ratios import Point, plot, print_ratios
from area_tools import Xilinx, megahertz, packed_cells, xilinx
from harness import TOY, command_line, data_folder, print_heading, print_row, scratch_folder, sized
from lutnet import Options
from lutnet_verilog import LATENCY
from trials import side_by_side

# About a half and three quarters of the peer's sizes, and a large budget for the tables that can use one.
BUDGETS = sized(
    {
        "PenDigits": [60, 90, 170, 255, 330, 480, 800, 1500, 2200],
        "digits": [49, 73, 145, 220, 600, 1000, 1350],
        "dry-bean": [87, 130],
        "satimage": [76, 114],
        "magic": [27, 39, 52],
        "MNIST": [242, 525, 1500],
    },
    {"PenDigits": [60]},
)
# The cores that are also made with no pipeline.
COMBINATIONAL = sized(
    {("PenDigits", 255), ("PenDigits", 1500), ("digits", 1000), ("dry-bean", 130), ("MNIST", 1500)},
    {("PenDigits", 60)},
)
# Test accuracy in % and Vivado's LUT6s, mostly from third parties' transcriptions of the papers' tables.
PUBLISHED = sized(
    {
        "MNIST": [
            ("DWN, without its input encoding", 97.1, 692, "arXiv 2410.11112"),
            ("DWN, without its input encoding", 97.9, 1413, "arXiv 2410.11112"),
            ("KANELÉ", 96.3, 3809, "arXiv 2512.12850"),
            ("TreeLUT", 96.6, 4478, "arXiv 2512.12850"),
            ("NeuraLUT-Assemble", 97.9, 5070, "arXiv 2512.12850"),
        ],
        "dry-bean": [("KANELÉ, without the argmax, on an 80/20 split", 92.1, 402, "arXiv 2512.12850")],
    },
    {"PenDigits": []},
)
STEPS = "cells", "simulation", "timing", "xilinx"


class Measured(NamedTuple):
    """What the tools found for one core. A step that was left out gives None."""

    cells: int | None
    mismatches: int | None
    megahertz: float | None = None
    xilinx: Xilinx | None = None


class Results:
    """`points` has a list for each series and table, `lut6s` rows for each table, and `faults` messages."""

    def __init__(self):
        self.points = {series: defaultdict(list) for series in ("ours", "tuned", "listed")}
        self.lut6s, self.faults = defaultdict(list), []

    def add(self, series, table, name, accuracies, measured):
        """One size's results, by seed."""
        cells = [found.cells for found in measured]
        if None not in cells:
            self.points[series][table].append(Point(fmean(cells), fmean(accuracies)))
        if lut6s := measured[0].xilinx:
            self.lut6s[table].append((name, accuracies[0], lut6s.sites, lut6s.carry_sites, "Yosys, here"))
        if any(found.mismatches for found in measured):
            self.faults.append(f"{table}, {name}: the Verilog differs from the model")


def measure(store, table, design, mismatches, steps, thorough):
    """`mismatches` is a function of whether to simulate. A `thorough` run adds timing and Xilinx."""
    found = Measured(packed_cells(store, design, "cells" in steps), mismatches("simulation" in steps))
    if not thorough:
        return found
    lut6s = xilinx(store, design, "xilinx" in steps) if table in PUBLISHED else None
    return found._replace(megahertz=megahertz(store, design, "timing" in steps), xilinx=lut6s)


def measure_ours(store, given, table, budget, seed, stages=None):
    core = area_ours.Core(store, table, budget, seed, stages)
    steps = given.steps - ({"xilinx"} if stages == 0 else set())

    def mismatches(run):
        return core.mismatches(given.rows, run)

    return core.estimate, measure(store, table, core.design, mismatches, steps, thorough=seed == 0)


def measure_peer(store, given, table, listed, tune):
    """The options, and each seed's results. The listed options get only the first seed."""
    tuned = (
        area_peer.tuned(store, table, listed, given.full_tuning) if tune else area_peer.Tuned(listed, 0, 0.0)
    )
    # Our side runs the same tools at the toy size.
    steps, seeds = given.steps - sized(set(), {"xilinx", "timing"}), []
    for seed in range(given.seeds if tune else 1):
        trained = area_peer.trained(store, table, tuned.options, seed)

        def mismatches(run, seed=seed):
            return area_peer.mismatches(store, table, tuned.options, seed, given.rows, run)

        seeds.append((trained, measure(store, table, trained.design, mismatches, steps, tune and seed == 0)))
    return tuned, *zip(*seeds, strict=True)


def run_peer(store, given, results, series):
    sizes = [(table, listed) for table in given.tables for listed in area_peer.LISTED[table]]
    found = side_by_side(
        measure_peer, [(store, given, *size, series == "tuned") for size in sizes], given.jobs
    )
    quality = "Accuracy", "By seed", "Cells", "By seed", "Mismatches"
    print_heading("Table", "Options", *quality, "MHz", "Latency", "CPU s a fit", "Trials", "Their CPU s")
    for (table, _), (tuned, trained, measured) in zip(sizes, found, strict=True):
        accuracies, options = [run.accuracy for run in trained], options_text(tuned.options)
        work = fmean(run.seconds for run in trained), tuned.trials, round(tuned.seconds)
        print_row(
            table, options, *summary(accuracies, measured), whole(measured[0].megahertz), LATENCY, *work
        )
        results.add(series, table, "LUT network", accuracies, measured)


def run_ours(store, given, results):
    sizes = [(table, budget) for table in given.tables for budget in given.budgets or BUDGETS[table]]
    runs = [(*size, seed) for size in sizes for seed in range(given.seeds)]
    trainings = area_ours.train(store, runs, given.jobs, given.threads)
    found = side_by_side(measure_ours, [(store, given, *run) for run in runs], given.jobs)
    quality = "Accuracy", "By seed", "Cells", "By seed", "Mismatches", "Estimate", "Its worst error, %"
    print_heading("Table", "Budget", *quality, "MHz", "Latency", "Threads", "Wall s", "CPU s", "Peak MB")
    for table, budget in sizes:
        estimates, measured = zip(*(next(found) for _ in range(given.seeds)), strict=True)
        accuracies, threads, wall, cpu, memory = zip(
            *(trainings[table, budget, seed] for seed in range(given.seeds)), strict=True
        )
        errors = [100 * (e.cells / m.cells - 1) for e, m in zip(estimates, measured, strict=True) if m.cells]
        estimate = round(fmean(e.cells for e in estimates)), max(errors, key=abs, default="-")
        speed = whole(measured[0].megahertz), estimates[0].latency
        work = "/".join(map(str, sorted(set(threads)))), *map(round, (fmean(wall), fmean(cpu), max(memory)))
        print_row(table, budget, *summary(accuracies, measured), *estimate, *speed, *work)
        results.add("ours", table, f"pisigma, --max-cells {budget}", accuracies, measured)
        if any((m.cells or 0) > budget for m in measured):
            results.faults.append(f"{table}: a core is over its budget of {budget} cells")
    if chosen := [size for size in sizes if size in COMBINATIONAL]:
        run_combinational(store, given, results, chosen)


def run_combinational(store, given, results, sizes):
    print("\n## Ours with --stages 0, seed 0\n")
    found = side_by_side(measure_ours, [(store, given, *size, 0, 0) for size in sizes], given.jobs)
    print_heading("Table", "Budget", "Cells", "Estimate", "Mismatches", "Register to register, ns")
    for (table, budget), (estimate, measured) in zip(sizes, found, strict=True):
        delay = 1000 / measured.megahertz if measured.megahertz else "-"
        print_row(table, budget, whole(measured.cells), estimate.cells, whole(measured.mismatches), delay)
        if measured.mismatches:
            results.faults.append(f"{table}, {budget} cells, --stages 0: the Verilog differs from the model")


def print_lut6s(results):
    print("\n## Xilinx LUT6s, seed 0\n")
    print_heading("Table", "Method", "Accuracy", "LUT6s", "Of them, only for a carry", "From")
    for table, rows in results.lut6s.items():
        for row in rows:
            print_row(table, *row)
        for method, accuracy, luts, paper in PUBLISHED[table]:
            print_row(table, method, accuracy, luts, "-", f"Vivado, {paper}")


def summary(accuracies, measured):
    cells, wrong = [found.cells for found in measured], [found.mismatches for found in measured]
    return (
        f"{fmean(accuracies):.2f}",
        ", ".join(f"{accuracy:.1f}" for accuracy in accuracies),
        "-" if None in cells else round(fmean(cells)),
        ", ".join(str(whole(count)) for count in cells),
        "-" if None in wrong else sum(wrong),
    )


def whole(value):
    """Rounded down, so that a clock is never overstated."""
    return "-" if value is None else int(value)


def options_text(options):
    """Those that differ from the defaults."""
    pairs = zip(Options._fields, options, Options(), strict=True)
    return ", ".join(f"{name} {value:g}" for name, value, default in pairs if value != default)


def arguments():
    parser = command_line(__doc__)
    add = parser.add_argument
    add(
        "tables",
        nargs="*",
        default=list(BUDGETS),
        metavar="TABLE",
        help=f"{', '.join(BUDGETS)}; default: all",
    )
    add("--cache", required=not TOY, type=Path)
    add("--plot", type=Path)
    add("--only", choices=["ours", "peer"], help="leave out the other side, and the comparison")
    add("--skip", action="append", default=[], choices=STEPS, help="use only this step's cached results")
    add("--budgets", type=lambda text: [int(part) for part in text.split(",")], help="ours, as in 100,200")
    add("--seeds", type=int, default=sized(3, 1), help="how many, from 0")
    add("--rows", type=int, default=sized(200, 8), help="test rows to simulate, evenly spaced")
    add("--full-tuning", action="store_true", help="search all of the peer's options on MNIST too")
    add("--jobs", type=int, default=1, help="processes side by side")
    add("--threads", type=int, default=1, help="for each of our fits")
    given = parser.parse_args()
    if unknown := set(given.tables) - set(BUDGETS):
        parser.error(f"the tables are {', '.join(BUDGETS)}, not {', '.join(sorted(unknown))}")
    if given.plot and given.only:
        parser.error("the plot needs both sides; leave out --only or --plot")
    given.steps = set(STEPS) - set(given.skip)
    if TOY:
        # Made-up tables must leave nothing in a real cache.
        given.cache = scratch_folder()
        given.plot = given.plot or given.cache / "area.svg"
    return given


def main():
    given = arguments()
    store, results = Store(data_folder(given), given.cache), Results()
    peers = {"listed": "the LUT network with its starting options, seed 0", "tuned": "the tuned LUT network"}
    if given.only != "ours":
        for series, title in peers.items():
            print(f"\n## Peer: {title}\n")
            run_peer(store, given, results, series)
    if given.only != "peer":
        print("\n## Ours\n")
        run_ours(store, given, results)
    if results.lut6s:
        print_lut6s(results)
    points = results.points
    if not given.only:
        for series, title in peers.items():
            print(f"\n## Ours against {title}\n")
            print_ratios(points["ours"], points[series])
        if given.plot and points["tuned"]:
            plot(points["ours"], points["tuned"], points["listed"], given.plot)
    if results.faults:
        sys.exit("\n".join(results.faults))


if __name__ == "__main__":
    main()
