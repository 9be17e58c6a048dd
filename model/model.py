"""A trained model, with everything needed to predict, and its JSON file."""

import codecs
import json
from dataclasses import dataclass, field
from os import PathLike
from pathlib import Path
from typing import Annotated, Any

import msgspec
import numpy as np
from msgspec import Struct

from ..support.errors import InputError
from ..support.files import write_atomically
from ..support.limits import MAX_MODEL_BYTES, MAX_TARGET
from .encoding import Encoder, Number
from .history import History
from .network import Network
from .reading import Reading
from .shape import Shape
from .task import Task, task_of

FORMAT = "pisigma-model"
VERSION = 1


class Target(Struct, frozen=True, forbid_unknown_fields=True):
    """What the scores mean.

    `score * scale + offset` is the predicted value in regression, which has no `classes`. In
    classification it is a logit, and the offset is 0.
    """

    name: str
    classes: tuple[str, ...] = ()
    scale: float = 1.0
    offset: float = 0.0

    def __post_init__(self) -> None:
        if len(set(self.classes)) != len(self.classes):
            raise InputError("two classes have the same name")
        if not (0 < self.scale <= 10 * MAX_TARGET and abs(self.offset) <= 10 * MAX_TARGET):
            raise InputError("the target needs a positive scale and an offset, neither of them huge")

    @property
    def task(self) -> Task:
        return task_of(len(self.classes))

    def values(self, scores: np.ndarray) -> np.ndarray:
        """Regression's predictions, from [row, 1] scores."""
        return scores[:, 0] * self.scale + self.offset


@dataclass(frozen=True)
class Model:
    """Everything between a table's columns and the answer.

    `header` names all columns of the training table, so that a table without names can be lined up. A model
    from a bare array is not `named`: its names were made up, and only their order means anything. `reading`
    is how the training table was written.
    """

    encoder: Encoder
    network: Network
    target: Target
    history: History = field(default_factory=History, compare=False)
    header: tuple[str, ...] = field(default=(), compare=False)
    named: bool = field(default=True, compare=False)
    reading: Reading = field(default_factory=Reading, compare=False)

    def __post_init__(self) -> None:
        for what, in_shape, found in (
            ("inputs", self.shape.inputs, len(self.encoder.input_columns)),
            ("input_bits", self.shape.input_bits, self.encoder.input_bits),
            ("flags", self.shape.flags, self.encoder.flags),
            ("classes", self.shape.classes, len(self.target.classes)),
        ):
            if in_shape != found:
                raise InputError(f"the shape has {what} = {in_shape}, but the rest of the model has {found}")
        if self.header and (
            len(set(self.header)) < len(self.header)
            or not {*self.encoder.names, self.target.name}.issubset(self.header)
        ):
            raise InputError("the header must name each column and the target, and nothing twice")
        for column in self.encoder.columns:
            seen = column.integers if isinstance(column, Number) else None
            if seen and not -(2**31) <= seen[0] <= seen[1] < 2**31:
                raise InputError(f"column {column.name!r} needs a rising range of 32-bit integers")

    @property
    def task(self) -> Task:
        return self.target.task

    @property
    def shape(self) -> Shape:
        return self.network.shape

    def save(self, path: str | PathLike[str]) -> None:
        write_atomically(path, self.to_json())

    def to_json(self) -> str:
        weights = self.network.weights.tolist()
        reading = msgspec.UNSET if self.reading == Reading() else self.reading
        optional = self.history, self.header, self.named, reading
        stored = _Stored(FORMAT, VERSION, self.target, self.encoder, self.shape, weights, *optional)
        return _layout(msgspec.to_builtins(stored)) + "\n"

    @staticmethod
    def load(path: str | PathLike[str]) -> "Model":
        try:
            with Path(path).open("rb") as file:
                return _parse(file.read(MAX_MODEL_BYTES + 1))
        except OSError as error:
            raise InputError(f"cannot read the model {path}: {error.strerror}") from None
        except (msgspec.DecodeError, InputError, UnicodeError, RecursionError) as error:
            raise InputError(f"{path} is not a valid model file: {error}") from None


class _Kind(Struct):
    format: str
    version: int


class _Stored(_Kind, forbid_unknown_fields=True):
    target: Target
    encoder: Encoder
    shape: Shape
    weights: list[list[list[Annotated[int, msgspec.Meta(ge=-(2**62), le=2**62)]]]]
    history: History = msgspec.field(default_factory=History)
    header: tuple[str, ...] = ()
    named: bool = True
    reading: Reading | msgspec.UnsetType = msgspec.UNSET


def _parse(text: bytes) -> Model:
    if len(text) > MAX_MODEL_BYTES:
        raise InputError(f"it is larger than the limit of {MAX_MODEL_BYTES >> 20} MiB")
    text = text.removeprefix(codecs.BOM_UTF8)
    if not text.lstrip().startswith(b"{"):
        raise InputError("it is not a JSON object" if text else "it is empty")
    kind = msgspec.json.decode(text, type=_Kind)
    if kind.format != FORMAT:
        raise InputError(f"its format is {kind.format!r}, not {FORMAT!r}")
    if kind.version != VERSION:
        advice = "; upgrade pisigma" if kind.version > VERSION else ""
        raise InputError(f"it has version {kind.version}, and this pisigma reads version {VERSION}{advice}")
    stored = msgspec.json.decode(text, type=_Stored)
    outputs, units, fan_in = stored.shape.weight_dims
    if len(stored.weights) != outputs or any(
        len(output) != units or any(len(unit) != fan_in for unit in output) for output in stored.weights
    ):
        raise InputError(f"the weights have the wrong shape: it should be {outputs} x {units} x {fan_in}")
    network = Network(stored.shape, np.array(stored.weights))
    optional = stored.history, stored.header, stored.named, stored.reading or Reading()
    return Model(stored.encoder, network, stored.target, *optional)


def _layout(value: Any, indent: str = "") -> str:
    """JSON with one line for each unit, column or link, so that it reads and diffs well."""
    inner = indent + "  "
    if isinstance(value, dict) and len(indent) < 4:
        lines = [f"{inner}{json.dumps(key)}: {_layout(item, inner)}" for key, item in value.items()]
        return "{\n" + ",\n".join(lines) + f"\n{indent}}}"
    if isinstance(value, list | tuple) and value and isinstance(value[0], list | tuple | dict):
        return "[\n" + ",\n".join(inner + _layout(item, inner) for item in value) + f"\n{indent}]"
    return json.dumps(value, ensure_ascii=False, allow_nan=False)
