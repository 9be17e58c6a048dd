"""The `pisigma` program: finds the command, and turns failures into a message and an exit status."""

import atexit
import gc
import importlib
import io
import logging
import os
import sys
import time

import click

from .console import Messages, say

COMMANDS = {
    "run": "Train, write Verilog, verify it and report: the main job.",
    "train": "Train a model, alone or under mpiexec.",
    "predict": "Print one prediction for each row of a table.",
    "evaluate": "Score a model on a labelled table.",
    "inspect": "Describe a model and estimate its hardware.",
    "verilog": "Write a model's core, testbench and data sheet.",
    "sim": "Check the Verilog against the software model.",
    "export": "Write a model as a C header or a flashable core's image.",
    "build": "Make a bitstream for a board.",
    "program": "Send a bitstream to a board.",
    "board": "Run a virtual board.",
    "flash": "Load a model into a running board.",
    "learn": "Train on the chip, or on its software twin.",
    "report": "Write a model's report as one HTML file.",
    "reproduce": "Run a study from the source texts.",
}


class _LazyGroup(click.Group):
    def list_commands(self, ctx: click.Context) -> list[str]:
        return list(COMMANDS)

    def get_command(self, ctx: click.Context, cmd_name: str) -> click.Command | None:
        if cmd_name not in COMMANDS:
            return None
        return importlib.import_module(f".commands.{cmd_name}", __package__).command

    def format_commands(self, ctx: click.Context, formatter: click.HelpFormatter) -> None:
        with formatter.section("Commands"):
            formatter.write_dl(list(COMMANDS.items()))


@click.group(cls=_LazyGroup, context_settings={"help_option_names": ["-h", "--help"], "show_default": True})
@click.version_option(package_name="pisigma")
def pisigma() -> None:
    """Turn a table into a verified FPGA classifier, with no vendor tools.

    \b
    Example:
      pisigma run digits --out out
    """


def explain(error: BaseException) -> int | None:
    """Print the message of a foreseen failure and give its exit status. A bug gives None."""
    from ..model import CheckError, InputError

    match error:
        case click.exceptions.NoArgsIsHelpError():
            say(error.format_message())
            return 2
        case click.ClickException():
            message, status = error.format_message(), error.exit_code
        case click.Abort() | KeyboardInterrupt():
            message, status = "interrupted", 130
        case InputError():
            message, status = str(error), 2
        case CheckError():
            message, status = str(error), 1
        case MemoryError():
            message, status = "out of memory", 1
        case OSError():
            message, status = str(error), 1
        case _:
            return None
    say(f"error: {message}")
    return status


def main() -> None:
    # Work is spread by our own threads and ranks, so BLAS's would only compete with them.
    os.environ.setdefault("OPENBLAS_NUM_THREADS", "1")
    # Searching the libraries' objects for cycles, as they load and again at exit, costs 0.4 s of every run.
    gc.set_threshold(100_000)
    atexit.register(gc.freeze)
    # With standard error closed, messages must neither fail nor end up among the results.
    sys.stderr = sys.stderr or io.StringIO()
    sys.stdin = sys.stdin or io.TextIOWrapper(io.BytesIO())
    logging.getLogger("pisigma").addHandler(Messages())
    logging.getLogger("pisigma").setLevel(logging.INFO)
    try:
        sys.exit(pisigma.main(prog_name="pisigma", standalone_mode=False))
    except Exception as error:
        from ..trainer.cluster.launcher import launch

        if (started := launch()) and sys.argv[1:2] in (["run"], ["train"], ["reproduce"]):
            from ..trainer.cluster.mpi import fail_early

            fail_early(error, explain)
        # Every rank fails alike here, and rank 0 must get to speak before a launcher kills it.
        if started and started.rank:
            time.sleep(1)
            sys.stderr = io.StringIO()
        if (status := explain(error)) is None:
            raise
        sys.exit(status)
