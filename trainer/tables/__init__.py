"""Tables as people have them, read into typed columns. docs/formats.md states the rules.

Libraries turn a file into a `Grid` of cells (`formats`). What the cells mean is then worked out afresh
(`training`), or taken from a model (`matching`).
"""

from .matching import read_for, read_like, read_to_retrain
from .options import ReadOptions
from .training import Table, read_training

__all__ = ["ReadOptions", "Table", "read_for", "read_like", "read_to_retrain", "read_training"]
