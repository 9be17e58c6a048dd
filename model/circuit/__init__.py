"""A network with constant weights as look-up tables, carry chains and registers.

The frozen core is this circuit written down, and its area estimate is this circuit counted.
"""

from .cells import FALSE, TRUE, Chain, Lut, Word
from .circuit import Circuit
from .form import FrozenForm
from .plan import feature_luts, plan

__all__ = ["FALSE", "TRUE", "Chain", "Circuit", "FrozenForm", "Lut", "Word", "feature_luts", "plan"]
