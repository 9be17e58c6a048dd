"""Test accuracy against iCE40 LUT4s: frozen cores from `--max-luts`, beside da4ml and TreeLUT.

python benchmarks/area.py --data DIR --cache FOLDER [--plot docs/area.svg] [--seed N] [TABLE ...]

The cache keeps models and synthesis results, so a stopped run goes on. Empty it to train afresh.
"""

import hashlib
import json
import tempfile
from pathlib import Path

import numpy as np
from area_peers import RECIPES, RECORDED, da4ml_design
from harness import (
    TOY,
    command_line,
    data_folder,
    print_heading,
    print_row,
    scratch_folder,
    sized,
)
from sklearn import datasets
from splits import random_split, thesis

from pisigma.boards.toolchains import run_tool
from pisigma.hdl.assembly import Assembly
from pisigma.hdl.frozen import FrozenCore
from pisigma.hdl.lib.synthesis import synthesise
from pisigma.hdl.lib.verilog import to_verilog
from pisigma.hdl.options import CoreOptions
from pisigma.model import Model, decide
from pisigma.model.area import frozen_estimate
from pisigma.model.summary import features_text, terms_text
from pisigma.sim.verify import verify
from pisigma.trainer import PiSigmaClassifier

# Half the area of the peers' points, and the round figures in between.
BUDGETS = {
    "PenDigits": [379, 721, 1197, 3389],
    "digits": [173, 306, 600, 869, 2000],
    "breast_cancer": [10, 15, 33],
    "wine": [20, 29, 99, 207],
}
_MAX_PLACED_LUTS = 4000
_TOY_SEARCH = {"orders": 1, "input_bits": 2, "jitter": 0, "epochs": 5, "population": 3, "generations": 2}


def load(given, name):
    if name == "PenDigits":
        return thesis(data_folder(given), "pendigits")
    frame = getattr(datasets, f"load_{name}")(as_frame=True).frame
    return random_split(frame.rename(columns={"target": "class"}))


def cached(folder, key, function):
    path = folder / f"{hashlib.sha256(key.encode()).hexdigest()[:20]}.result"
    if not path.exists():
        path.write_text(json.dumps(function()))
    return json.loads(path.read_text())


def measure(verilog, place=True, quick=False):
    """Cell counts from plain `synth_ice40`. Logic cells and Fmax are nextpnr's, on an HX8K."""
    result = synthesise(verilog, quick=quick)
    counts = {name: getattr(result, name) for name in ("luts", "flip_flops", "rams", "dsps")}
    if not place or result.luts > _MAX_PLACED_LUTS:
        return counts | {"cells": "-", "fmax": "-"}
    netlist = json.loads(result.netlist_json)
    # A row has more bits than the part has pins, and paths to pins are not timed anyway.
    top = netlist["modules"]["pisigma_core"]
    top["ports"] = {"clk": top["ports"]["clk"]}
    with tempfile.TemporaryDirectory() as name:
        Path(name, "core.json").write_text(json.dumps(netlist))
        options = "--hx8k --package ct256 --json core.json --report report.json --timing-allow-fail"
        run_tool(["nextpnr-ice40", *options.split()], Path(name))
        report = json.loads(Path(name, "report.json").read_text())
    fmax = min(clock["achieved"] for clock in report["fmax"].values())
    return counts | {"cells": report["utilization"]["ICESTORM_LC"]["used"], "fmax": round(fmax)}


def trained(cache, name, split, budget, seed):
    path = cache / f"{name}-{budget}-{seed}.json"
    if not path.exists():
        estimator = PiSigmaClassifier(max_luts=budget, random_state=seed, **sized({}, _TOY_SEARCH))
        estimator.fit(split[0], split[2]).model_.save(path)
    return Model.load(path)


def ours(cache, name, split, budget, seed):
    model, options = trained(cache, name, split, budget, seed), CoreOptions(frozen=True)
    columns = [split[1][column].to_numpy(float) for column in model.encoder.names]
    classes = np.array(model.target.classes)[decide(model.network.scores(model.encoder.encode(columns)))]
    accuracy = 100 * float(np.mean(classes == split[3].astype(str).to_numpy()))
    verilog, estimate = Assembly(model, options).verilog, frozen_estimate(model.network)
    size = cached(cache, verilog, lambda: measure(verilog))
    wrong = cached(cache, f"sim {verilog}", lambda: verify(model, columns, options, seconds=None).mismatches)
    network = (
        f"{terms_text(model.network)}; {features_text(model.network)}; {model.network.input_bits}-bit inputs"
    )
    cells = [size[key] for key in ("luts", "flip_flops", "cells", "rams", "dsps")]
    print_row(name, budget, network, accuracy, estimate.luts, *cells, estimate.latency, size["fmax"], wrong)
    assert size["luts"] <= budget and not wrong
    return accuracy, size["luts"]


def da4ml(cache, name, split, recipe):
    def run():
        peer = da4ml_design(recipe, *(part.to_numpy() for part in split))
        same = peer.network and measure(to_verilog(FrozenCore(peer.network)), place=False)["luts"]
        # Yosys's default script stalls on a perceptron's adder trees.
        return measure(peer.verilog, quick=not peer.network) | {
            "name": peer.name,
            "accuracy": 100 * peer.accuracy,
            "ours": same or "-",
        }

    found = cached(cache, f"da4ml {name} {recipe}", run)
    print_row(name, *(found[key] for key in ("name", "accuracy", "luts", "cells", "fmax", "ours")))
    return found["accuracy"], found["luts"]


def print_ratios(points):
    print_heading("Table", "Accuracy", "Smallest peer", "LUT4s", "Our smallest as accurate", "Ratio")
    for name, found in points.items():
        peers = [(*point, peer) for peer in RECORDED for point in RECORDED[peer][name]]
        peers += [(round(accuracy, 1), luts, "da4ml, here") for accuracy, luts in found["da4ml"]]
        best = 0
        for accuracy, luts, peer in sorted(peers, key=lambda point: point[1]):
            if accuracy > best:
                best = accuracy
                mine = min((size for ours, size in found["pisigma"] if round(ours, 1) >= accuracy), default=0)
                print_row(name, accuracy, peer, luts, mine or "none", f"{mine / luts:.2f}" if mine else "-")


def plot(points, path):
    from matplotlib import rc_context, ticker
    from matplotlib.figure import Figure

    figure = Figure(figsize=(9, 6), layout="constrained")
    for axes, (name, found) in zip(figure.subplots(2, 2).flat, points.items(), strict=False):
        for label, series, style in (
            ("pisigma --max-luts", found["pisigma"], {"color": "#0b5cad", "marker": "o", "linewidth": 2}),
            ("da4ml, run here", found["da4ml"], {"color": "#d2691e", "marker": "s"}),
            (
                "da4ml, recorded",
                RECORDED["da4ml"][name],
                {"color": "#d2691e", "marker": "s", "mfc": "w", "ls": ":"},
            ),
            (
                "TreeLUT, recorded",
                RECORDED["TreeLUT"][name],
                {"color": "#2e7d32", "marker": "^", "mfc": "w", "ls": ":"},
            ),
        ):
            accuracies, luts = zip(*series, strict=True)
            axes.plot(luts, accuracies, label=label, **style)
        axes.set(title=name, xscale="log", xlabel="iCE40 LUT4s", ylabel="Test accuracy, %")
        axes.xaxis.set_major_locator(ticker.LogLocator(subs=(1, 2, 5)))
        axes.xaxis.set_major_formatter("{x:,.0f}")
        axes.xaxis.set_minor_formatter(ticker.NullFormatter())
        axes.grid(alpha=0.25)
    figure.legend(*axes.get_legend_handles_labels(), loc="outside upper center", ncols=4, frameon=False)
    with rc_context({"svg.hashsalt": "area", "svg.fonttype": "none"}):
        figure.savefig(path, metadata={"Date": None})


def main():
    parser = command_line(__doc__)
    parser.add_argument("tables", nargs="*", default=sized(list(BUDGETS), ["PenDigits"]))
    parser.add_argument("--cache", required=not TOY, type=Path)
    parser.add_argument("--plot", type=Path)
    parser.add_argument("--seed", type=int, default=0)
    given = parser.parse_args()
    if TOY:
        # Made-up tables must leave nothing in a real cache.
        given.cache = scratch_folder()
        given.plot = given.plot or given.cache / "area.svg"
    given.cache.mkdir(parents=True, exist_ok=True)
    splits = {name: load(given, name) for name in given.tables}
    points = {name: {} for name in splits}

    sizes = "LUT4s", "Flip-flops", "Logic cells", "RAM", "DSP"
    print_heading(
        "Table", "Budget", "Network", "Accuracy", "Estimate", *sizes, "Latency", "MHz", "Mismatches"
    )
    for name, split in splits.items():
        budgets = sized(BUDGETS[name], [30])
        points[name]["pisigma"] = [ours(given.cache, name, split, luts, given.seed) for luts in budgets]
    print()
    print_heading("Table", "da4ml", "Accuracy", "LUT4s", "Logic cells", "MHz", "Our LUT4s, same weights")
    for name, split in splits.items():
        recipes = sized(RECIPES[name], [(10, 3)])
        points[name]["da4ml"] = [da4ml(given.cache, name, split, recipe) for recipe in recipes]
    print()
    print_ratios(points)
    if given.plot:
        plot(points, given.plot)


if __name__ == "__main__":
    main()
