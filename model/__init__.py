"""The network: integer arithmetic, input encoding and the model file."""

from ..support.errors import CheckError, InputError
from .encoding import Category, Coded, Encoder, Number, Values
from .model import Model, Target
from .network import Network
from .reading import Reading
from .shape import Link, Shape
from .task import Classification, Regression, Task, decide

__all__ = [
    "Category",
    "CheckError",
    "Classification",
    "Coded",
    "Encoder",
    "InputError",
    "Link",
    "Model",
    "Network",
    "Number",
    "Reading",
    "Regression",
    "Shape",
    "Target",
    "Task",
    "Values",
    "decide",
]
