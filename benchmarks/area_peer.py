"""The peer's side of the area benchmark: its sizes, its tuning by validation, and its trained networks."""

import tempfile
import time
from pathlib import Path
from typing import NamedTuple

import numpy as np
from area_tools import Design, packed_cells
from harness import sized
from lutnet import Options, fit
from lutnet_verilog import LATENCY, TOP, to_verilog
from scipy.special import softmax
from sklearn.model_selection import train_test_split

from pisigma.support.tools import run_tool

_MNIST = Options(noise=0.1, grid=1, z=1, sweeps=40, rows=12000)
# The options from which the tuning starts, at each size.
LISTED = sized(
    {
        "PenDigits": [
            Options(per_class=3, noise=0.08, tau_cap=2.0, sweeps=250),
            Options(per_class=7, noise=0.04, tau_cap=2.0, sweeps=250),
            Options(per_class=15, noise=0.08, tau_cap=2.0, sweeps=250),
            Options(per_class=63, noise=0.06, tau_cap=1.0, sweeps=150),
        ],
        "digits": [
            Options(per_class=3, noise=0.15, tau_cap=2.0, sweeps=150, rows=5000),
            Options(cells=300, noise=0.15, tau_cap=1.0, sweeps=150, rows=5000),
            Options(per_class=31, noise=0.2, tau_cap=1.0, rows=5000),
        ],
        "dry-bean": [Options(cells=150, noise=0.01, grid=7, z=63, tau_cap=1.0, sweeps=250)],
        "satimage": [Options(cells=130, noise=0.02, grid=7, tau_cap=1.0, sweeps=250)],
        "magic": [Options(cells=60, noise=0.003, grid=7, tau_cap=1.0, sweeps=250)],
        "MNIST": [_MNIST._replace(per_class=15), _MNIST._replace(per_class=31, tau_cap=1.2)],
    },
    {"PenDigits": [Options(cells=20, z=3, sweeps=6, rows=40)]},
)
_MOST_GROWTH = 1.05
# A tenth more cells must buy 3% less loss, which is about what more LUTs buy.
_SIZE_EXPONENT = 0.3
# Smaller gains are mostly luck.
_LEAST_GAIN = 0.015
_MOST_REPEATS = 3


class Trained(NamedTuple):
    """Test accuracy in percent, and CPU seconds."""

    accuracy: float
    design: Design
    seconds: float


class Tuned(NamedTuple):
    options: Options
    trials: int
    seconds: float


def trained(store, table, options, seed):
    _, x_test, _, y_test = store.table(table)
    network, seconds = _network(store, table, options, seed)
    return Trained(100 * float(np.mean(network.predict(x_test) == y_test)), _design(network), seconds)


def tuned(store, table, listed, full=False):
    """A coordinate search from the `listed` options, judged on a quarter of the training rows.

    A fit of MNIST takes ten times as long as the others, so it gets only the first axes unless `full`.
    """
    x, _, y, _ = store.table(table)
    x, x_held, y, y_held = train_test_split(x, y, test_size=0.25, stratify=y, random_state=0)
    seconds = {}

    def trial(options):
        network, seconds[options] = store.get(
            "peer-trials", (table, tuple(options)), lambda: _timed_fit(x, y, options, 0)
        )
        return network

    def merit(network):
        return _loss(network, x_held, y_held) * packed_cells(store, _design(network)) ** _SIZE_EXPONENT

    def improves(options):
        network = trial(options)
        # Synthesis is slow, and nothing this much worse is small enough to make up for it.
        if _loss(network, x_held, y_held) > 1.03 * _loss(trial(best), x_held, y_held):
            return False
        small = packed_cells(store, _design(network)) <= most_cells
        return small and merit(network) < (1 - _LEAST_GAIN) * merit(trial(best))

    best = listed
    most_cells = _MOST_GROWTH * packed_cells(store, _design(trial(best)))
    for moves, repeats in sized(_AXES if full or table != "MNIST" else _AXES[:2], _AXES[:1]):
        before = best
        for move in moves:
            for _ in range(repeats):
                options = move(best, trial(best))
                if options is None or options in seconds or not improves(options):
                    break
                best = options
            if best != before:
                break
    return Tuned(best, len(seconds), sum(seconds.values()))


def mismatches(store, table, options, seed, rows, run=True):
    """Between the Verilog under Icarus and the network, on `rows` evenly spaced test rows."""
    x = store.spread_rows(table, rows)
    network, _ = _network(store, table, options, seed)
    design = _design(network)

    def count():
        answers = _simulate(design.verilog, x)
        return sum(answer != str(wanted) for answer, wanted in zip(answers, network.predict(x), strict=True))

    return store.get("simulations", (design, table, rows), count, run)


def _network(store, table, options, seed):
    x, _, y, _ = store.table(table)
    return store.get("peer", (table, tuple(options), seed), lambda: _timed_fit(x, y, options, seed))


def _timed_fit(x, y, options, seed):
    began = time.process_time()
    return fit(x, y, options, seed), time.process_time() - began


def _design(network):
    return Design(to_verilog(network), TOP)


def _loss(network, x, y):
    """The error rate plus the Brier score at the best scale, which varies less from sample to sample."""
    scores = network.scores(x).T.astype(float)
    truth = np.eye(scores.shape[1])[y]
    briers = [
        ((softmax(tau * scores, axis=1) - truth) ** 2).sum(axis=1).mean() for tau in np.geomspace(0.1, 4, 17)
    ]
    return np.mean(scores.argmax(axis=1) != y) + min(briers)


def _times(name, factor):
    def move(options, _):
        # A hybrid finds its own price.
        if name == "thrift" and options.cells:
            return None
        value = getattr(options, name)
        return options._replace(**{name: type(value)(round(value * factor, 4))})

    return move


def _other_grid(step):
    def move(options, _):
        grid = options.grid + step
        return options._replace(grid=grid, z=max(options.z, min(2**grid - 1, 31))) if 1 <= grid <= 8 else None

    return move


def _fewer_thresholds(options, _):
    z = min(options.z, 2**options.grid - 1) // 2
    return options._replace(z=z) if z else None


def _other_form(options, network):
    """A hybrid for a DWN, or the reverse, of about the same size."""
    if options.per_class:
        # A hybrid's sums are wider, so its argmax is larger.
        return options._replace(per_class=0, cells=round(0.88 * network.priced_cells), tau_cap=1.0)
    # A DWN's LUT takes about 4.3 cells, with its share of the comparators and of the count.
    per_class = int(1.1 * network.priced_cells / 4.3 / len(network.luts.biases))
    return options._replace(per_class=max(per_class, 1), cells=0, tau_cap=2.0)


# Each axis has the moves to try until one helps, and how often that one may be made.
_AXES = [
    ([_other_form], 1),
    ([_times("noise", 0.7), _times("noise", 1.4)], _MOST_REPEATS),
    ([_times("tau_cap", 0.7), _times("tau_cap", 1.4)], _MOST_REPEATS),
    ([_times("thrift", 1.7), _times("thrift", 0.6)], _MOST_REPEATS),
    ([_other_grid(-1), _other_grid(1)], _MOST_REPEATS),
    ([_fewer_thresholds], 1),
    ([_times("sweeps", 3)], 1),
]


def _simulate(verilog, rows):
    """The answers as text, since one may be unknown."""
    bench = f"""
        module bench;
          reg clk = 0;
          reg [{8 * rows.shape[1] - 1}:0] x, rows [0:{len(rows) - 1}];
          integer i, file;
          {TOP} peer(.clk(clk), .x(x));
          initial begin
            $readmemh("rows.hex", rows);
            file = $fopen("answers.txt");
            for (i = 0; i < {len(rows) + LATENCY - 1}; i = i + 1) begin
              x = rows[i % {len(rows)}];
              #1 clk = 1;
              #1 clk = 0;
              if (i >= {LATENCY - 1}) $fdisplay(file, "%0d", peer.y);
            end
            $fclose(file);
          end
        endmodule"""
    with tempfile.TemporaryDirectory() as name:
        folder = Path(name)
        (folder / "bench.v").write_text(verilog + bench)
        (folder / "rows.hex").write_text("\n".join(row[::-1].tobytes().hex() for row in rows))
        run_tool("Icarus", ["iverilog", "-o", "bench.vvp", "bench.v"], folder)
        run_tool("Icarus", ["vvp", "bench.vvp"], folder)
        return (folder / "answers.txt").read_text().split()
