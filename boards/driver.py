"""The host's driver: flash a model into a running board, and get its answers."""

from collections.abc import Callable
from dataclasses import fields
from typing import Any, Self

import numpy as np

from ..hdl.lib.streams import Packing
from ..hdl.link import protocol
from ..hdl.link.image import BoardImage
from ..hdl.link.protocol import Counters, Feature, Identity, Operation, PredictFlags, Space, TurnFlags
from ..model import CheckError, InputError, Model
from . import DEFAULT_BAUD
from .channel import Channel, Request, open_port

# Longer frames would save little, and noise would hit more of them.
BATCH_BYTES = 500


class Driver:
    """One board. `port` is a device's name, a virtual board's address, or an open pyserial port.

    with Driver("/dev/ttyUSB1") as board:
        board.flash(model)
        classes = board.predict(model, inputs)
    """

    def __init__(self, port: Any, baud: int = DEFAULT_BAUD) -> None:
        self.port = open_port(port, baud) if isinstance(port, str) else port
        self.channel = Channel(self.port)
        try:
            self.identity = self._identify()
        except BaseException:
            self.close()
            raise

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *exception: object) -> None:
        self.close()

    def close(self) -> None:
        self.port.close()

    def read(self, space: int, size: int, offset: int = 0) -> bytes:
        counts = [(at, min(protocol.MAX_COUNT, size - at)) for at in range(0, size, protocol.MAX_COUNT)]
        requests = [Request(Operation.READ | space, n, offset + at, reply_bytes=n) for at, n in counts]
        return b"".join(self.channel.exchange(requests))

    def write(self, space: int, data: bytes, offset: int = 0) -> None:
        """All of it has been written when this returns, but not always once."""
        step = min(protocol.MAX_COUNT, self.identity.payload_bytes)
        parts = [(at, data[at : at + step]) for at in range(0, len(data), step)]
        requests = [Request(Operation.WRITE | space, len(part), offset + at, part) for at, part in parts]
        list(self.channel.exchange(requests))

    def counters(self) -> Counters:
        return Counters(*self.read(Space.COUNTERS, len(fields(Counters))))

    def image_of(self, model: Model) -> BoardImage:
        return BoardImage(self.identity, model)

    def flash(self, model: Model) -> None:
        """Load the spare bank, and switch if the core finds it whole. Until then the old model answers."""
        image = self.image_of(model)
        try:
            turn = self.read(Space.TURN, 1)[0] & TurnFlags.TURN
            self.load_spare(image)
        except CheckError as error:
            raise CheckError(f"{error}\nThe board keeps its old model") from None
        try:
            self.write(Space.TURN, bytes([turn ^ TurnFlags.TURN]))
            state, digest = self.channel.exchange(
                Request(Operation.READ | space, size, reply_bytes=size)
                for space, size in [(Space.TURN, 1), (Space.SERVING_DIGEST, protocol.DIGEST_BYTES)]
            )
        except CheckError as error:
            raise CheckError(
                f"{error}\nThe board holds the old model or the new, whole. Flash again"
            ) from None
        if state[0] & TurnFlags.REFUSED:
            raise CheckError(
                "the board refused the model, as its image did not pass the core's check. "
                "Flash again\nThe board keeps its old model"
            )
        if digest != image.digest:
            raise CheckError("the board did not switch to the new model: it may have been reset. Flash again")

    def load_spare(self, image: BoardImage) -> None:
        """The digest goes first, so a reset on the way cannot leave it beside another model's image."""
        self.write(Space.SPARE_DIGEST, image.digest)
        size = self.identity.word_bytes
        step = min(protocol.MAX_COUNT, min(self.identity.payload_bytes, BATCH_BYTES) // size)
        parts = [
            (first + at, words[at : at + step])
            for first, words in image.format.bursts(image.program)
            for at in range(0, len(words), step)
        ]
        requests = [
            Request(
                Operation.LOAD | number % protocol.LOAD_NUMBERS,
                len(words),
                address,
                b"".join(word.to_bytes(size, "little") for word in words),
            )
            for number, (address, words) in enumerate(parts)
        ]
        list(self.channel.exchange(requests))

    def holds(self, model: Model, any_weights: bool = False) -> bool:
        """Whether the serving model is this one: weights, terms, input encoding and class names."""
        try:
            image = self.image_of(model)
        except InputError:
            return False
        return self._serves(image, any_weights)

    def serving_weights(self, image: BoardImage) -> list[int]:
        """What now stands in place of `image.weights`. Only a board with a learner can tell."""
        size = len(image.program.words) * image.format.lane_stride
        return image.format.step_weights(
            image.program, self.read(Space.SERVING_WEIGHTS, size, image.format.first_step)
        )

    def predict(
        self,
        model: Model,
        inputs: np.ndarray,
        scores: bool = False,
        report: Callable[[int], None] = lambda rows_done: None,
        any_weights: bool = False,
    ) -> np.ndarray:
        """Class indices, or [row, output] scores, for encoded [row, input] integers.

        The board must hold `model` before and after: a reset on the way would bring another one back. With
        `any_weights`, as while the board learns, only its terms, encoding and classes must be the model's.
        """
        _check_rows(model, inputs, scores)
        image = self.image_of(model)
        self._require(image, any_weights)
        packing = Packing.for_capacity(self.identity.capacity, image.network)
        wide = image.input_bytes > 1
        rows = inputs[:, image.inputs].astype(f"<i{image.input_bytes}", order="C")
        field_bytes = (packing.score_field if scores else packing.class_field) // 8
        fields_a_row = packing.outputs if scores else 1
        code = Operation.PREDICT | PredictFlags.SCORES * scores | PredictFlags.WIDE_INPUTS * wide
        fitting = min(self.identity.payload_bytes, BATCH_BYTES) // (packing.inputs * rows.itemsize)
        step = min(max(fitting, 1), protocol.MAX_COUNT)
        batches = (rows[at : at + step] for at in range(0, len(rows), step))
        requests = (
            Request(code, len(batch), 0, batch.tobytes(), len(batch) * fields_a_row * field_bytes)
            for batch in batches
        )
        answers = bytearray()
        for reply in self.channel.exchange(requests):
            answers += reply
            report(len(answers) // (fields_a_row * field_bytes))
        self._require(image, any_weights)
        values = _integers(answers, field_bytes, signed=scores)
        return values.reshape(-1, fields_a_row) if scores else values

    def _identify(self) -> Identity:
        data = self.read(Space.IDENTITY, protocol.IDENTITY_BYTES)
        if data[0] != protocol.VERSION:
            raise CheckError(
                f"the board on {self.port.name} speaks protocol {data[0]}, and this pisigma speaks "
                f"{protocol.VERSION}. Rebuild its bitstream with `pisigma build`, and program it again"
            )
        return Identity.unpack(data)

    def _serves(self, image: BoardImage, any_weights: bool) -> bool:
        digest = self.read(Space.SERVING_DIGEST, protocol.DIGEST_BYTES)
        if not (any_weights or self.identity.features & Feature.LEARNER):
            return digest == image.digest
        # A learner changes the weights and leaves the digest.
        return digest.startswith(image.outline) and (
            any_weights or self.serving_weights(image) == image.weights
        )

    def _require(self, image: BoardImage, any_weights: bool) -> None:
        if not self._serves(image, any_weights):
            raise CheckError(
                f"the board on {self.port.name} does not hold this model. Load it with `pisigma flash`"
            )


def _check_rows(model: Model, inputs: np.ndarray, scores: bool) -> None:
    network, allowed = model.network, model.network.input_range
    if not (scores or network.task.classifies):
        raise InputError("a regression model has no classes: ask for its scores")
    if inputs.shape[1:] != (network.inputs,) or inputs.dtype.kind not in "iu":
        raise InputError(f"the rows must be {network.inputs} integers each, as `model.encoder.encode` gives")
    if inputs.size and not allowed[0] <= inputs.min() <= inputs.max() <= allowed[-1]:
        raise InputError(f"this model's inputs run from {allowed[0]} to {allowed[-1]}")


def _integers(data: bytearray, size: int, signed: bool) -> np.ndarray:
    """Little-endian integers of `size` bytes each."""
    values = np.frombuffer(data, np.uint8).reshape(-1, size) @ (256 ** np.arange(size, dtype=np.int64))
    return values - ((values >> 8 * size - 1) << 8 * size) if signed else values
