"""Wall seconds of every command and both estimators, from a tiny table to large, wide and many-class ones.

Cold means an empty cache of compiled kernels and boards. The commands after `train` use its order-2 model.
"""

import contextlib
import os
import subprocess
import sys
import tempfile
import time
from pathlib import Path

import polars
from harness import (
    PISIGMA,
    QUICK,
    QUICK_FLAGS,
    TOY,
    command_line,
    print_heading,
    print_row,
    sized,
)
from training_time import timed, write_table

from pisigma.trainer import PiSigmaClassifier, PiSigmaRegressor

TABLES = {
    "Tiny, cold": (60, 4, 2),
    "Tiny": (60, 4, 2),
    "Usual": (5_000, 20, 4),
    "Large": (500_000, 20, 4),
    "Wide": (5_000, 1_000, 4),
    "100 classes": (20_000, 20, 100),
}
COMMANDS = {
    "--help": "--help",
    "train --orders 2": "train table.csv --orders 2 -o model.json",
    "train": "train table.csv -o searched.json",
    "predict": "predict model.json table.csv",
    "evaluate": "evaluate model.json table.csv",
    "inspect": "inspect model.json",
    "export --c": "export model.json --c model.h",
    "verilog": "verilog model.json --out rtl",
    "verilog --frozen": "verilog model.json --frozen --out frozen",
    "sim": "sim model.json table.csv",
    "build": "build model.json --board icebreaker --out built",
    "report": "report model.json table.csv",
    "learn": "learn model.json table.csv --trials 2000 -o learned.json",
    "run --orders 2": "run table.csv --orders 2 --out out",
}
# These take seconds even on the tiny table, so the toy size leaves them out.
SLOW = "train", "sim", "build", "report", "learn", "run --orders 2"


def command_times(folder, environment, titles):
    times = {}
    for title in titles:
        try:
            quick = QUICK_FLAGS if title.startswith("train") else []
            times[title] = timed(*COMMANDS[title].split(), *quick, cwd=folder, env=environment)[0]
        except SystemExit as failure:
            if "does not fit" not in str(failure):
                raise
    return times


def board_times(folder, environment):
    """Starting a virtual board, flashing it, and predicting 50 rows on it."""
    with (folder / "table.csv").open() as table:
        (folder / "head.csv").write_text("".join(line for _, line in zip(range(51), table, strict=False)))
    began = time.perf_counter()
    with subprocess.Popen(
        [PISIGMA, "board"], stdout=subprocess.PIPE, stderr=subprocess.DEVNULL, text=True, env=environment
    ) as board:
        port = board.stdout.readline().strip()
        times = {"board": time.perf_counter() - began}
        # A model past the board's capacity is refused, and gets no time.
        with contextlib.suppress(SystemExit):
            for name, command in (
                ("flash", "flash model.json"),
                ("predict --port", "predict model.json head.csv"),
            ):
                times[name] = timed(*command.split(), "--port", port, cwd=folder, env=environment)[0]
        board.terminate()
    return times


def estimator_times(path):
    table, times = polars.read_csv(path).to_numpy(), {}
    x, labels = table[:, :-1], table[:, -1]
    for kind, y in ((PiSigmaClassifier, labels), (PiSigmaRegressor, x[:, 0] * x[:, 1] + x[:, 2])):
        estimator = kind(**{"orders": 2} | QUICK, random_state=0)
        for method, arguments in (("fit", (x, y)), ("predict", (x,))):
            began = time.perf_counter()
            getattr(estimator, method)(*arguments)
            times[f"{kind.__name__}.{method}"] = time.perf_counter() - began
    return times


def main():
    parser = command_line(__doc__, data=False)
    parser.add_argument(
        "--tables", nargs="+", default=sized(list(TABLES), ["Tiny"]), choices=list(TABLES), metavar="NAME"
    )
    parser.add_argument(
        "--commands", nargs="+", choices=list(COMMANDS), metavar="TITLE", help="time only these"
    )
    given = parser.parse_args()
    tables, columns = {name: TABLES[name] for name in given.tables}, {}
    with tempfile.TemporaryDirectory() as temporary:
        folder = Path(temporary)
        environment = os.environ | {"XDG_CACHE_HOME": str(folder / "cache")}
        if "Tiny, cold" not in tables:
            environment = os.environ
        for name, sizes in tables.items():
            table = write_table(folder / "table.csv", *sizes)
            titles = given.commands or [title for title in COMMANDS if not (TOY and title in SLOW)]
            columns[name] = command_times(folder, environment, titles)
            if not given.commands:
                columns[name] |= board_times(folder, environment) | estimator_times(table)
            print(
                name, {title: round(seconds, 2) for title, seconds in columns[name].items()}, file=sys.stderr
            )
    print_heading(
        "Seconds", *(f"{name}: {' x '.join(f'{n:,}' for n in sizes[:2])}" for name, sizes in tables.items())
    )
    for title in max(columns.values(), key=len):
        print_row(
            f"`{title}`",
            *(f"{times[title]:.2f}" if title in times else "refused" for times in columns.values()),
        )


if __name__ == "__main__":
    main()
