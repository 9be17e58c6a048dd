"""The host's driver: flash a model into a running board, and get its answers."""

from collections.abc import Callable
from dataclasses import fields
from typing import Any, Self

import numpy as np

from ..hdl.flashable.capacity import ImageLayout
from ..hdl.link import protocol
from ..hdl.link.protocol import Counters, Identity, Operation, PredictFlags, Space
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
        self._payload_bytes = self.identity.frame_bytes - protocol.REQUEST_HEADER.size - protocol.CRC_BYTES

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
        """All of it has been written when this returns, but not always once, nor in order."""
        step = min(protocol.MAX_COUNT, self._payload_bytes)
        parts = [(at, data[at : at + step]) for at in range(0, len(data), step)]
        requests = [Request(Operation.WRITE | space, len(part), offset + at, part) for at, part in parts]
        list(self.channel.exchange(requests))

    def counters(self) -> Counters:
        return Counters(*self.read(Space.COUNTERS, len(fields(Counters))))

    def flash(self, model: Model) -> None:
        """Load the spare bank, read it back, and only then switch. Until then the old model answers."""
        digest = protocol.digest(model)
        parts = [(Space.SPARE_IMAGE, at, data) for at, data in self.image_parts(model)]
        parts.append((Space.SPARE_DIGEST, 0, digest))
        try:
            turn = self.read(Space.TURN, 1)[0]
            for space, at, data in parts:
                self.write(space, data, at)
            if any(self.read(space, len(data), at) != data for space, at, data in parts):
                raise CheckError("what the board read back is not what was written. Flash again")
        except CheckError as error:
            raise CheckError(f"{error}\nThe board keeps its old model") from None
        try:
            self.write(Space.TURN, bytes([1 - turn]))
            switched = self.read(Space.SERVING_DIGEST, protocol.DIGEST_BYTES) == digest
        except CheckError as error:
            raise CheckError(
                f"{error}\nThe board holds the old model or the new, whole. Flash again"
            ) from None
        if not switched:
            raise CheckError("the board did not switch to the new model: it may have been reset. Flash again")

    def holds(self, model: Model, any_weights: bool = False) -> bool:
        """Whether the serving model is this one: weights, shape, input encoding and class names."""
        if self.read(Space.SERVING_DIGEST, protocol.DIGEST_BYTES) != protocol.digest(model):
            return False
        return any_weights or all(
            self.read(Space.SERVING_IMAGE, len(data), at) == data for at, data in self.image_parts(model)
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
        `any_weights`, as while the board learns, only its shape, encoding and classes must be the model's.
        """
        _check_rows(model, inputs, scores)
        self._require(model, any_weights)
        shape = model.shape
        packing = self.identity.capacity.packing(shape)
        wide = shape.input_bits > 8
        rows = inputs.astype("<i2" if wide else "i1", order="C")
        field_bytes = (packing.score_field if scores else packing.class_field) // 8
        fields_a_row = shape.outputs if scores else 1
        code = Operation.PREDICT | PredictFlags.SCORES * scores | PredictFlags.WIDE_INPUTS * wide
        fitting = min(self._payload_bytes, BATCH_BYTES) // (shape.inputs * rows.itemsize)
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
        self._require(model, any_weights)
        values = _integers(answers, field_bytes, signed=scores)
        return values.reshape(-1, fields_a_row) if scores else values

    def _identify(self) -> Identity:
        data = self.read(Space.IDENTITY, protocol.IDENTITY_BYTES)
        if data[0] != protocol.VERSION:
            raise CheckError(
                f"the board on {self.port.name} speaks protocol {data[0]}, and this pisigma speaks "
                f"{protocol.VERSION}. Build and program its bitstream again"
            )
        return Identity.unpack(data)

    def image_parts(self, model: Model) -> list[tuple[int, bytes]]:
        """The image by offset, without the capacity for links that this model does not have."""
        capacity, lanes = self.identity.capacity, self.identity.lanes
        image, layout = capacity.image(model.network, lanes), ImageLayout(capacity, lanes)
        links_end = len(model.shape.links) * layout.link_bytes
        return [(0, image[:links_end]), (layout.orders_at, image[layout.orders_at :])]

    def _require(self, model: Model, any_weights: bool) -> None:
        if not self.holds(model, any_weights):
            raise CheckError(
                f"the board on {self.port.name} does not hold this model. Load it with `pisigma flash`"
            )


def _check_rows(model: Model, inputs: np.ndarray, scores: bool) -> None:
    shape, allowed = model.shape, model.shape.input_range
    if not (scores or shape.task.classifies):
        raise InputError("a regression model has no classes: ask for its scores")
    if inputs.shape[1:] != (shape.inputs,) or inputs.dtype.kind not in "iu":
        raise InputError(f"the rows must be {shape.inputs} integers each, as `model.encoder.encode` gives")
    if inputs.size and not allowed[0] <= inputs.min() <= inputs.max() <= allowed[-1]:
        raise InputError(f"this model's inputs run from {allowed[0]} to {allowed[-1]}")


def _integers(data: bytearray, size: int, signed: bool) -> np.ndarray:
    """Little-endian integers of `size` bytes each."""
    values = np.frombuffer(data, np.uint8).reshape(-1, size) @ (256 ** np.arange(size, dtype=np.int64))
    return values - ((values >> 8 * size - 1) << 8 * size) if signed else values
