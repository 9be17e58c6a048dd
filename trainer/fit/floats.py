"""The sparse float network that a fit works on, and the changes to its structure."""

from dataclasses import dataclass, replace
from typing import Self

import numpy as np
from msgspec import msgpack

from ..kernels.descent import SENSE, Connections
from ..kernels.trees import DEPTH

NO_GATES = np.zeros((0, DEPTH, 3), np.int32)
# The rows of `FloatNetwork.state`.
WEIGHT, MEAN, SQUARE = range(3)


@dataclass(frozen=True, eq=False)
class FloatNetwork:
    """Sparse weights whose scores are logits, for features that are scaled so that the constant one is 2.

    Each term names its output, each unit its term, and each weight its unit and its feature, all in rising
    order. The features are the constant one, the `inputs`, and then the `gates`. `state` has each weight
    and Adam's two averages for it.
    """

    inputs: int
    outputs: int
    gates: np.ndarray
    term_outputs: np.ndarray
    unit_terms: np.ndarray
    units: np.ndarray
    features: np.ndarray
    state: np.ndarray

    @classmethod
    def empty(cls, inputs: int, outputs: int) -> Self:
        none = np.zeros(0, np.int64)
        return cls(inputs, outputs, NO_GATES, none, none, none, none, np.zeros((3, 0), np.float32))

    @classmethod
    def unpacked(cls, packed: bytes) -> Self:
        (inputs, outputs), arrays, weights = msgpack.decode(packed, type=tuple[list[int], list[bytes], bytes])
        gates, *owners = (np.frombuffer(array, "<i4").astype(np.int64) for array in arrays)
        state = np.zeros((3, len(weights) // 4), np.float32)
        state[WEIGHT] = np.frombuffer(weights, "<f4")
        term_outputs, unit_terms, units, features = owners
        gates = gates.astype(np.int32).reshape(-1, DEPTH, 3)
        return cls(inputs, outputs, gates, term_outputs, unit_terms, units, features, state)

    def packed(self) -> bytes:
        """For a message or a checkpoint, without Adam's averages."""
        arrays = self.gates, self.term_outputs, self.unit_terms, self.units, self.features
        structure = [array.astype("<i4").tobytes() for array in arrays]
        return msgpack.encode(([self.inputs, self.outputs], structure, self.weights.astype("<f4").tobytes()))

    @property
    def weights(self) -> np.ndarray:
        return self.state[WEIGHT]

    @property
    def first_gate(self) -> int:
        return 1 + self.inputs

    @property
    def feature_count(self) -> int:
        return self.first_gate + len(self.gates)

    @property
    def orders(self) -> np.ndarray:
        """Each term's."""
        return np.bincount(self.unit_terms, minlength=len(self.term_outputs))

    @property
    def unit_orders(self) -> np.ndarray:
        return self.orders[self.unit_terms]

    @property
    def literals(self) -> np.ndarray:
        """How many each gate has."""
        return np.abs(self.gates[..., SENSE]).sum(axis=1)

    def wiring(self, also_read: np.ndarray | None = None) -> Connections:
        """`also_read` are features that no weight need be on."""
        read = np.zeros(self.feature_count, bool)
        read[self.features] = True
        if also_read is not None:
            read[also_read] = True

        def ends(owners: np.ndarray, count: int) -> np.ndarray:
            return np.bincount(owners, minlength=count).cumsum().astype(np.uintp)

        return Connections(
            ends(self.term_outputs, self.outputs),
            ends(self.unit_terms, len(self.term_outputs)),
            ends(self.units, len(self.unit_terms)),
            self.features,
            read[1 : self.first_gate].nonzero()[0],
            self.gates,
        )

    def with_values(self, weights: np.ndarray) -> "FloatNetwork":
        return replace(self, state=np.vstack([weights, self.state[MEAN:]]).astype(np.float32))

    def with_weights(self, units: np.ndarray, features: np.ndarray, weights: np.ndarray) -> "FloatNetwork":
        """With these further weights, but for those whose place is taken."""
        units, features = np.append(self.units, units), np.append(self.features, features)
        state = np.zeros((3, len(units)), np.float32)
        state[:, : len(self.units)], state[WEIGHT, len(self.units) :] = self.state, weights
        order = np.unique(units * self.feature_count + features, return_index=True)[1]
        return replace(self, units=units[order], features=features[order], state=state.take(order, axis=1))

    def with_terms(self, outputs: np.ndarray, orders: np.ndarray) -> tuple["FloatNetwork", np.ndarray]:
        """With these further terms, which have no weights yet, and the numbers of their units."""
        term_outputs = np.append(self.term_outputs, outputs)
        terms = np.argsort(np.argsort(term_outputs, kind="stable"))
        unit_terms = terms[
            np.append(self.unit_terms, len(self.term_outputs) + np.arange(len(orders)).repeat(orders))
        ]
        units = np.argsort(np.argsort(unit_terms, kind="stable"))
        network = replace(
            self, term_outputs=np.sort(term_outputs), unit_terms=np.sort(unit_terms), units=units[self.units]
        )
        return network, units[len(self.unit_terms) :]

    def with_gates(self, gates: np.ndarray) -> tuple["FloatNetwork", np.ndarray]:
        """With those of these gates that it lacks, and the feature that each of them is."""
        known = {gate.tobytes(): number for number, gate in enumerate(self.gates)}
        numbers = np.array([known.setdefault(gate.tobytes(), len(known)) for gate in gates], np.int64)
        every = np.empty((len(known), DEPTH, 3), np.int32)
        every[: len(self.gates)], every[numbers] = self.gates, gates
        return replace(self, gates=every), self.first_gate + numbers

    def plus(self, other: "FloatNetwork") -> "FloatNetwork":
        """The network whose scores are the sums of these two's."""
        network, units = self.with_terms(other.term_outputs, other.orders)
        network, gates = network.with_gates(other.gates)
        features = np.append(np.arange(self.first_gate), gates)
        return network.with_weights(units[other.units], features[other.features], other.weights)

    def keeping(self, kept: np.ndarray, terms: np.ndarray | None = None) -> "FloatNetwork":
        """With only the `kept` weights. Unread gates go, and so do products that are zero, or not `terms`."""
        if terms is None:
            empty = np.bincount(self.units[kept], minlength=len(self.unit_terms)) == 0
            terms = (np.bincount(self.unit_terms, empty, len(self.term_outputs)) == 0) | (self.orders == 1)
        assert terms is not None
        units = terms[self.unit_terms]
        kept = kept & units[self.units]
        read = np.bincount(self.features[kept], minlength=self.feature_count) > 0
        read[: self.first_gate] = True
        return replace(
            self,
            gates=self.gates[read[self.first_gate :]],
            term_outputs=self.term_outputs[terms],
            unit_terms=(terms.cumsum() - 1)[self.unit_terms[units]],
            units=(units.cumsum() - 1)[self.units[kept]],
            features=(read.cumsum() - 1)[self.features[kept]],
            state=self.state.compress(kept, axis=1),
        )
