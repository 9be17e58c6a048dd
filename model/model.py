"""A trained model, with everything needed to predict."""

from collections.abc import Sequence
from dataclasses import dataclass, field, replace
from os import PathLike
from typing import Any

from ..support.errors import InputError
from ..support.files import write_atomically
from ..support.limits import MAX_WEIGHTS
from . import file
from .core_size import CoreSize
from .dense import Shape
from .encoding import Encoder
from .history import History
from .network import Network
from .reading import Reading
from .target import Target
from .task import Task


@dataclass(frozen=True)
class Model:
    """Everything between a table's columns and the answer.

    `header` names all columns of the training table, so that a table without names can be lined up. A model
    from a bare array is not `named`: its names were made up, and only their order means anything. `reading`
    is how the training table was written. `capacity` is the size of the core that the model was trained
    to fit, if there was one.
    """

    encoder: Encoder
    network: Network
    target: Target
    history: History = field(default_factory=History, compare=False)
    header: tuple[str, ...] = field(default=(), compare=False)
    named: bool = field(default=True, compare=False)
    reading: Reading = field(default_factory=Reading, compare=False)
    capacity: CoreSize | None = field(default=None, compare=False)

    def __post_init__(self) -> None:
        network, encoder = self.network, self.encoder
        object.__setattr__(self, "capacity", self.capacity and CoreSize(*self.capacity))
        for what, in_network, found in (
            ("inputs", network.inputs, len(encoder.input_columns)),
            ("input_bits", network.input_bits, encoder.input_bits),
            ("flags", network.flags, tuple(sorted(set(encoder.flags).intersection(network.flags)))),
            ("classes", network.classes, len(self.target.classes)),
        ):
            if in_network != found:
                raise InputError(
                    f"the network has {what} = {in_network}, but the rest of the model has {found}"
                )
        if self.header and (
            len(set(self.header)) < len(self.header)
            or not {*self.encoder.names, self.target.name}.issubset(self.header)
        ):
            raise InputError("the header must name each column and the target, and nothing twice")
        if self.capacity and not all(0 < limit <= 2 * MAX_WEIGHTS for limit in self.capacity[:2]):
            raise InputError("the capacity needs a positive count of steps and one of operands")

    @property
    def task(self) -> Task:
        return self.target.task

    @property
    def shape(self) -> Shape:
        return self.network.shape

    def without_unread_columns(self, kept: Sequence[int] = ()) -> "Model":
        """The same answers from only the columns that have a weight, and those of the `kept` inputs."""
        encoder, inputs = self.encoder.select([*self.network.read_inputs, *kept] or [0])
        return replace(self, encoder=encoder, network=self.network.on_inputs(inputs))

    def save(self, path: str | PathLike[str]) -> None:
        write_atomically(path, self.to_json())

    def to_json(self) -> str:
        return file.dumps(self)

    @staticmethod
    def load(path: str | PathLike[str]) -> "Model":
        return file.load(path, Model)

    def __reduce__(self) -> tuple[Any, ...]:
        # A pickle then holds a model file, which every later release opens.
        return _from_json, (self.to_json(),)


def _from_json(text: str) -> Model:
    return file.loads(text.encode(), Model)
