"""The options of `train` and `run`, made from the trainer's own list of settings."""

import functools
from collections.abc import Callable
from dataclasses import dataclass, fields
from typing import Any

import click

from ..support.errors import InputError, require_between
from ..trainer.settings import Settings

_Command = Callable[..., Any]
_MAX_HOLDOUT = 0.9
_DEFAULT = click.core.ParameterSource.DEFAULT
_SHORT_NAMES = {"f": ["-F"], "cr": ["--CR"], "k": ["-K"], "jobs": ["-j"], "asynchronous": ["--async"]}


@dataclass(frozen=True)
class Scoring:
    """Where the final score's rows come from: the `test` file, or this share of the table."""

    test: str | None
    holdout: float


def _setting_option(setting: Any) -> Callable[[_Command], _Command]:
    kind = setting.metadata["kind"]
    names = ["--" + setting.name.replace("_", "-"), *_SHORT_NAMES.get(setting.name, []), setting.name]
    form: dict[str, Any] = {"type": kind}
    if kind is bool:
        form = {"is_flag": True}
    elif isinstance(kind, tuple):
        form = {"type": click.Choice(kind, case_sensitive=False)}
    return click.option(*names, default=setting.default, help=setting.metadata["help"], **form)


_OPTIONS = (
    click.option("--test", metavar="FILE", help="Train on all of DATA, and score on this table."),
    click.option(
        "--holdout",
        type=float,
        default=0.2,
        help="Without --test, the share of rows kept back for the score. With 0, training rows are scored.",
    ),
    click.option(
        "--pareto",
        metavar="[DIR]",
        is_flag=False,
        flag_value="",
        help="Train for the frozen core at several sizes, up to --max-luts, and write the models into DIR. "
        "Default: MODEL-pareto.",
    ),
    *map(_setting_option, fields(Settings)),
)


def training_options(command: _Command) -> _Command:
    """The decorated command gets them as the arguments `settings`, `scoring` and `pareto`."""

    @functools.wraps(command)
    def gathered(*arguments: Any, test: str | None, holdout: float, **given: Any) -> Any:
        require_between("--holdout", holdout, 0, _MAX_HOLDOUT)
        if test and holdout and click.get_current_context().get_parameter_source("holdout") is not _DEFAULT:
            raise InputError("--test gives the rows to score, so none are held out; leave out --holdout")
        settings = Settings(
            **{setting.name: given.pop(setting.name) for setting in fields(Settings)}
        ).checked()
        settings.refuse_ignored(area=given["pareto"] is not None)
        return command(*arguments, settings=settings, scoring=Scoring(test, holdout), **given)

    for option in reversed(_OPTIONS):
        option(gathered)
    return gathered
