"""The flashable cores that a trained network must fit."""

from dataclasses import dataclass
from typing import NamedTuple

import numpy as np

from ...model import DenseNetwork, InputError, Model, Network, Shape
from ...model.program import Capacity, Fill, Program
from ...model.program.capacity import asked_capacity

_USUAL_LANES = 1, 2, 4


class CoreRoom(NamedTuple):
    """One core's capacity, and how a program is laid out in it."""

    capacity: Capacity
    lanes: int = 1
    fill: Fill = "none"


def cores_for(old: Model, asked: str | None, lanes: int, fill: Fill) -> list[CoreRoom]:
    """The cores that `verilog --capacity asked` writes for `old`: the usual ones, and this one.

    A factor counted from the model that the core was written for. A retrain has stored what it came to.
    """
    if old.capacity and not any(asked_capacity(asked, 0, 0)):
        asked = None
    forms: list[tuple[int, Fill]] = [(count, own) for count in _USUAL_LANES for own in ("none", "biases")]
    cores, (steps, operands, gates) = [], old.capacity or (0, 0, None)
    if (lanes, fill) not in forms:
        forms.append((lanes, fill))
    for count, own in forms:
        if asked:
            capacity = Capacity.asked(asked, old.network, count, None, own)
        else:
            capacity = Capacity.of(old.network, count, None, own, steps, operands, gates)
        cores.append(CoreRoom(capacity, count, own))
        if own == "none" and not capacity.gates:
            # With `--raw-inputs` it has gates, and so may spend one more step on its settings.
            raw = Capacity.of(old.network, count, None, own, steps, operands, gates=True)
            cores += [CoreRoom(raw, count, own)] * (len(raw.settings) > len(capacity.settings))
    return cores


@dataclass(frozen=True)
class Room:
    """What all of some cores have room for."""

    cores: tuple[CoreRoom, ...]

    @property
    def steps(self) -> int:
        return min(core.capacity.steps for core in self.cores)

    @property
    def dense_weights(self) -> int:
        return min(core.capacity.dense_weights for core in self.cores)

    @property
    def operands(self) -> int:
        """Those that features can take, the constant one among them."""
        return min(core.capacity.operands for core in self.cores) - 1

    @property
    def terms(self) -> int:
        return min(core.capacity.terms for core in self.cores)

    @property
    def gates(self) -> bool:
        return all(core.capacity.gates for core in self.cores)

    @property
    def description(self) -> str:
        return f"{self.steps:,} steps and {self.operands:,} operands"

    @property
    def keeps_inputs(self) -> bool:
        """Whether a core is built for a number of inputs, so that each takes an operand, read or not."""
        return any(core.capacity.inputs for core in self.cores)

    def excess(self, network: Network) -> int:
        """About how many weights must go. It is 0 once the steps and the operands fit every core."""
        programs = [(own, Program(network, lanes, own.settings, fill)) for own, lanes, fill in self.cores]
        return max(max(p.steps - own.steps, len(p.operands) + 1 - own.operands, 0) for own, p in programs)

    def holds(self, network: Network) -> bool:
        return not any(
            own.faults(Program(network, lanes, own.settings, fill)) for own, lanes, fill in self.cores
        )

    def check(self, shape: Shape) -> None:
        """Refuse a shape that no pruning makes fit. Each unit needs a bias and one more weight."""
        weights = np.zeros(shape.weight_dims, np.int8)
        weights[..., :2] = 1
        network = DenseNetwork(shape, weights).sparse()
        if shape.inputs < self.operands and self.excess(network):
            raise InputError(
                f"the core's {self.steps:,} steps are too few for {shape.outputs * shape.units:,} units; "
                "give fewer --orders"
            )
        for capacity, lanes, fill in self.cores:
            if not capacity.inputs or len(shape.orders) > capacity.terms:
                capacity.program(network, lanes, fill=fill)
