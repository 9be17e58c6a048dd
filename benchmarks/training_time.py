"""Wall time of the search, of a million rows, and of batch prediction."""

import json
import os
import subprocess
import tempfile
import time
import timeit
from pathlib import Path

import numpy as np
import polars
import splits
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
from xgboost import XGBClassifier

from pisigma.trainer import PiSigmaClassifier


def write_table(path, rows, columns, classes):
    """Classes whose scores are products of two random sums, with noise."""
    rng = np.random.default_rng(rows + columns + classes)
    x = rng.standard_normal((rows, columns), np.float32)
    used = min(columns, 12)
    first, second = rng.standard_normal((2, used, classes), np.float32)
    scores = (x[:, :used] @ first + 1) * (x[:, :used] @ second) + rng.standard_normal(
        (rows, classes), np.float32
    )
    table = polars.from_numpy(x, schema=[f"x{index}" for index in range(columns)])
    table.with_columns(label=scores.argmax(axis=1)).write_csv(path, float_precision=4)
    return path


def timed(*arguments, **options):
    """Seconds, peak megabytes and standard output of one command."""
    with tempfile.TemporaryFile("w+") as output, tempfile.TemporaryFile("w+") as messages:
        began = time.perf_counter()
        process = subprocess.Popen([PISIGMA, *map(str, arguments)], stdout=output, stderr=messages, **options)
        _, status, usage = os.wait4(process.pid, 0)
        seconds = time.perf_counter() - began
        for file in (output, messages):
            file.seek(0)
        if status:
            raise SystemExit(f"pisigma {arguments[0]} failed:\n{messages.read()}")
        return seconds, usage.ru_maxrss / 1024, output.read()


def training(given):
    data, folder = data_folder(given), scratch_folder()
    print_heading("Job", "Seconds", "Peak MB", "Accuracy, %")
    model = folder / "model.json"
    if not TOY:
        timed("train", "iris", "--orders", 2, "-o", model)
    jobs = (
        (1000, 10, 2, "auto"),
        (1000, 30, 5, "auto"),
        (1000, 200, 10, "auto"),
        (1_000_000, 30, 2, "2"),
        (1_000_000, 30, 10, "3"),
    )
    for rows, columns, classes, orders in sized(jobs, [(50, 3, 2, "2")]):
        table = write_table(folder / "table.csv", rows, columns, classes)
        seconds, memory, output = timed(
            "train", table, "--orders", orders, *QUICK_FLAGS, "-o", model, "--json"
        )
        job = f"{rows:,} rows, {columns} columns, {classes} classes, `--orders {orders}`"
        print_row(job, seconds, f"{memory:,.0f}", 100 * json.loads(output)["accuracy"])
    train, test = (Path(data, "thesis", f"pendigits-{part}.csv") for part in ("train", "test"))
    seconds, memory, output = timed("train", train, "--test", test, *QUICK_FLAGS, "-o", model, "--json")
    print_row("PenDigits, `--orders auto`", seconds, f"{memory:,.0f}", 100 * json.loads(output)["accuracy"])


def prediction(given):
    x, x_test, y, _ = (part.to_numpy() for part in splits.thesis(data_folder(given), "pendigits"))
    fits = [
        PiSigmaClassifier(**{"orders": orders} | QUICK, random_state=0).fit(x, y) for orders in (2, "auto")
    ]
    fits.append(XGBClassifier(n_jobs=1).fit(x, y))
    print_heading("Rows", "Order 2", "Default", "XGBoost", "XGBoost over the default")
    for rows in (x_test, np.tile(x_test, (30, 1))):
        best = [
            min(timeit.repeat(lambda fit=fit, rows=rows: fit.predict(rows), number=1, repeat=5))
            for fit in fits
        ]
        print_row(
            f"{len(rows):,}",
            *(f"{1e9 * seconds / len(rows):,.0f} ns" for seconds in best),
            f"{best[2] / best[1]:.0f}x",
        )


if __name__ == "__main__":
    run_parts(command_line(__doc__, [training, prediction]).parse_args())
