"""A field update: a core is written from a model of a quarter of the rows, and retrains are loaded into it.

"Free" is a retrain without `--like`, pruned to the core's steps. "Raw" scales the numbers to 12-bit integers,
writes the core with `--raw-inputs`, and loads each retrain without `--like` that fits. Accuracies are means
over seeds.
"""

import json
import subprocess

import numpy as np
import pandas as pd
import splits
from harness import (
    PISIGMA,
    QUICK,
    QUICK_FLAGS,
    command_line,
    data_folder,
    print_heading,
    print_row,
    scratch_folder,
    sized,
)

from pisigma.model import Model
from pisigma.model.program import Capacity
from pisigma.trainer.data.prediction import predict
from pisigma.trainer.job import Job
from pisigma.trainer.settings import Settings
from pisigma.trainer.tables import ReadOptions, read_like, read_training
from pisigma.trainer.training import train

TABLES = sized(["banknote", "car", "credit-approval", "ionosphere", "segment"], ["segment"])
ADC = 4095


def pisigma(folder, *arguments, may_refuse=False):
    """The command's result, or None where it may refuse and does."""
    command = [PISIGMA, *map(str, arguments), "--json"]
    done = subprocess.run(command, cwd=folder, capture_output=True, text=True)
    if may_refuse and done.returncode == 2:
        return None
    # A mismatch has status 1, and still gives its result.
    assert done.stdout, done.stderr
    return json.loads(done.stdout)


def as_counts(x, x_test):
    """The numbers as a 12-bit ADC gives them, whose range is that of the training rows."""
    numbers = x.select_dtypes("number")
    low, span = numbers.min(), (numbers.max() - numbers.min()).replace(0, 1)
    return [
        part.assign(**((part[numbers.columns] - low) / span * ADC).round().clip(0, ADC).astype("Int64"))
        for part in (x, x_test)
    ]


def trained(folder, table, model, *options):
    options = "--test=test.csv", "--label=class", "--task=classify", *QUICK_FLAGS, *options
    return 100 * pisigma(folder, "train", table, "-o", model, *options)["accuracy"]


def deployed(x, x_test, y, y_test, raw):
    """A folder with the tables, `old.json` and its core in `rtl`; that model's accuracy; the capacity."""
    folder, rows = scratch_folder(), pd.concat([x, y], axis=1)
    tables = {"all": rows, "quarter": rows[: len(rows) // 4], "test": pd.concat([x_test, y_test], axis=1)}
    for name, table in tables.items():
        table.to_csv(folder / f"{name}.csv", index=False)
    accuracy = trained(folder, "quarter.csv", "old.json", *[f"--raw-range=0:{ADC}"] * raw)
    pisigma(folder, "verilog", "old.json", "--out", "rtl", *["--raw-inputs"] * raw)
    return folder, accuracy, Capacity.of(Model.load(folder / "old.json").network)


def mismatches(folder):
    """Of `new.json` in the written core, or None if it is refused."""
    result = pisigma(folder, "sim", "new.json", "test.csv", "--rtl=rtl", "--load", may_refuse=True)
    return result and result["mismatches"]


def free_retrain(folder, core, seed):
    """The accuracy of a model with its own encoding, within the core's steps and operands."""
    reading = ReadOptions(label="class", task="classify")
    table = read_training(str(folder / "all.csv"), reading)
    room = Capacity(
        steps=core.steps,
        operands=core.operands,
        classes=max(core.classes, 2),
        input_bits=16,
        gates=core.gates,
    )
    model = train(table.data, Job(Settings(**QUICK, seed=seed).checked(), capacity=room))
    test = read_like(table, str(folder / "test.csv"), reading).data
    return 100 * np.mean(predict(model, test) == test.labels.positions_in(model.target.classes))


def loads(counts):
    loaded = [count for count in counts if count is not None]
    return f"{len(loaded)} of {len(counts)}", sum(loaded)


def main():
    parser = command_line(__doc__)
    parser.add_argument("--tables", nargs="+", default=TABLES)
    parser.add_argument("--seeds", type=int, default=sized(3, 1))
    given = parser.parse_args()
    loading = "Loaded", "Mismatches"
    print_heading("Table", "Steps", "A quarter", "--like", "Free", *loading, "Raw, free", *loading)
    for name in given.tables:
        x, x_test, y, y_test = splits.suite(data_folder(given), name)
        folder, first, core = deployed(x, x_test, y, y_test, raw=False)
        runs, counts = [], []
        for seed in range(given.seeds):
            like = trained(folder, "all.csv", "new.json", "--like=old.json", f"--seed={seed}")
            runs.append((like, free_retrain(folder, core, seed)))
            counts.append(mismatches(folder))
        raw = ["no numbers", "", ""]
        if len(x.select_dtypes("number").columns):
            folder, *_ = deployed(*as_counts(x, x_test), y, y_test, raw=True)
            scores, raw_counts = [], []
            for seed in range(given.seeds):
                scores.append(
                    trained(folder, "all.csv", "new.json", f"--raw-range=0:{ADC}", f"--seed={seed}")
                )
                raw_counts.append(mismatches(folder))
            raw = [np.mean(scores), *loads(raw_counts)]
        print_row(name, core.steps, first, *np.mean(runs, axis=0), *loads(counts), *raw)


if __name__ == "__main__":
    main()
