"""Starting real MPI jobs, and watching them."""

import os
import re
import signal
import subprocess
import sys
import time
from contextlib import contextmanager, suppress
from pathlib import Path

import numpy as np
from running import PISIGMA, write_table

MPIEXEC = str(Path(sys.executable).with_name("mpiexec"))
NO_SEARCH = "--orders", "2", "--decay", "2", "--jitter", "0"
ENDLESS = "--generations", "1000000000"
PATIENCE = 240
# A whole search, in which every stage has work, but little.
BRIEF = {"population": 3, "epochs": 300, "generations": 40}


def as_flags(options):
    return [f"--{name.replace('_', '-')}={value}" for name, value in options.items()]


def small_rows(count=40):
    """Inputs and two classes, which need a product and a threshold. So few rows get few folds."""
    inputs = np.random.default_rng(0).normal(size=(count, 4)).round(2)
    return inputs, ((inputs[:, 0] * (1 + inputs[:, 1]) > 0) | (inputs[:, 2] > 1)).astype(int)


def write_small_table(folder):
    inputs, labels = small_rows(50)
    return write_table(folder / "small.csv", inputs, np.array(["no", "yes"])[labels])


def train_command(ranks, *arguments):
    """No ranks means no launcher."""
    launcher = [MPIEXEC, "-n", str(ranks)] if ranks else []
    return [*launcher, PISIGMA, "train", *map(str, arguments)]


def script_command(ranks, source, *arguments):
    return [MPIEXEC, "-n", str(ranks), sys.executable, "-c", source, *map(str, arguments)]


@contextmanager
def started(command, **options):
    pipes = {"stdin": subprocess.DEVNULL, "stdout": subprocess.PIPE, "stderr": subprocess.PIPE}
    with subprocess.Popen(command, text=True, **pipes, **options) as process:
        process.segments = set()
        try:
            yield process
        finally:
            kill(family(process.pid))
            for segment in process.segments:
                Path(segment).unlink(missing_ok=True)


def note_segments(process):
    """A job that is killed leaves MPICH's shared memory behind, which would in time fill /dev/shm."""
    for pid in family(process.pid):
        with suppress(OSError):
            process.segments.update(re.findall(r"/dev/shm/mpich_\w+", Path(f"/proc/{pid}/maps").read_text()))


def finish(process):
    for _ in range(5 * PATIENCE):
        note_segments(process)
        with suppress(subprocess.TimeoutExpired):
            stdout, stderr = process.communicate(timeout=0.2)
            return subprocess.CompletedProcess(process.args, process.returncode, stdout, stderr)
    raise TimeoutError(f"{process.args} hangs")


def run(command, status=0, **options):
    with started(command, **options) as process:
        done = finish(process)
    assert status is None or done.returncode == status, done.stdout + done.stderr
    return done


def family(pid):
    """A process and all below it."""
    with suppress(OSError):
        lists = [task.joinpath("children").read_text() for task in Path(f"/proc/{pid}/task").iterdir()]
        return [pid, *(member for child in " ".join(lists).split() for member in family(int(child)))]
    return []


def pid_of_rank(process, rank):
    mark = f"PMI_RANK={rank}".encode()
    return next(
        pid for pid in family(process.pid) if mark in Path(f"/proc/{pid}/environ").read_bytes().split(b"\0")
    )


def kill(pids):
    for pid in pids:
        with suppress(ProcessLookupError):
            os.kill(pid, signal.SIGKILL)


def is_alive(pid):
    with suppress(OSError):
        return Path(f"/proc/{pid}/stat").read_text().rpartition(")")[2].split()[0] != "Z"
    return False


def wait_for_line(process, text):
    assert any(text in line for line in process.stderr), f"the job ended without saying {text!r}"
    note_segments(process)


def wait_until(condition):
    deadline = time.monotonic() + PATIENCE
    while not condition():
        assert time.monotonic() < deadline
        time.sleep(0.02)
