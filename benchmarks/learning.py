"""On-chip learning: from scratch, after drift, its speed and its area.

    python benchmarks/learning.py --data DIR [--on-board] [scratch drift speed area]

Accuracies come from the twin, or with --on-board from the virtual board, which is checked against the twin.
"""

import itertools
import subprocess
from dataclasses import replace

import msgspec
import numpy as np
from harness import (
    PISIGMA,
    QUICK,
    command_line,
    data_folder,
    print_heading,
    print_row,
    run_parts,
    scratch_folder,
    sized,
)
from sklearn.model_selection import train_test_split

from pisigma.boards.definitions import BOARDS
from pisigma.boards.driver import Driver
from pisigma.boards.learning import BoardLearner
from pisigma.hdl import Capacity
from pisigma.hdl.assembly import Assembly
from pisigma.hdl.learner.sizes import cycle_estimator
from pisigma.hdl.lib.synthesis import synthesise
from pisigma.hdl.lib.verilog import to_verilog
from pisigma.hdl.link.device import Device
from pisigma.hdl.link.protocol import Identity
from pisigma.hdl.options import CoreOptions
from pisigma.model import Coded, decide
from pisigma.model.learning import MEMBERS, learning_program
from pisigma.sim.virtual import CLOCK_HZ, VirtualBoard
from pisigma.trainer.data.dataset import Dataset
from pisigma.trainer.job import Job
from pisigma.trainer.learning.defaults import blank, default_controls, rows_to_store, samples_of
from pisigma.trainer.learning.islands import run_until
from pisigma.trainer.learning.twin import Twin
from pisigma.trainer.settings import Settings
from pisigma.trainer.tables import ReadOptions, read_like, read_training
from pisigma.trainer.training import train

ICEBREAKER = BOARDS["icebreaker"]
ROWS, TRIALS, FRESH_TRIALS = sized((512, 5000, 40_000), (32, 16, 16))
SEEDS = sized(10, 1)
# With 3 lanes this is the tests' learning board, so that only one is compiled.
TOY_CAPACITY = Capacity(steps=900, classes=5, terms=3, input_bits=16)


def tables(folder, name, **options):
    reading = ReadOptions(**options)
    if (path := folder / f"suite/{name}.csv").exists():
        data = read_training(str(path), reading).data
        parts = train_test_split(
            np.arange(len(data)), test_size=0.3, stratify=data.labels.codes, random_state=0
        )
        return map(data.take, parts)
    training = read_training(str(folder / f"thesis/{name}-train.csv"), reading)
    return training.data, read_like(training, str(folder / f"thesis/{name}-test.csv"), reading).data


def trained(data, orders):
    return train(data, Job(Settings(**QUICK | {"orders": orders}).checked()))


def on_board(model, lanes=1):
    capacity, ring_words = sized(ICEBREAKER.capacities(True, lanes), (TOY_CAPACITY, 512))
    board = VirtualBoard.create(capacity, lanes=lanes, ring_words=ring_words)
    return BoardLearner(Driver(board), model, wait=lambda: board.run(sized(500_000, 5_000)))


def learn(model, samples, seed, trials, board, **options):
    """The network that is served in the end, and the seconds that it took."""
    twin = Twin(model.network, cycle_estimator(model.network))
    learners = [twin, on_board(model)] if board else [twin]
    for learner in learners:
        learner.start(default_controls(model, samples, seed, **options), samples)
    cycles = run_until(learners, trials)[-1].cycles
    assert all(np.array_equal(twin.member(i), learners[-1].member(i)) for i in range(MEMBERS))
    return learners[-1].serving(), cycles / CLOCK_HZ


def accuracy(network, samples):
    return 100 * np.mean(decide(network.scores(samples[:, 1:])) == samples[:, 0])


def scratch(given):
    folder, board = data_folder(given), given.on_board
    bits = np.array(list(itertools.product((0.0, 1.0), repeat=4)))
    odd = Coded(bits.sum(axis=1).astype(int) % 2, ("even", "odd"))
    parity = Dataset(tuple("abcd"), tuple(bits.T), labels=odd)
    cases = [
        (f"MONK {n}", *tables(folder, f"monk{n}", categorical=("all",)), order)
        for n, order in sized([(1, 2), (2, 2), (3, 1), (3, 2)], [(1, 2)])
    ]
    print_heading("Problem", "Order", f"Mean of {SEEDS} seeds", "Worst", "Runs with no error", "Seconds")
    for name, training, test, order in [*cases, ("4-bit parity", parity, parity, 4)]:
        model = blank(trained(training, (order,)))
        samples = samples_of(model, training)
        runs = [learn(model, samples, seed, FRESH_TRIALS, board, random_start=True) for seed in range(SEEDS)]
        found = np.array([accuracy(network, samples_of(model, test)) for network, _ in runs])
        seconds = np.mean([seconds for _, seconds in runs])
        print_row(
            name, order, f"{found.mean():.1f}", f"{found.min():.1f}", (found == 100).sum(), f"{seconds:.1f}"
        )


def drifted(data, training, seed):
    """Each column's gain about its mean is 0.7 to 1.3, and its offset moves by 0.7 deviations."""
    rng = np.random.default_rng(seed)
    columns = [
        (values - seen.mean()) * rng.uniform(0.7, 1.3) + seen.mean() + rng.normal(0, 0.7) * seen.std()
        for values, seen in zip(data.columns, training.columns, strict=True)
    ]
    return replace(data, columns=tuple(columns))


def stored(model, data, seed):
    """The samples that `pisigma learn` would store."""
    samples = samples_of(model, data)
    return samples[rows_to_store(samples[:, 0], model.target.classes, ROWS, seed, fresh=False)]


def genes(model):
    return len(learning_program(model.network).weighted)


def drift(given):
    folder, board = data_folder(given), given.on_board
    print_heading(
        "Data", "Orders", "Genes", "Before", "Drifted", "After", "Won back", "With no drift", "Seconds"
    )
    cases = itertools.product([(2,), "auto"], ["pendigits", "segment", "dry-bean"])
    for orders, name in sized(cases, [((2,), "segment")]):
        training, test = tables(folder, name)
        model, runs = trained(training, orders), []
        for seed in range(1 if board else SEEDS):
            moved, still = samples_of(model, drifted(test, training, seed)), samples_of(model, test)
            network, seconds = learn(
                model, stored(model, drifted(training, training, seed), seed), seed, TRIALS, board
            )
            calm, _ = learn(model, stored(model, training, seed), seed, TRIALS, board=False)
            pairs = (model.network, still), (model.network, moved), (network, moved), (calm, still)
            runs.append([*itertools.starmap(accuracy, pairs), seconds])
        before, lost, after, calm, seconds = np.mean(runs, axis=0)
        terms, won = "default" if orders == "auto" else orders[0], (after - lost) / (before - lost)
        figures = [f"{figure:.1f}" for figure in (before, lost, after)]
        print_row(
            name,
            terms,
            f"{genes(model):,}",
            *figures,
            f"{won:.0%}",
            f"{calm - before:+.1f}",
            round(seconds),
        )


def mean_cost(learner, controls, samples, trials):
    learner.start(controls, samples)
    (first,), (last,) = run_until([learner], 0), run_until([learner], trials)
    return (last.cycles - first.cycles) / last.trials


def speed(given):
    training, _ = tables(data_folder(given), "pendigits")
    model = trained(training, (2,))
    samples = stored(model, drifted(training, training, 0), 0)
    controls = default_controls(model, samples)
    # With a margin that no row reaches and a ceiling of 1, every trial ties, runs to its end and is kept.
    never_dropped = msgspec.structs.replace(controls, count_errors=True, margin=255, shift=15, toll=0)
    print_heading("Lanes", "Cycles of a full trial", "Over rows x genes / lanes")
    for lanes in sized([1, 4], [3]):
        full = mean_cost(on_board(model, lanes), never_dropped, samples, 2 * MEMBERS)
        print_row(lanes, f"{full:,.0f}", f"{full * lanes / len(samples) / genes(model):.3f}")
    for name, rows in ("after drift", samples), ("with no drift", stored(model, training, 0)):
        for trials in sized(200, 8), TRIALS:
            counting_rows = Twin(model.network, lambda rows, evaluations, passes: rows)
            saved = 1 - mean_cost(counting_rows, controls, rows, trials) / len(rows)
            print(f"Over {trials:,} trials {name}, dropping early leaves {saved:.0%} of the rows unscored.")


def area(given):
    model = trained(next(iter(tables(data_folder(given), "pendigits"))), (2,))

    def device(learn):
        capacity, ring_words = ICEBREAKER.capacities(learn)
        identity = Identity(name="icebreaker", capacity=capacity, clock_hz=CLOCK_HZ)
        return to_verilog(Device(identity, 104, model, ring_words=ring_words))

    designs = {
        "`verilog`": lambda learn: Assembly(model, CoreOptions(learn=learn)).verilog,
        "`verilog --bus axi-lite`": lambda learn: (
            Assembly(model, CoreOptions(learn=learn, bus="axi-lite")).verilog
        ),
        "iCEBreaker, with the link": device,
    }
    print_heading("Design", "LUT4s", "With `--learn`", "Added", "Flip-flops added")
    for name, verilog in list(designs.items())[: sized(None, 1)]:
        plain, learning = (synthesise(verilog(learn), dsp=True, large_rams=True) for learn in (False, True))
        added = learning.luts - plain.luts, learning.flip_flops - plain.flip_flops
        print_row(name, *(f"{count:,}" for count in (plain.luts, learning.luts, *added)))
    # Placing a learner is slow for any model, so the toy size takes a board that gets only sources.
    command = [
        PISIGMA,
        "build",
        "model.json",
        "--board",
        sized("icebreaker", "arty-a7"),
        "--learn",
        "--out",
        "out",
    ]
    model.save((folder := scratch_folder()) / "model.json")
    subprocess.run(command, cwd=folder, check=True)


if __name__ == "__main__":
    parser = command_line(__doc__, [scratch, drift, speed, area])
    parser.add_argument("--on-board", action="store_true")
    run_parts(parser.parse_args())
