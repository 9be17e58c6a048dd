"""The options that several commands share, and the way to hand a group of options over as one value."""

import functools
from collections.abc import Callable, Iterable
from typing import Any

import click
from click.core import ParameterSource

from ..support.errors import require_between

Command = Callable[..., Any]
Decorator = Callable[[Command], Command]


def option_group(gather: Callable[..., dict[str, Any]], *options: Decorator) -> Decorator:
    """Adds the `options` to a command, which gets the arguments that `gather` makes of their values.

    `gather` is called only when the command runs, so what it imports does not slow the help.
    """

    def decorate(command: Command) -> Command:
        @functools.wraps(command)
        def gathered(**given: Any) -> Any:
            values = {name: given.pop(name) for name in names}
            return command(**given, **gather(**values))

        for option in reversed(options):
            option(gathered)
        names = [parameter.name for parameter in vars(gathered)["__click_params__"][-len(options) :]]
        return gathered

    return decorate


def given_options(names: Iterable[str]) -> dict[str, Any]:
    """The values of those of the running command's parameters that the user gave."""
    context = click.get_current_context()
    return {
        name: context.params[name]
        for name in names
        if context.get_parameter_source(name) is not ParameterSource.DEFAULT
    }


def _checked_lanes(context: click.Context, option: click.Parameter, lanes: int) -> int:
    from ..support.limits import MAX_LANES

    require_between("--lanes", lanes, 1, MAX_LANES)
    return lanes


lanes_option = click.option(
    "--lanes",
    default=1,
    metavar="N",
    callback=_checked_lanes,
    help="Steps of the program that the flashable core takes in each cycle.",
)
dsp_option = click.option(
    "--no-dsp",
    "dsp",
    flag_value=False,
    default=True,
    show_default=False,
    help="A flashable core with small adders and a serial multiplier.",
)
learn_option = click.option("--learn", is_flag=True, help="Add the engine that trains on the chip.")
