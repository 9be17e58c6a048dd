"""A recipe: all the choices that go into one fit."""

from msgspec import Struct

from ...model.arithmetic import DSP_BITS


class Recipe(Struct, frozen=True, kw_only=True):
    """The hyperparameters of a candidate.

    `size` is what it may cost. Each output has exactly the terms `orders`, if there are any. Otherwise it
    has a linear term, and products of up to `order` units with about `fan` weights each. Gates have up to
    `depth` literals. They may take the share `gates` of the size, or else there are at most `links`.
    Any `operands` bound the inputs and literals that it reads.

    `pressure` drives weak weights to zero. `jitter`, `blur` and `gate_jitter` are noise on the inputs, the
    thresholds and the gates, in deviations. A unit of fewer `unit_bits` than a DSP block's saturates at the
    logit `reach`. A weight is a sum of at most `digits` powers of two, or with 0 any integer. `placement`
    says how the range of a narrow input is chosen.
    """

    size: float
    orders: tuple[int, ...] = ()
    ridge: bool = False
    order: int = 1
    fan: float = 7.0
    gates: float = 0.0
    links: int | None = None
    operands: int | None = None
    depth: int = 1
    decay: float = 1.0
    pressure: float = 0.0
    jitter: float = 0.0
    blur: float = 0.0
    gate_jitter: float = 0.0
    rate: float = 0.02
    unit_bits: int = DSP_BITS
    reach: float = 3.0
    digits: int = 0
    input_bits: int | None = None
    placement: str = "spread"

    @property
    def encoding(self) -> tuple[int | None, str]:
        return self.input_bits, self.placement
