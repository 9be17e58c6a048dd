"""What ranks and checkpoints cost and gain. Run it on an idle machine.

speedup     two ranks against one process with one thread, as whole commands
checkpoint  the share of a two-rank run that goes into its checkpoint
projection  a whole command's efficiency on many ranks, replayed from a record of its work on one
"""

import argparse
import contextlib
import io
import json
import os
import subprocess
import sys
import tempfile
import time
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
    scratch_folder,
    sized,
)

TWO_RANKS = [Path(sys.executable).with_name("mpiexec"), "-n", "2"]
RANKS = 2, 16, 32, 64, 128
TOY_SEARCH = sized([], ["--epochs=2", "--population=3", "--generations=2"])
# What `train` does before it reads its table, and after it has written its model.
START_UP = """
import atexit, gc
gc.set_threshold(100_000), atexit.register(gc.freeze)
import pisigma.cli.main, pisigma.cli.commands.train, pisigma.cli.training, pisigma.trainer.training
with pisigma.cli.cluster.joined(1): pass
"""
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


def in_new_process(launcher, function, given, *more, **options):
    """What this script prints when it runs one of its functions."""
    arguments = ["--inside", function.__name__, "--data", data_folder(given), *sized([], ["--toy"]), *more]
    command = [*launcher, sys.executable, __file__, *arguments]
    return subprocess.check_output(list(map(str, command)), text=True, **options)


def train_arguments(given, table, effort):
    return ["train", str(data_folder(given) / "suite" / f"{table}.csv"), f"--effort={effort}", "--jobs=1"]


def compile_kernels():
    if not TOY:
        timed_command(PISIGMA, "train", "iris", "--epochs=2", "-o", scratch_folder() / "model.json")


def speedup(given):
    compile_kernels()
    print_heading("Table", "Effort", "One thread, s", "Two ranks, s", "Speed-up", "Same model")
    one, two, effort = scratch_folder() / "one.json", scratch_folder() / "two.json", given.effort or 1
    for table in given.tables or sized(["segment", "satimage", "letter"], ["letter"]):
        command = PISIGMA, *train_arguments(given, table, effort), *QUICK_FLAGS
        alone, shared = timed_command(*command, "-o", one), timed_command(*TWO_RANKS, *command, "-o", two)
        print_row(table, effort, alone, shared, f"{alone / shared:.2f}", one.read_bytes() == two.read_bytes())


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
    print(in_new_process(TWO_RANKS, timed_checkpoints, given), end="")


def timed_checkpoints(given):
    """Timed from inside, because two runs differ by more than this through noise alone."""
    from splits import thesis

    from pisigma.trainer import PiSigmaClassifier, setup
    from pisigma.trainer.cluster.checkpoint import Checkpoint
    from pisigma.trainer.cluster.launcher import launch
    from pisigma.trainer.evolution.archipelago import Archipelago

    speaks, spent, sizes, saves, usual = launch().rank == 0, [], [], [], Checkpoint.save

    def save(own, *began):
        usual(own, *began)
        sizes.append(own.path and own.path.stat().st_size)

    Checkpoint.save = save
    record(Checkpoint, "save", saves)
    # An archipelago's save includes the checkpoint's own, which so counts twice: the share errs upwards.
    for owner, name in (setup, "fingerprint"), (Archipelago, "_take_snapshot"), (Archipelago, "_save"):
        record(owner, name, spent)
    x, _, y, _ = thesis(given.data, "pendigits")
    if speaks:
        print_heading("PenDigits, two ranks", "Run, s", "Saves", "Largest file, kB", "Share of the run")
    plain = {"method": "thesis", "orders": 2, "islands": sized(64, 2), "generations": sized(600, 2)}
    for name, options in {
        "defaults": QUICK,
        "effort 4": QUICK | {"effort": 4},
        "thesis method": plain,
    }.items():
        spent.clear(), saves.clear(), sizes.clear()
        with tempfile.TemporaryDirectory() as folder:
            path, began = Path(folder, "run.ckpt"), time.perf_counter()
            PiSigmaClassifier(**options, checkpoint=path, mpi=True, random_state=0).fit(x, y)
            seconds = time.perf_counter() - began
        if speaks:
            assert spent and saves, "training no longer calls what is timed here"
            print_row(name, seconds, len(saves), max(sizes) // 1000, f"{sum(spent + saves) / seconds:.2%}")


def messages(_):
    """Seconds for one small message, and for each byte of a large one, between two ranks."""
    from pisigma.trainer.cluster.mpi import joined

    def one_way(letter, repeats):
        began = time.perf_counter()
        for sender in [0, 1] * repeats:
            workers.send(1 - sender, letter) if workers.rank == sender else workers.receive([sender])
        return (time.perf_counter() - began) / repeats / 2

    with joined(1) as workers:
        latency = np.median([one_way(bytes(3000), sized(50, 1)) for _ in range(9)])
        per_byte = np.median([one_way(bytes(400_000), 2) for _ in range(sized(9, 1))]) / 4e5
        workers.settle()
    if workers.rank == 0:
        print(json.dumps([latency, per_byte]))


def projection(given):
    compile_kernels()
    costs = given.costs
    if not costs:
        start_up = min(timed_command(*TWO_RANKS, sys.executable, "-c", START_UP) for _ in range(sized(3, 1)))
        costs = [start_up, *json.loads(in_new_process(TWO_RANKS, messages, given, env=os.environ | OVER_TCP))]
    print(f"Two ranks take {costs[0]:.2f} s to start and end. A message takes {costs[1] * 1e6:.0f} us,")
    print(f"and {1e-9 / costs[2]:.2f} GB/s. Efficiency is one rank's time / ranks / time.")
    options = "--effort", given.effort or sized(64, 2), "--record", *given.record, "--costs", *costs
    for table in given.tables or sized(["satimage"], ["letter"]):
        print(in_new_process([], replays, given, *options, "--tables", table), end="", flush=True)


def replays(given):
    """In a process of its own, so that the command loads for itself what it needs."""
    exec(START_UP)
    from replay import PARTS, Network, Recording

    from pisigma.cli.main import main
    from pisigma.trainer.settings import Settings

    def command():
        quiet, output = io.StringIO(), scratch_folder() / "model.json"
        sys.argv[1:] = *train_arguments(given, table, given.effort), *TOY_SEARCH, f"--output={output}"
        sys.argv.append(f"--islands={min(islands or every, every)}")
        with contextlib.redirect_stdout(quiet), contextlib.redirect_stderr(quiet):
            with contextlib.suppress(SystemExit):
                main()
        assert output.exists(), quiet.getvalue()

    [table], (start_up, *network) = given.tables, given.costs
    (islands, generations), every = given.record, Settings(effort=given.effort).islands_for_effort
    recording = Recording(command, every, generations)
    alone = start_up + recording.replayed(1, Network(*network))[0].total()
    print(
        f"\n{table} at effort {given.effort}: {alone:,.0f} s on one rank, "
        f"from a record of {recording.seconds:,.0f} s.\n"
    )
    print_heading("Ranks", "Start-up", *PARTS, "Whole run, s", "Rank 0 on messages", "Efficiency")
    for ranks in RANKS:
        parts, handling = recording.replayed(ranks, Network(*network))
        whole = start_up + parts.total()
        seconds = (f"{part:.2f}" for part in (start_up, *(parts[name] for name in PARTS), whole))
        print_row(ranks, *seconds, f"{handling / whole:.1%}", f"{alone / ranks / whole:.0%}")


if __name__ == "__main__":
    parser = command_line(__doc__, [speedup, checkpoint, projection])
    parser.add_argument("--tables", nargs="+", help="tables of the suite")
    parser.add_argument("--effort", type=int, help="default: 1 for speedup, 64 for projection")
    parser.add_argument(
        "--record",
        type=int,
        nargs=2,
        default=(0, 0),
        metavar=("ISLANDS", "GENERATIONS"),
        help="run only so many, and repeat their times for the rest; default: 0 0, which runs all",
    )
    parser.add_argument(
        "--costs",
        type=float,
        nargs=3,
        metavar=("START", "MESSAGE", "BYTE"),
        help="another cluster's seconds, in place of those that are measured here",
    )
    parser.add_argument("--inside", help=argparse.SUPPRESS)
    given = parser.parse_args()
    if given.record[1] == 1:
        parser.error("--record needs a generation after the founders")
    if given.inside:
        globals()[given.inside](given)
    else:
        run_parts(given)
