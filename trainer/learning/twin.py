"""A `Learner` in software, whose population equals the chip's bit for bit."""

from collections.abc import Callable

import numpy as np

from ...model import Network
from ...model.dense import aligned_terms
from ...model.learning import MEMBERS, Controls, Status, learning_program
from ..kernels.lanes import BLOCK
from ..kernels.packing import aligned_zeros, densely, gene_rows, pack, padded
from . import kernel
from .kernel import SERVING, TwinState

# Between two looks at the status, so that progress shows and Ctrl-C is heard.
_PRODUCTS_AT_ONCE = 2_000_000_000


class Twin:
    """The chip in software. It serves `network` at first, and works only in `wait`.

    `count_cycles` turns the rows scored, the evaluations and the passes over the weights into a chip's time.
    """

    def __init__(
        self, network: Network, count_cycles: Callable[[int, int, int], int] = lambda *work: 0
    ) -> None:
        self._count_cycles = count_cycles
        self._losses = np.zeros(SERVING + 1, np.int64)
        self._state = np.zeros(kernel.STATE_SIZE, np.int64)
        self._load(network)

    def _load(self, network: Network) -> None:
        self._program = learning_program(network)
        # The chip learns a weight for each of a gate's conjunctions.
        network = self._network = self._program.with_weights([step.weight for step in self._program.weighted])
        self._layout, weights = densely(network)
        slots, slots_of = aligned_terms(network)
        first_units = np.cumsum([0, *(order for order, _ in slots)])
        places = [
            (place.output, first_units[slots_of[place.output][place.term]] + place.unit, place.feature)
            for step in self._program.weighted
            if (place := step.place)
        ]
        self._places = np.arange(weights.size).reshape(weights.shape)[tuple(np.transpose(places))]
        self._genes = gene_rows(kernel.TRIAL + 1, weights.size)
        self._genes[SERVING, : weights.size] = weights.ravel()

    def start(self, controls: Controls, samples: np.ndarray) -> None:
        self._controls, self._budget, self._samples = controls, 0, samples[:0]
        self._genes[:MEMBERS] = self._genes[SERVING]
        self._state[:] = 0
        self._state[kernel.DRAW] = controls.seed | 1
        self.add_samples(samples)
        kernel.evolve(self._engine, controls.random_start, False, 0)

    def stop(self, network: Network | None = None) -> None:
        if network:
            self._load(network)
        self._budget, self._stale = 0, False

    def add_samples(self, samples: np.ndarray) -> None:
        network, layout = self._network, self._layout
        registers = self._controls.registers(network)
        self._samples = np.concatenate([samples[::-1], self._samples])[: self._controls.window]
        self._stale = True
        self._engine = TwinState(
            **{name: value for name, value in registers.items() if name in TwinState._fields},
            layout=layout,
            places=self._places,
            rows=pack(layout, self._samples[:, 1:], network.feature_values),
            labels=padded(self._samples[:, 0], np.int32),
            genes=self._genes,
            losses=self._losses,
            state=self._state,
            starts=np.zeros(layout.outputs * layout.units, np.int32),
            scores=aligned_zeros((layout.outputs * BLOCK,), np.int32),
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
            step = _PRODUCTS_AT_ONCE // (self._genes.shape[1] * max(self._controls.window, BLOCK)) + 1
            kernel.evolve(self._engine, False, self._stale, min(self._budget, status.trials + step))
            self._stale = False

    def member(self, index: int) -> np.ndarray:
        return self._genes[index, self._places]

    def replace_member(self, index: int, weights: np.ndarray) -> None:
        self._genes[index, self._places] = weights
        self._stale = True

    def serving(self) -> Network:
        return self._program.with_weights(self.member(SERVING).tolist())
