"""The hyperparameters of a network that is trained for the frozen core."""

import math
from collections.abc import Sequence

from msgspec import Struct

from ...model import Link, Shape
from ...model.arithmetic import DSP_BITS

# What the largest product stands for: a logit, or a standardised value.
_LOGIT_REACH, _VALUE_REACH = 16, 8


class AreaHyperparameters(Struct, frozen=True, order=True, rename={"placement": "window"}):
    """The choices that decide how a budget of LUTs is spent.

    `step` is the logit, or the standardised value, that one unit of a score stands for.
    `placement` says how a column's range is chosen, and `jitter` is the noise on rows in deviations.
    `pressure` drives weak weights to zero. A weight starts as at most `digits` signed powers of two.
    """

    orders: tuple[int, ...]
    input_bits: int
    links: int
    unit_bits: int
    step: float
    jitter: float
    placement: str = "information"
    pressure: float = 2
    digits: int = 1

    def __str__(self) -> str:
        """The name under which a checkpoint holds its results."""
        return repr(self).replace(type(self).__name__, "Recipe").replace("placement=", "window=")

    def shape(self, template: Shape, links: Sequence[Link]) -> Shape:
        """The shape with no `unit_shift`, which depends on the weights that training finds."""
        order, reach = max(self.orders), _LOGIT_REACH if template.task.classifies else _VALUE_REACH
        spare_bits = order * (self.unit_bits - 1) - math.log2(reach / self.step)
        return Shape(
            inputs=template.inputs,
            classes=template.classes,
            orders=self.orders,
            weight_bits=template.weight_bits,
            input_bits=self.input_bits,
            unit_shift=0,
            # Saturating a lone sum would cost more LUTs than it saves.
            unit_bits=DSP_BITS if self.orders == (1,) else self.unit_bits,
            product_shift=min(max(round(spare_bits / (order - 1)), 0), 15) if order > 1 else 0,
            product_bits=DSP_BITS,
            links=tuple(links[: self.links]),
            flags=template.flags,
        )
