"""Between the trainer's arrays and a model's network."""

import functools
from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np
from msgspec.structs import replace

from ...model import Encoder, Network, Shape, Task
from ...model.features import Feature, Flag, Gate, One, Scaled, Threshold
from ...model.network import Term
from .floats import NO_GATES, FloatNetwork
from .gradient import Descent, Rows, Scale


@dataclass(frozen=True, eq=False)
class Rounded:
    """A network whose weights are the integers of this `scale`."""

    integers: FloatNetwork
    scale: Scale

    @property
    def floats(self) -> FloatNetwork:
        return self.integers.with_values(self.integers.weights / self.scale.to_integers(self.integers))

    def network(self, encoder: Encoder, task: Task) -> Network:
        """The model's network, on everything that `encoder` gives."""
        own, flags = self.integers, set(encoder.flags)
        # Of wider inputs, the fit saw only the high bits.
        shift = encoder.input_bits - self.scale.arithmetic.feature_bits
        inputs = (Flag(place) if place in flags else Scaled(place, shift) for place in range(own.inputs))
        units: list[dict[int, int]] = [{} for _ in own.unit_terms]
        for unit, feature, weight in zip(
            own.units.tolist(), own.features.tolist(), own.weights.tolist(), strict=True
        ):
            if weight:
                units[unit][feature] = int(weight)
        outputs: list[list[Term]] = [[] for _ in range(own.outputs)]
        ends = own.orders.cumsum().tolist()
        for output, first, end in zip(own.term_outputs.tolist(), [0, *ends], ends, strict=False):
            outputs[output].append(Term(tuple(units[first:end])))
        return Network(
            inputs=own.inputs,
            input_bits=encoder.input_bits,
            classes=task.classes,
            arithmetic=replace(self.scale.arithmetic, keeps_sign=keeps_sign(own, task)),
            features=(
                One(),
                *inputs,
                *(_feature(gate, flags, shift, self.scale.arithmetic.one) for gate in own.gates.tolist()),
            ),
            outputs=tuple(tuple(terms) or (Term(({},)),) for terms in outputs),
        )


def committee_of(networks: Sequence[Rounded]) -> Rounded:
    """One network whose logits are the mean of theirs. They all have one scale."""
    integers, scale = functools.reduce(FloatNetwork.plus, [n.integers for n in networks]), networks[0].scale
    return Rounded(integers, Scale(scale.arithmetic, scale.step / len(networks)))


def loss_on(rows: Rows, network: Rounded) -> float:
    logits = Descent(rows, np.random.default_rng(0), scale=network.scale).logits(network.floats)
    return rows.examples(slice(len(rows))).loss(logits.astype(float))


def keeps_sign(network: FloatNetwork, task: Task) -> bool:
    """With two classes and one term, signs alone then give the class."""
    return task.classes == 2 and len(network.term_outputs) == 1


def from_dense(shape: Shape, weights: np.ndarray, inputs: Sequence[int], count: int) -> FloatNetwork:
    """Dense [output, unit, fan_in] weights, zeros included, of a shape that reads these of `count` inputs."""
    gates = np.zeros((len(shape.links), *NO_GATES.shape[1:]), np.int32)
    for gate, link in zip(gates, shape.links, strict=True):
        gate[0] = inputs[link.source], link.threshold, 1
    features = np.r_[0, np.add(inputs, 1), 1 + count + np.arange(len(gates))].astype(np.int64)
    term_outputs = np.arange(shape.outputs).repeat(len(shape.orders))
    unit_terms = np.arange(len(term_outputs)).repeat(shape.orders * shape.outputs)
    state = np.zeros((3, shape.weights), np.float32)
    state[0] = weights.ravel()
    units = np.arange(len(unit_terms)).repeat(shape.fan_in)
    return FloatNetwork(
        count,
        shape.outputs,
        gates,
        term_outputs,
        unit_terms,
        units,
        np.tile(features, len(unit_terms)),
        state,
    )


def _feature(literals: list[list[int]], flags: set[int], shift: int, one: int) -> Feature:
    used = [(source, above, sense > 0) for source, above, sense in literals if sense]
    bits: list[Flag | Threshold] = [Threshold(source, (above + 1 << shift) - 1) for source, above, _ in used]
    if len(used) == 1 and used[0][2]:
        return bits[0]
    for place, (source, above, _) in enumerate(used):
        if source in flags and 0 <= above < one:
            bits[place] = Flag(source)
    return Gate.conjunction(bits, [holds_above for *_, holds_above in used])
