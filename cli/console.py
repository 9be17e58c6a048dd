"""The console: results go to standard output, and messages and progress to standard error."""

import json
import logging
import sys
from collections.abc import Iterator, Mapping, Sequence
from contextlib import contextmanager
from typing import Any

import click

from ..support.progress import Progress

json_option = click.option("--json", "as_json", is_flag=True, help="Print the result as one JSON object.")


def say(message: str) -> None:
    # A progress bar replaces sys.stderr, to keep messages above itself.
    click.echo(message, file=sys.stderr)


class Messages(logging.Handler):
    """A log handler that prints the library's messages. Of many ranks, only the first speaks."""

    def emit(self, record: logging.LogRecord) -> None:
        from ..trainer.cluster.launcher import launch

        if not ((started := launch()) and started.rank):
            say(record.getMessage())


def show(result: Mapping[str, Any], summary: Sequence[tuple[str, str]], as_json: bool) -> None:
    """Print `result` for a program, or the headings and texts of `summary` for a person."""
    if as_json:
        click.echo(json.dumps(result, allow_nan=False))
        return
    width = max(len(heading) for heading, _ in summary)
    for heading, text in summary:
        click.echo(f"{heading:<{width}}  {text}")


@contextmanager
def progress() -> Iterator[Progress]:
    """A progress bar on a terminal. Elsewhere, one line as each stage starts."""
    if not sys.stderr.isatty():
        stages: set[str] = set()

        def announce(stage: str, done: int, total: int | None) -> None:
            if stage not in stages:
                stages.add(stage)
                say(f"{stage} ...")

        yield announce
        return

    from rich import progress as bars
    from rich.console import Console

    columns = bars.TextColumn("{task.description}", markup=False), bars.BarColumn(), bars.TimeElapsedColumn()
    with bars.Progress(*columns, console=Console(stderr=True), transient=True) as bar:
        task = bar.add_task("", total=None)
        yield lambda stage, done, total: bar.update(task, description=stage, completed=done, total=total)
