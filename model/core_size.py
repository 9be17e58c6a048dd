"""What a model remembers of the flashable core that it was trained to fit."""

from typing import NamedTuple


class CoreSize(NamedTuple):
    """The steps and the operands that a model can use, and whether it can have gates."""

    steps: int
    operands: int
    gates: bool = False
