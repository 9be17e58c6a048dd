"""The options of `train` and `run`, made from the trainer's own list of settings."""

from dataclasses import dataclass, fields
from typing import Any

import click

from ..support.errors import InputError, require_between
from ..trainer.settings import CORE_OPTIONS, Settings
from .options import Decorator, given_options, option_group

_MAX_HOLDOUT = 0.9
_SHORT_NAMES = {"f": ["-F"], "cr": ["--CR"], "k": ["-K"], "jobs": ["-j"], "asynchronous": ["--async"]}


@dataclass(frozen=True)
class Scoring:
    """The source of the final score's rows: the `test` file, or this share of the table."""

    test: str | None
    holdout: float


def _setting_option(setting: Any) -> Decorator:
    kind = setting.metadata["kind"]
    names = ["--" + setting.name.replace("_", "-"), *_SHORT_NAMES.get(setting.name, []), setting.name]
    form: dict[str, Any] = {"type": kind}
    if setting.name == "like":
        form["metavar"] = "MODEL"
    elif kind is bool:
        form = {"is_flag": True}
    elif isinstance(kind, tuple):
        form = {"type": click.Choice(kind, case_sensitive=False)}
    return click.option(*names, default=setting.default, help=setting.metadata["help"], **form)


def _gather(test: str | None, holdout: float, pareto: str | None, **values: Any) -> dict[str, Any]:
    require_between("--holdout", holdout, 0, _MAX_HOLDOUT)
    if test and holdout and given_options(["holdout"]):
        raise InputError("--test gives the rows to score, so none are held out; leave out --holdout")
    settings = Settings(**values).checked()
    settings.refuse_ignored(area=pareto is not None)
    return {"settings": settings, "scoring": Scoring(test, holdout), "pareto": pareto}


training_options = option_group(
    _gather,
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
        help="Train for the frozen core at several sizes, up to --max-cells or --max-luts, and write "
        "the models into DIR. Default: MODEL-pareto.",
    ),
    # `run` has the others among the core's options, and `train` adds its own.
    *(_setting_option(each) for each in fields(Settings) if each.name not in ("capacity", *CORE_OPTIONS)),
)
counted_core_options = option_group(
    lambda **values: {"counted_core": values},
    *(_setting_option(setting) for setting in fields(Settings) if setting.name in CORE_OPTIONS),
)
