"""Time and memory to read and encode a table of 30 columns and a label.

python benchmarks/reading.py                 a million rows in each form, then ten million as plain CSV
python benchmarks/reading.py --rows 100000   a tenth of that
"""

import argparse
import gzip
import json
import subprocess
import sys
import tempfile
import time
from pathlib import Path

from harness import (
    command_line,
    print_heading,
    print_row,
    sized,
)

COLUMNS = 30
BLOCK_ROWS = 100_000
FORMS = {
    "CSV, 6 decimals": {"float_precision": 6},
    "CSV, 17 digits": {},
    "semicolons, decimal commas": {"float_precision": 6, "separator": ";", "decimal_comma": True},
    "spaces": {"float_precision": 6, "separator": " "},
    "every cell quoted": {"float_precision": 6, "quote_style": "always"},
    "1% of cells NA": {"float_precision": 6, "null_value": "NA"},
    "gzip": {"float_precision": 6},
    "Parquet": {},
}


def write(path, form, rows):
    import numpy as np
    import polars as pl

    rng = np.random.default_rng(0)

    def block(size):
        values = rng.normal(size=(size, COLUMNS))
        labels = np.where(values[:, 0] > 0, "good", "bad")
        if "null_value" in FORMS[form]:
            values[rng.random(values.shape) < 0.01] = np.nan
        frame = pl.DataFrame(values, [f"x{index}" for index in range(COLUMNS)], orient="row")
        return frame.fill_nan(None).with_columns(label=labels)

    blocks = (block(min(BLOCK_ROWS, rows - start)) for start in range(0, rows, BLOCK_ROWS))
    if form == "Parquet":
        pl.concat(blocks).write_parquet(path)
        return
    with gzip.open(path, "wb", compresslevel=1) if form == "gzip" else path.open("wb") as file:
        for index, frame in enumerate(blocks):
            file.write(frame.write_csv(include_header=not index, **FORMS[form]).encode())


def measure(path):
    """Runs in a fresh process, so that its imports are timed and its peak memory is its own."""
    start = time.perf_counter()
    from pisigma.trainer.data.scaling import fit_encoder
    from pisigma.trainer.tables import ReadOptions, read_training

    data = read_training(path, ReadOptions()).data
    encoder = fit_encoder(data, 8)
    shape = encoder.encode(data.named(encoder.names)).shape
    seconds = time.perf_counter() - start
    peak = next(line for line in Path("/proc/self/status").read_text().splitlines() if "VmHWM" in line)
    print(json.dumps([shape, seconds, time.process_time(), int(peak.split()[1]) / 1024]))


def run(form, rows):
    with tempfile.TemporaryDirectory() as folder:
        path = Path(folder) / "table"
        write(path, form, rows)
        done = subprocess.run([sys.executable, __file__, "--measure", path], check=True, capture_output=True)
        shape, seconds, cpu, peak = json.loads(done.stdout)
        assert shape == [rows, COLUMNS]
        size = path.stat().st_size / 2**20
    print_row(form, f"{rows:,}", f"{size:,.0f}", seconds, cpu, f"{peak:,.0f}")
    return seconds, peak


def main():
    parser = command_line(__doc__, data=False)
    parser.add_argument("--rows", type=int, default=sized(1_000_000, 50))
    parser.add_argument("--forms", nargs="+", choices=FORMS, default=sized(list(FORMS), ["gzip", "Parquet"]))
    parser.add_argument("--no-growth", action="store_true", help="skip the run at ten times the rows")
    parser.add_argument("--measure", help=argparse.SUPPRESS)
    arguments = parser.parse_args()
    if arguments.measure:
        measure(arguments.measure)
        return
    print_heading("Form", "Rows", "File, MiB", "Seconds", "CPU seconds", "Peak memory, MiB")
    results = [run(form, arguments.rows) for form in arguments.forms]
    if not arguments.no_growth:
        seconds, peak = run(arguments.forms[0], 10 * arguments.rows)
        print(
            f"\nTen times the rows: {seconds / results[0][0]:.1f}x time, {peak / results[0][1]:.1f}x memory"
        )


if __name__ == "__main__":
    main()
