"""What ranks and checkpoints cost and gain. Run it on an idle machine.

speedup     two ranks against one process with one thread, as whole commands
checkpoint  the share of a two-rank run that goes into its checkpoint
projection  efficiency on 64 and 1,024 ranks, modelled from costs that are measured here
"""

import argparse
import heapq
import json
import math
import os
import pickle
import subprocess
import sys
import tempfile
import time
from collections import defaultdict
from pathlib import Path

os.environ.setdefault("OPENBLAS_NUM_THREADS", "1")

import numpy as np
from harness import (
    PISIGMA,
    QUICK,
    QUICK_FLAGS,
    TOY,
    command_line,
    data_folder,
    print_heading,
    print_row,
    run_parts,
    sized,
)
from splits import suite, thesis

from pisigma.trainer import PiSigmaClassifier, setup
from pisigma.trainer.cluster.checkpoint import Checkpoint
from pisigma.trainer.cluster.launcher import launch
from pisigma.trainer.cluster.mpi import joined
from pisigma.trainer.cluster.workers import Workers
from pisigma.trainer.evolution.archipelago import Archipelago
from pisigma.trainer.evolution.island import UnitEvolution
from pisigma.trainer.evolution.migration import Migration, Party

BIN = Path(sys.executable).parent
TWO_RANKS = [BIN / "mpiexec", "-n", "2"]
FIXED = {"orders": 2, "decay": 2.0, "jitter": 0.0} | QUICK
LONG_RUNS = {
    "fixed order": "--orders 1,2,3 --decay 2 --jitter 0 --islands 4 --generations 2800",
    "automatic search": "--islands 8",
}
if TOY:
    LONG_RUNS = {"toy": " ".join(QUICK_FLAGS)}
# Messages take the path that they would between hosts, but stay on this one.
OVER_TCP = {
    "MPIR_CVAR_NOLOCAL": "1",
    "MPIR_CVAR_CH4_NETMOD": "ofi",
    "FI_PROVIDER": "tcp",
    "FI_TCP_IFACE": "lo",
}


def timed_command(*command):
    began = time.perf_counter()
    subprocess.run(command, check=True, capture_output=True)
    return time.perf_counter() - began


def on_two_ranks(function, given, **options):
    """What this script prints when two ranks run one of its functions."""
    arguments = ["--on-ranks", function.__name__, "--data", data_folder(given), *sized([], ["--toy"])]
    return subprocess.check_output([*TWO_RANKS, sys.executable, __file__, *arguments], text=True, **options)


def speedup(given):
    data = data_folder(given)
    print_heading("letter", "One thread, s", "Two ranks, s", "Speed-up", "Same model")
    with tempfile.TemporaryDirectory() as folder:
        one, two = Path(folder, "one.json"), Path(folder, "two.json")
        if not TOY:
            timed_command(PISIGMA, "train", "iris", "--orders", "2", "--decay", "2", "-o", one)
        for name, options in LONG_RUNS.items():
            command = PISIGMA, "train", data / "suite" / "letter.csv", *options.split(), "-j", "1"
            alone, shared = timed_command(*command, "-o", one), timed_command(*TWO_RANKS, *command, "-o", two)
            print_row(name, alone, shared, f"{alone / shared:.2f}", one.read_bytes() == two.read_bytes())


def record(owner, name, seconds, clock=time.perf_counter):
    """From now on, add the time of each call to the list `seconds`."""
    usual = getattr(owner, name)

    def timed(*given, **named):
        began = clock()
        result = usual(*given, **named)
        seconds.append(clock() - began)
        return result

    setattr(owner, name, timed)


def checkpoint(given):
    print(on_two_ranks(timed_checkpoints, given), end="")


def timed_checkpoints(data):
    """Timed from inside, because two runs differ by more than this through noise alone."""
    speaks, spent, saves = launch().rank == 0, [], []
    # An archipelago's save includes the checkpoint's own, which so counts twice: the share errs upwards.
    for owner, name in (setup, "fingerprint"), (Archipelago, "_take_snapshot"), (Archipelago, "_save"):
        record(owner, name, spent)
    record(Checkpoint, "save", saves)
    x, _, y, _ = thesis(data, "pendigits")
    PiSigmaClassifier(**FIXED | {"generations": 20}, mpi=True).fit(x, y)
    if speaks:
        print_heading("PenDigits, two ranks", "Run, s", "Saves", "File, kB", "Share of the run")
    for name, options in {
        "defaults": QUICK,
        "order 2, 64 islands": FIXED | {"islands": 64, "generations": 400},
        "thesis method, 64 islands": {"method": "thesis", "orders": 2, "islands": 64, "generations": 600},
    }.items():
        spent.clear(), saves.clear()
        with tempfile.TemporaryDirectory() as folder:
            path, began = Path(folder, "run.ckpt"), time.perf_counter()
            PiSigmaClassifier(
                **options | sized({}, {"generations": 2, "orders": 2, "islands": 2}),
                checkpoint=path,
                mpi=True,
                random_state=0,
            ).fit(x, y)
            seconds = time.perf_counter() - began
            if speaks:
                assert spent and saves, "training no longer calls what is timed here"
                share = f"{sum(spent + saves) / seconds:.2%}"
                print_row(name, seconds, len(saves), path.stat().st_size // 1000, share)


def messages(_):
    """Seconds for one small message, and for each byte of a large one, between two ranks."""

    def one_way(letter, repeats):
        began = time.perf_counter()
        for sender in [0, 1] * repeats:
            workers.send(1 - sender, letter) if workers.rank == sender else workers.receive([sender])
        return (time.perf_counter() - began) / repeats / 2

    with joined(1) as workers:
        latency = np.median([one_way([Party(0, 1, [0], [bytes(3000)])], sized(50, 1)) for _ in range(9)])
        per_byte = np.median([one_way(bytes(4_000_000), 2) for _ in range(sized(5, 1))]) / 4e6
        workers.settle()
    if workers.rank == 0:
        print(json.dumps([latency, per_byte]))


def profile(x, y, options):
    """CPU seconds on one thread: each batch's tasks, each island's steps, migration, and all the rest."""
    rounds, seconds = [], defaultdict(list)
    usual = Workers.map, UnitEvolution.advance, Migration.exchange

    def batches(workers, function, items, *rest):
        rounds.append((str(items[:1]), []))

        def timed(item):
            began = time.thread_time()
            result = function(item)
            rounds[-1][1].append(time.thread_time() - began)
            return result

        return usual[0](workers, timed, items, *rest)

    Workers.map = batches
    record(UnitEvolution, "advance", seconds["steps"], time.thread_time)
    record(Migration, "exchange", seconds["migration"], time.thread_time)
    began = time.process_time()
    model = PiSigmaClassifier(**options, islands=4, n_jobs=1, random_state=0).fit(x, y).model_
    total = time.process_time() - began
    Workers.map, UnitEvolution.advance, Migration.exchange = usual
    [starts] = [tasks for name, tasks in rounds if "start" in name]
    search = [tasks for name, tasks in rounds if tasks and "start" not in name]
    serial = total - sum(map(sum, [*search, starts, *seconds.values()]))
    steps, migration = np.reshape(seconds["steps"], (-1, 4)), np.mean(seconds["migration"]) / 4
    return serial, search, np.array(starts), steps, migration, model.shape.weights


def longest_share(tasks, ranks):
    loads = [0.0] * ranks
    for task in sorted(tasks, reverse=True):
        heapq.heapreplace(loads, loads[0] + task)
    return max(loads)


def unpickling_seconds(ranks):
    reports = [pickle.dumps(({}, [], 0, False))] * ranks
    began = time.process_time()
    for report in reports * 20:
        pickle.loads(report)
    return (time.process_time() - began) / 20


def projection(given):
    """One island for each rank. A collective takes log2(ranks) messages; a step waits for the slowest."""
    latency, per_byte = json.loads(on_two_ranks(messages, given, env=os.environ | OVER_TCP))
    start_up = timed_command(sys.executable, "-c", "import pisigma.cli.training, pisigma.trainer.training")
    print(f"Measured: {latency * 1e6:.0f} us a message and {1e-9 / per_byte:.1f} GB/s over TCP on loopback;")
    print(f"{start_up:.1f} s to start. Efficiency is one rank's time for the same islands / ranks / time.\n")
    print_heading("PROJECTION", "Ranks", "Time, s", "Search", "Starts and evolution", "Whole run")
    x, _, y, _ = suite(given.data, "letter")
    PiSigmaClassifier(**FIXED | {"generations": 20}).fit(x[:500], y[:500])
    rng = np.random.default_rng(0)
    cases = {"letter, defaults": {}, "letter, order 2, 2,000 generations": FIXED | {"generations": 2000}}
    if TOY:
        cases = {"toy": {"orders": 2, "jitter": 0.0, "epochs": 20, "generations": 40}}
    for name, options in cases.items():
        serial, search, starts, steps, migration, weights = profile(x, y, options)
        spread = (steps / steps.mean(axis=1, keepdims=True)).ravel()
        for ranks in 2, 64, 1024:
            hops = math.log2(ranks)
            # Ten reports a second, each a barrier and the two halves of a gather to all.
            report = 3 * hops * latency + unpickling_seconds(ranks)
            searching = sum(longest_share(tasks, ranks) * (1 + 10 * report) + report for tasks in search)
            starting = rng.choice(starts, ranks).max() * (1 + 10 * report) + ranks * weights * per_byte
            slowest = steps.mean(axis=1) * rng.choice(spread, (len(steps), ranks)).max(axis=1)
            evolving = starting + (slowest + migration + (1 + hops) * latency).sum()
            whole = start_up + serial + hops * 2 * x.size * 2 * per_byte + searching + evolving
            fits, island = sum(map(sum, search)), starts.mean() + steps.sum() / 4 + len(steps) * migration
            shares = (
                fits / ranks / searching,
                island / evolving,
                (start_up + serial + fits + ranks * island) / ranks / whole,
            )
            print_row(name, f"{ranks:,}", float(whole), *(f"{share:.0%}" for share in shares))


if __name__ == "__main__":
    parser = command_line(__doc__, [speedup, checkpoint, projection])
    parser.add_argument("--on-ranks", help=argparse.SUPPRESS)
    given = parser.parse_args()
    if given.on_ranks:
        globals()[given.on_ranks](given.data)
    else:
        run_parts(given)
