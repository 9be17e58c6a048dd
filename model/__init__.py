"""The network: integer arithmetic, input encoding and the model file."""

from ..support.errors import CheckError, InputError
from .arithmetic import Arithmetic
from .dense import DenseNetwork, Link, Shape
from .encoding import Category, Coded, Encoder, Number, Values
from .features import Bit, Feature, Flag, Gate, One, Scaled, Threshold, Wire
from .model import Model
from .network import Network, Term
from .reading import Reading
from .target import Target
from .task import Classification, Regression, Task, decide

__all__ = [
    "Arithmetic",
    "Bit",
    "Category",
    "CheckError",
    "Classification",
    "Coded",
    "DenseNetwork",
    "Encoder",
    "Feature",
    "Flag",
    "Gate",
    "InputError",
    "Link",
    "Model",
    "Network",
    "Number",
    "One",
    "Reading",
    "Regression",
    "Scaled",
    "Shape",
    "Target",
    "Task",
    "Term",
    "Threshold",
    "Values",
    "Wire",
    "decide",
]
