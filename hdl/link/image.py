"""A model as a board holds it."""

import hashlib

import msgspec

from ...model import Encoder, InputError, Model, Target
from ...model.learning import learning_fill
from .protocol import DIGEST_BYTES, Feature, Identity


class BoardImage:
    """The program of `model` for one board, or a refusal that says what to change.

    Its rows have only the model's `inputs` that are listed. For a learner, some zeros get steps too.
    """

    def __init__(self, identity: Identity, model: Model) -> None:
        self.model, self.format, network = model, identity.image, model.network
        fill = learning_fill(network) if identity.features & Feature.LEARNER else "none"
        self.inputs = list(range(network.inputs)) if fill == "all" else network.read_inputs or [0]
        self.network = network.on_inputs(self.inputs)
        self.program = identity.capacity.program(self.network, identity.lanes, fill=fill)
        self.input_bytes = -(-network.input_bits // 8)
        if len(self.inputs) > (room := identity.payload_bytes // self.input_bytes):
            raise InputError(
                f"the model does not fit the board: it reads {len(self.inputs):,} inputs of "
                f"{network.input_bits} bits (room for {room:,}; train with fewer columns)"
            )

    @property
    def weights(self) -> list[int]:
        return [step.weight for step in self.program.weighted]

    @property
    def outline(self) -> bytes:
        """The first half of the digest. It stands for all but the weights, which a learner may change."""
        # As its file would read back, so that a centre of 0 and one of 0.0 are the same model.
        outside = msgspec.to_builtins([self.model.encoder, self.model.target])
        steps = [(step.operand, step.kind) for word in self.program.words for step in word]
        inside = self.inputs, self.network.arithmetic, self.program.operands, steps
        return _half_digest([msgspec.convert(outside, tuple[Encoder, Target]), inside])

    @property
    def digest(self) -> bytes:
        return self.outline + _half_digest(self.weights)


def _half_digest(described: object) -> bytes:
    return hashlib.sha256(msgspec.json.encode(described)).digest()[: DIGEST_BYTES // 2]
