"""The options of a frozen core that change its circuit."""

from dataclasses import dataclass

from ..raw import RawPort


@dataclass(frozen=True)
class FrozenForm:
    """What a frozen core takes, what it gives, and its pipeline.

    With a `raw` port it takes integer columns as they are. Without `scores` it gives only the class. It has
    so many `stages` of registers, or with None as many as its clock needs. It takes as few logic cells as it
    can, unless it `saves_luts`: then even short adders are carry chains, whose ends take cells but no LUT.
    """

    raw: RawPort | None = None
    scores: bool = True
    stages: int | None = None
    saves_luts: bool = False


DEFAULT_FORM = FrozenForm()
