"""The host's side of a board's learner."""

import time
from collections.abc import Callable
from dataclasses import replace

import numpy as np

from ..hdl.learner.sizes import ring_rows
from ..hdl.link.protocol import CONTROL_PLACES, HEAD_BITS, STATUS_FIELDS, Feature, Space
from ..model import CheckError, InputError, Model, Network
from ..model.learning import CYCLE_BITS, SPARE_ROWS, Controls, Status, learning_program
from .driver import Driver

POLL_SECONDS = 0.02


class BoardLearner:
    """A `Learner` on a board that was built with `--learn`. `start` flashes `model` unless it is there.

    `wait` is what to do between two looks at a working board. `most_rows` is the largest window.
    """

    def __init__(
        self, driver: Driver, model: Model, wait: Callable[[], object] = lambda: time.sleep(POLL_SECONDS)
    ) -> None:
        self.driver, self.model, self._wait = driver, model, wait
        identity, self._name = driver.identity, driver.port.name
        if not identity.features & Feature.LEARNER:
            raise InputError(
                f"the board on {self._name} has no learner. Give --learn to `pisigma build` or `board`"
            )
        try:
            self._image = image = driver.image_of(model)
        except InputError as error:
            if model.network.nonzero_weights:
                raise
            raise InputError(f"from scratch every weight takes a step, so {error}") from None
        self._gene_offsets = image.format.weighted_offsets(image.program)
        self._ring_words = 1 << self._fields()["ring_bits"]
        self.most_rows = ring_rows(self._ring_words, len(image.inputs))
        self._started, self._cycles = False, 0

    def start(self, controls: Controls, samples: np.ndarray) -> None:
        if controls.window > self.most_rows:
            raise InputError(f"the board on {self._name} has room for {self.most_rows:,} of these rows")
        self.stop(self.model.network)
        self._set(window=0)
        self._set(**controls.registers(self._image.network) | {"enable": 0})
        self.add_samples(samples)
        self._set(enable=1)
        self._started, self._cycles = True, 0

    def stop(self, network: Network | None = None) -> None:
        self._started = False
        self._set(enable=0)
        if network and not self.driver.holds(served := replace(self.model, network=network)):
            self.driver.flash(served)

    def add_samples(self, samples: np.ndarray) -> None:
        """Also while the engine works. It takes rows up between generations, and this waits for that."""
        # It would otherwise refresh its losses again for every few rows of a long batch.
        pauses = self._started and len(samples) > SPARE_ROWS
        if pauses:
            self._set(pause=1)
        samples = samples[:, [0, *(1 + place for place in self._image.inputs)]]
        words, lap = samples.astype("<i2").ravel(), min(self._ring_words, 1 << HEAD_BITS)
        head = self._fields()["head"]
        while len(words):
            # Half a lap at most, so that a repeated request cannot be taken for the next lap's.
            self.driver.write(Space.SAMPLES, words[: lap // 2].tobytes(), 2 * head)
            before, head = head, self._fields()["head"]
            words = words[(head - before) % lap :]
            if head == before:
                self.wait()
        if pauses:
            self._set(pause=0)

    def allow(self, budget: int) -> None:
        self._set(budget=budget)

    def status(self) -> Status:
        """Its figures are read a byte at a time, so they are exact only when it is not `working`."""
        fields = self._fields()
        if self._started and fields["halted"]:
            raise CheckError(f"the board on {self._name} stopped learning, as another model was flashed")
        if self._started and not (fields["cycles"] or fields["trials"]):
            raise CheckError(f"the board on {self._name} stopped learning: it may have been reset")
        # The board's count wraps within minutes, and a torn reading may be a little behind the last one.
        half = 1 << CYCLE_BITS - 1
        fields["cycles"] = self._cycles = (
            self._cycles + (fields["cycles"] - self._cycles + half) % (2 * half) - half
        )
        figures = {name: fields[name] for name in Status.__struct_fields__ if name != "working"}
        return Status(working=bool(fields["working"]), **figures)

    def wait(self) -> None:
        self._wait()

    def member(self, index: int) -> np.ndarray:
        self._pause(index)
        steps = self.driver.read(Space.MEMBER, self._gene_offsets[-1] + 1, self._image.format.first_step)
        self._set(pause=0)
        return np.array(self._image.format.step_weights(self._image.program, steps), np.int8)

    def replace_member(self, index: int, weights: np.ndarray) -> None:
        steps = np.zeros(self._gene_offsets[-1] + 1, np.int8)
        steps[self._gene_offsets] = weights
        self._pause(index)
        self.driver.write(Space.MEMBER, steps.tobytes(), self._image.format.first_step)
        self._set(pause=0)

    def serving(self) -> Network:
        """Read it while the engine rests or is off, or the banks may switch on the way."""
        if not self.driver.holds(self.model, any_weights=True):
            raise CheckError(f"the board on {self._name} now holds another model: it may have been reset")
        return learning_program(self.model.network).with_weights(self.driver.serving_weights(self._image))

    def _pause(self, member: int) -> None:
        self._set(pause=1)
        self._set(member=member)
        while self.status().working:
            self.wait()

    def _set(self, **values: int) -> None:
        """Controls that follow each other."""
        data = b"".join(value.to_bytes(len(CONTROL_PLACES[name]), "little") for name, value in values.items())
        self.driver.write(Space.CONTROLS, data, CONTROL_PLACES[next(iter(values))].start)

    def _fields(self) -> dict[str, int]:
        packed = int.from_bytes(
            self.driver.read(Space.STATUS, -(-sum(STATUS_FIELDS.values()) // 8)), "little"
        )
        fields = {}
        for name, bits in STATUS_FIELDS.items():
            packed, fields[name] = divmod(packed, 1 << bits)
        return fields
