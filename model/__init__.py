"""The network: integer arithmetic, input encoding and the model file."""

from .encoding import Category, Coded, Encoder, Number, Values
from .errors import CheckError, InputError
from .model import Model, Target
from .network import Network, decide
from .reading import Reading
from .shape import Link, Shape

__all__ = [
    "Category",
    "CheckError",
    "Coded",
    "Encoder",
    "InputError",
    "Link",
    "Model",
    "Network",
    "Number",
    "Reading",
    "Shape",
    "Target",
    "Values",
    "decide",
]
