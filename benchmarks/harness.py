"""What every benchmark shares: its command line, its toy size and its Markdown tables."""

import argparse
import atexit
import shutil
import sys
import tempfile
from pathlib import Path

PISIGMA = str(Path(sys.executable).with_name("pisigma"))
# Read before the parser runs, since the scripts' constants depend on it.
TOY = "--toy" in sys.argv


def sized(full, toy):
    return toy if TOY else full


# Training options that leave out the search at the toy size, for the estimators and for the command line.
QUICK = sized({}, {"orders": 2, "decay": 2.0, "jitter": 0.0, "epochs": 20, "generations": 2})
QUICK_FLAGS = [f"--{name}={value}" for name, value in QUICK.items()]


def command_line(description, parts=(), data=True):
    """A parser to add a script's own options to. `parts` are functions of what it parses."""
    parser = argparse.ArgumentParser(
        description=description, formatter_class=argparse.RawTextHelpFormatter, allow_abbrev=False
    )
    parser.add_argument("--toy", action="store_true", help="run in seconds, on made-up data")
    if parts:
        named = {part.__name__: part for part in parts}

        def part(name):
            if name not in named:
                parser.error(f"the parts are {', '.join(named)}, not {name}")
            return named[name]

        help = f"{', '.join(named)}; default: all"
        parser.add_argument("parts", nargs="*", type=part, default=list(parts), metavar="PART", help=help)
    if data:
        parser.add_argument("--data", type=Path, help="the folder that holds thesis/ and suite/")
    return parser


def run_parts(given):
    for part in given.parts:
        print(f"\n## {part.__name__}\n", flush=True)
        part(given)


def data_folder(given):
    """`--data`, or at the toy size made-up tables of the same names."""
    if not given.data:
        if not TOY:
            sys.exit("This needs --data DIR, or --toy.")
        from synthetic import write_toy_data

        given.data = write_toy_data(scratch_folder())
    return given.data


def scratch_folder():
    """A new folder that lasts until the script ends."""
    folder = Path(tempfile.mkdtemp())
    atexit.register(shutil.rmtree, folder)
    return folder


def print_row(*cells):
    texts = (f"{cell:,.1f}" if isinstance(cell, float) else str(cell) for cell in cells)
    print("| " + " | ".join(texts) + " |", flush=True)


def print_heading(*cells):
    print_row(*cells)
    print("|---" * len(cells) + "|", flush=True)
