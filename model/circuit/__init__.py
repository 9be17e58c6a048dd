"""A network with constant weights as look-up tables and carry chains.

The frozen core is this circuit with registers added, and its area estimate is this circuit counted.
"""

from .graph import FALSE, TRUE, Chain, Graph, Lut, Word
from .plan import Circuit, feature_luts, plan

__all__ = ["FALSE", "TRUE", "Chain", "Circuit", "Graph", "Lut", "Word", "feature_luts", "plan"]
