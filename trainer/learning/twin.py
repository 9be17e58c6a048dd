"""A `Learner` in software, whose population equals the chip's bit for bit."""

from collections.abc import Callable

import numpy as np

from ...model import Network
from ...model.learning import MEMBERS, Controls, Status
from ..kernels.lanes import BLOCK
from ..kernels.packing import aligned_zeros, gene_rows, layout_of, pack, padded
from . import kernel
from .kernel import SERVING, TwinState

# Between two looks at the status, so that progress shows and Ctrl-C is heard.
_PRODUCTS_AT_ONCE = 2_000_000_000


class Twin:
    """Serves `network` at first, and works only in `wait`.

    `count_cycles` turns the rows scored, the evaluations and the passes over the weights into a chip's time.
    """

    def __init__(
        self, network: Network, count_cycles: Callable[[int, int, int], int] = lambda *work: 0
    ) -> None:
        self._shape, self._count_cycles = network.shape, count_cycles
        self._genes = gene_rows(kernel.TRIAL + 1, network.shape.weights)
        self._losses = np.zeros(SERVING + 1, np.int64)
        self._state = np.zeros(kernel.STATE_SIZE, np.int64)
        self.replace_member(SERVING, network.weights)

    def start(self, controls: Controls, samples: np.ndarray) -> None:
        self._controls, self._budget, self._samples = controls, 0, samples[:0]
        self._genes[:MEMBERS] = self._genes[SERVING]
        self._state[:] = 0
        self._state[kernel.DRAW] = controls.seed | 1
        self.add_samples(samples)
        kernel.evolve(self._engine, controls.random_start, False, 0)

    def stop(self, network: Network | None = None) -> None:
        if network:
            self.replace_member(SERVING, network.weights)
        self._budget, self._stale = 0, False

    def add_samples(self, samples: np.ndarray) -> None:
        shape, registers = self._shape, self._controls.registers(self._shape)
        self._samples = np.concatenate([samples[::-1], self._samples])[: self._controls.window]
        self._stale = True
        self._engine = TwinState(
            **{name: value for name, value in registers.items() if name in TwinState._fields},
            layout=layout_of(shape),
            rows=pack(shape, self._samples[:, 1:]),
            labels=padded(self._samples[:, 0], np.int32),
            genes=self._genes,
            losses=self._losses,
            state=self._state,
            starts=np.zeros(shape.outputs * shape.units, np.int32),
            scores=aligned_zeros((shape.outputs * BLOCK,), np.int32),
        )

    def allow(self, budget: int) -> None:
        self._budget = budget

    def status(self) -> Status:
        best, trials, *work = self._state[kernel.BEST :].tolist()
        loss = int(self._losses[best])
        has_work = self._stale or (trials < self._budget and loss > self._controls.target)
        working = has_work and len(self._samples) == self._controls.window
        return Status(
            working=working, best=best, best_loss=loss, trials=trials, cycles=self._count_cycles(*work)
        )

    def wait(self) -> None:
        status = self.status()
        if status.working:
            step = _PRODUCTS_AT_ONCE // (self._shape.weights * max(self._controls.window, BLOCK)) + 1
            kernel.evolve(self._engine, False, self._stale, min(self._budget, status.trials + step))
            self._stale = False

    def member(self, index: int) -> np.ndarray:
        return self._genes[index, : self._shape.weights].reshape(self._shape.weight_dims).copy()

    def replace_member(self, index: int, weights: np.ndarray) -> None:
        self._genes[index, : self._shape.weights] = weights.ravel()
        self._stale = True

    def serving(self) -> Network:
        return Network(self._shape, self.member(SERVING))
