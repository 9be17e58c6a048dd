"""The options that say how to read a table. A decorated command gets them as one argument, `reading`."""

from typing import Any

import click

from .options import Decorator, option_group


def _repeatable(name: str, metavar: str, text: str) -> Decorator:
    return click.option(name, metavar=metavar, multiple=True, help=text)


def _single(name: str, default: Any = None, **settings: Any) -> Decorator:
    """An option that refuses a second value, where click would silently keep the last."""

    def only(context: click.Context, option: click.Parameter, values: tuple[Any, ...]) -> Any:
        if len(set(values)) > 1:
            raise click.UsageError(f"{name} takes one value, and was given {len(set(values))}", context)
        return values[0] if values else default

    return click.option(name, multiple=True, default=(), callback=only, **settings)


_TASKS = click.Choice(["auto", "classify", "regress"])
_MEANING = (
    _single(
        "--label", metavar="COLUMN", help="The label's name or 1-based position.  [default: the last column]"
    ),
    _repeatable("--drop", "COLUMNS", "Leave out these names or positions, separated by commas."),
    _repeatable(
        "--keep", "COLUMNS", "Use these columns as they are, though they look like IDs, timestamps or codes."
    ),
    _repeatable("--categorical", "COLUMNS|all", "These columns hold codes, though they look like numbers."),
    _single("--group", metavar="COLUMN", help="Rows that share a value here stay on one side of a split."),
    _single(
        "--task",
        type=_TASKS,
        default="auto",
        help="With auto, a label that is plainly continuous means regression.",
    ),
)
_LABEL = _single(
    "--label", metavar="COLUMN", help="The label's name or 1-based position.  [default: as in training]"
)
# The model knows what these said, but a script may give every command the same options for one table.
_SETTLED = (
    *(click.option(name, multiple=True, hidden=True) for name in ("--drop", "--keep", "--categorical")),
    _single("--group", hidden=True),
    _single("--task", type=_TASKS, default="auto", hidden=True),
)
_FORM = (
    _single(
        "--spellings",
        type=click.Choice(["merge", "keep"]),
        help="Whether labels or categories such as Yes and yes are one value or two.",
    ),
    _repeatable("--missing", "TEXT", "One more spelling of a missing value, such as -999."),
    _single("--header/--no-header", help="Whether the first row holds the columns' names."),
    _single("--skip-lines", type=click.IntRange(0), default=0, metavar="N", help="Ignore the first N lines."),
    _single("--separator", metavar="CHAR|tab|space", help="What stands between cells."),
    _single("--decimal", type=click.Choice([".", ","]), help="The decimal mark."),
    _single("--encoding", metavar="NAME", help="The text's encoding, such as cp1251."),
    _single("--sheet", metavar="NAME", help="A workbook's sheet, by name or 1-based position."),
)


def _reading(**values: Any) -> dict[str, Any]:
    from ..trainer.tables import ReadOptions

    return {"reading": ReadOptions(**values)}


training_table_options = option_group(_reading, *_MEANING, *_FORM)
prediction_table_options = option_group(_reading, _LABEL, *_SETTLED, *_FORM)
