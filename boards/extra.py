"""The check for the packages that boards need and a plain install leaves out."""

from importlib.util import find_spec

from ..model import CheckError


def require_extra(*modules: str) -> None:
    if missing := [module for module in modules if not find_spec(module)]:
        raise CheckError(
            f"this needs the fpga extra ({missing[0]} is missing): in the checkout, pip install '.[fpga]'"
        )
