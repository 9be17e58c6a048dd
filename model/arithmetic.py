"""The number formats of a network. The reference, the kernels, both cores and C take them from here."""

from typing import Self

import numpy as np
from msgspec import Struct

from ..support.errors import require_between

DSP_BITS = 16
MAX_SHIFT = 15


def signed_range(bits: int) -> range:
    return range(-(1 << bits - 1), 1 << bits - 1)


def signed_bits(values: range) -> int:
    """The narrowest two's complement width that holds every one of `values`."""
    return max((value if value >= 0 else ~value).bit_length() for value in (values[0], values[-1])) + 1


def input_range(input_bits: int) -> range:
    """Inputs and features are signed, except that a single bit is 0 or 1."""
    return range(2) if input_bits == 1 else signed_range(input_bits)


def input_one(input_bits: int) -> int:
    """The power of two that a bias multiplies, and the value of a flag that is on."""
    return 1 << max(input_bits - 2, 0)


def sum_range(count: int, weight_bits: int, feature_bits: int) -> range:
    """What a sum of `count` features, or any part of it, can reach with any weights."""
    weights, features = signed_range(weight_bits), input_range(feature_bits)
    corners = [w * x for w in (weights[0], weights[-1]) for x in (features[0], features[-1])]
    return range(min(corners) * count, max(corners) * count + 1)


class Arithmetic(Struct, frozen=True, forbid_unknown_fields=True, kw_only=True):
    """The widths of weights and features, and how sums and products are narrowed.

    A unit's sum is shifted right by `unit_shift` and saturated to `unit_bits`. Each multiplication in a
    term is followed likewise by `product_shift` and `product_bits`. With `keeps_sign`, no shift takes a
    positive value to zero, so a term's sign is that of the exact product.
    """

    weight_bits: int
    feature_bits: int
    unit_shift: int
    unit_bits: int
    product_shift: int
    product_bits: int
    keeps_sign: bool = False

    @classmethod
    def standard(cls, weight_bits: int = 6, feature_bits: int = 8) -> Self:
        """The shifts that depend on the two widths alone, so that a retrained network fits the same core.

        A full-scale weight times a typical feature is the fixed point's 1.0, which leaves a unit or a
        product at least five bits of headroom in a DSP block's 16.
        """
        point = weight_bits - 1 + max(feature_bits - 3, 0)
        unit_shift = max(point - (DSP_BITS - 6), 0)
        return cls(
            weight_bits=weight_bits,
            feature_bits=feature_bits,
            unit_shift=unit_shift,
            unit_bits=DSP_BITS,
            product_shift=point - unit_shift,
            product_bits=DSP_BITS,
        )

    def __post_init__(self) -> None:
        require_between("weight_bits", self.weight_bits, 2, 8)
        require_between("feature_bits", self.feature_bits, 1, 16)
        require_between("unit_shift", self.unit_shift, 0, MAX_SHIFT)
        require_between("product_shift", self.product_shift, 0, MAX_SHIFT)
        require_between("unit_bits", self.unit_bits, 2, DSP_BITS)
        require_between("product_bits", self.product_bits, self.unit_bits, DSP_BITS)

    @property
    def narrow_unit_bits(self) -> int:
        """The width at which a unit saturates at the fixed point's 1.0, as a searched classifier's does."""
        return max(self.product_shift + 1, 2)

    @property
    def one(self) -> int:
        return input_one(self.feature_bits)

    @property
    def feature_range(self) -> range:
        return input_range(self.feature_bits)

    @property
    def weight_range(self) -> range:
        return signed_range(self.weight_bits)

    @property
    def unit_range(self) -> range:
        return signed_range(self.unit_bits)

    @property
    def product_range(self) -> range:
        return signed_range(self.product_bits)

    def unit(self, sums: np.ndarray) -> np.ndarray:
        return self._narrow(sums, self.unit_shift, self.unit_range)

    def product(self, so_far: np.ndarray, unit: np.ndarray) -> np.ndarray:
        return self._narrow(so_far * unit, self.product_shift, self.product_range)

    def _narrow(self, values: np.ndarray, shift: int, bounds: range) -> np.ndarray:
        shifted = values >> shift
        if self.keeps_sign:
            shifted = np.where((values > 0) & (shifted == 0), 1, shifted)
        return np.clip(shifted, bounds[0], bounds[-1])
