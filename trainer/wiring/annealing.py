"""Annealing a gate network: sweeps over ever more rows, at the price for a cell that meets the budget.

Few rows make each choice noisy, and that is the heat.
"""

from typing import NamedTuple

import numpy as np
from msgspec import Struct

from ...model import Network
from ..cluster.stopping import must_stop
from ..fit.budget import AreaBudget
from ..kernels.netlist import GATES, PINS, Netlist, structure_for
from ..kernels.rewiring import Sweep, scratch_for, sweep
from ..kernels.votes import Votes
from .lowering import network_of
from .pool import Pool
from .recipe import TALLIES, Wiring, voters_for
from .signals import Signals, padded

MOST_ROWS = 65536
# A sweep has so many rows for each root of the gates, within these bounds. They grow by this factor in all.
_ROWS_EACH, _FIRST_ROWS, _GROWTH = 400, (1024, 7500), 5
# From this share of the sweeps there are more rows yet, and nothing may grow past the budget.
_LAST, _LAST_GROWTH = 0.95, 1.5
# It starts this share too large.
_SURPLUS = 0.1
_FIRST_ROOTS, _FLOOR, _SOFTNESS = 3, 0.003, 0.62
_FIRST_PUSH, _LEAST_PUSH, _STEERED_SWEEPS = 0.3, 0.02, 200
# From this share of the sweeps the price is so many times higher over the goal, and lower under it.
_CLINGING, _BAND = 0.8, 1.4
_SAMPLED_BELOW, _INERTIA, _RESTARTS, _BIRTHS, _OFFERS = 3.0, 0.5, 0.2, 0.5, 48
# A tie goes to the lowest class, which is like a head start of this part of a vote over the highest.
_HEAD_START = 0.5
# More gates in a row than this would need a stage of registers between them.
_MOST_DEPTH = 6
# The shares of the sweeps at which the true circuit is counted.
_MEASURES = 0.25, 0.6, 0.75, 0.85, 0.9, 0.95
_FILLS = 4


def sweep_seconds(cells: int) -> float:
    """About how long a sweep takes on one core. Work is shared out by this, and never by a clock."""
    return 5e-4 + 1.9e-8 * cells * _first_rows(cells) * (1 + cells / 4000)


def _first_rows(cells: int) -> float:
    return float(np.clip(_ROWS_EACH * (0.75 * cells) ** 0.5, *_FIRST_ROWS))


class _Pushes(NamedTuple):
    """The push `under` and `over` the size that is the `goal`, and the `most` cells that it may grow to."""

    under: float
    over: float
    goal: float
    most: float


_NO_VISITS = _Pushes(-1, -1, 0, 0)


class Snapshot(Struct, frozen=True):
    """An annealing between two sweeps.

    A cell costs `push` times its share of the loss. The true circuit takes `overhead` more than is counted.
    """

    pins: bytes
    tables: bytes
    order: bytes
    push: float
    overhead: float


class Annealing:
    """A gate network of at most so many `cells` within its budget.

    It goes on from a `start`, if given. `coolness` is a factor on the rows of each sweep.
    """

    def __init__(
        self,
        recipe: Wiring,
        signals: Signals,
        budget: AreaBudget,
        cells: int,
        default: int,
        rng: np.random.Generator,
        start: Snapshot | None = None,
        coolness: float = 1,
    ) -> None:
        self.signals, self.budget, self.cells, self.rng = signals, budget, cells, rng
        tally = TALLIES[recipe.tally]
        if recipe.is_soft:
            tally = tally._replace(nats=tally.nats * _SOFTNESS, roots=_FIRST_ROOTS)
        self.voters = voters = voters_for(tally, budget.template.classes, default)
        longest = max(map(len, signals.comparators), default=0)
        self.depth = min(tally.depth + max(longest - 2, 0), max(_MOST_DEPTH, longest + 1))
        first, count = signals.first, len(voters.weights)
        spare = max(cells * (1 + _SURPLUS) - count * tally.adder_cells, count)
        slots = first + padded(spare + _OFFERS * max(longest, 1) + 8)
        costs = np.r_[signals.cells, np.full(count, tally.adder_cells), np.zeros(slots - first - count)]
        pins, tables = np.zeros((slots, PINS), np.uint32), np.zeros(slots, np.uint32)
        order, self.push, self.overhead = np.arange(first, first + count), _FIRST_PUSH, 0.0
        if start:
            pins.ravel()[:], tables[:], order = (
                np.frombuffer(part, np.uint32) for part in (start.pins, start.tables, start.order)
            )
            self.push, self.overhead = start.push, start.overhead
        self.netlist = Netlist(
            first, pins, tables, costs.astype(np.float32), np.array(voters.weights), np.array(voters.classes)
        )
        self.structure, self.rows = structure_for(self.netlist, order), _first_rows(cells) * coolness
        self.scratch = scratch_for(slots, MOST_ROWS, rng)
        self.size, self.last_roots = 0.0, tally.roots

    def snapshot(self) -> Snapshot:
        pins, tables = self.netlist.pins.tobytes(), self.netlist.tables.tobytes()
        return Snapshot(pins, tables, self._order.tobytes(), self.push, self.overhead)

    def network(self) -> Network:
        order, template = self._order.tolist(), self.budget.template
        return network_of(self.netlist, order, self.voters.biases, self.signals, template)

    def run(self, pool: Pool, sweeps: int, part: range) -> None:
        """This `part` of so many sweeps."""
        self._sweep(pool, _FIRST_ROWS[0], 0, _NO_VISITS)
        for number in part:
            done = number / sweeps
            if must_stop():
                return
            if any(done <= mark < done + 1 / sweeps for mark in _MEASURES):
                self._measure()
            goal = self.cells * (1 + _SURPLUS * max(1 - done / 0.7, 0)) - self.overhead
            if number > 3:
                self._steer(goal, sweeps)
            rows = self.rows * _GROWTH**done * (_LAST_GROWTH if done >= _LAST else 1)
            # A high price at the start would leave a class with no voter, and a hard vote with no way back.
            push, warmth = self.push * (number > 1), min(0.5 + number / 10, 1)
            roots = round(_FIRST_ROOTS + (self.last_roots - _FIRST_ROOTS) * done)
            band, most = _BAND if done >= _CLINGING else 1, goal if done >= _LAST else np.inf
            self._sweep(pool, rows, roots, _Pushes(push / band, push * band, goal, most), warmth)

    def settle(self, pool: Pool) -> None:
        """Spend the cells that the true circuit leaves, and then raise the price until it fits."""
        rows, price, dear = self.rows * _GROWTH * _LAST_GROWTH, self.push / _BAND, self.push * _BAND
        for _ in range(_FILLS):
            if (spare := self.cells - self.budget.size - self._measure()) <= self.cells // 100:
                break
            price, goal = max(price * 0.7, _LEAST_PUSH), self.size + spare
            self._sweep(pool, rows, self.last_roots, _Pushes(price, dear, goal, goal))
        while self._measure() > 0 and self.size:
            goal = max(min(self.cells - self.overhead, self.size - 0.5), 0)
            while self.size > goal:
                self._sweep(pool, rows, self.last_roots, _Pushes(price, dear, goal, goal))
                dear *= 1.5

    def merit(self, pool: Pool) -> float:
        """About the share of the pool's first rows that it would get wrong at the size of its budget."""
        loss = self._sweep(pool, MOST_ROWS, 0, _NO_VISITS, at=0)
        return loss * (1 + self.push * max((self.size + self.overhead) / self.cells - 1, 0))

    @property
    def _order(self) -> np.ndarray:
        return self.structure.order[: self.structure.counts[GATES]]

    def _steer(self, goal: float, sweeps: int) -> None:
        """Move the price towards the one that gives this size. Few sweeps must take long steps."""
        excess = float(np.clip((self.size + 2) / (max(goal, 0) + 2), 0.9, 1.1))
        self.push = max(self.push * excess ** (1.5 * max(_STEERED_SWEEPS / sweeps, 1) ** 0.7), _LEAST_PUSH)

    def _measure(self) -> int:
        """Renew the overhead, and give the cells by which the true circuit is too large."""
        area = self.budget.area(self.network(), self.signals.source.encoder)
        self.overhead = area - self.size
        return area - self.budget.size

    def _sweep(
        self,
        pool: Pool,
        rows: float,
        roots: int,
        prices: _Pushes,
        warmth: float = 1,
        at: int | None = None,
    ) -> float:
        netlist, signals, slots = self.netlist, self.signals, len(self.netlist.tables)
        rows = min(padded(max(rows, _FIRST_ROWS[0])), MOST_ROWS, len(pool))
        at = int(self.rng.integers((len(pool) - rows) // 64 + 1)) if at is None else at
        words, classes = slice(at, at + rows // 64), len(pool.labels)
        columns = np.empty((2 * slots, rows // 64), np.int64)
        columns[: netlist.first], columns[netlist.first : slots] = pool.columns[:, words], 0
        starts = self.voters.biases - _HEAD_START * np.arange(classes) / classes * (classes > 2)
        nats = self.voters.nats * warmth
        floats = np.empty((classes + 4, rows), np.float32)
        votes = Votes(
            columns,
            np.empty(slots * rows // 32, np.int32),
            np.ascontiguousarray(pool.labels[:, words]),
            np.exp(nats * starts).astype(np.float32),
            np.exp(nats * netlist.weights).astype(np.float32),
            roots,
            floats[:classes],
            *floats[classes:],
        )
        terms = Sweep(
            price=prices.under / self.cells,
            dear=prices.over / self.cells,
            goal=float(prices.goal),
            floor=_FLOOR,
            most=float(prices.most),
            depth=self.depth,
            least=_SAMPLED_BELOW,
            inertia=_INERTIA,
            favoured=signals.favoured,
            restarts=_RESTARTS,
            births=_BIRTHS * (prices.under > 0),
        )
        drawn = self.rng.integers(len(signals.comparators), size=_OFFERS) if signals.comparators else []
        offers = np.concatenate([np.zeros((0, PINS + 1), np.int32), *(signals.comparators[i] for i in drawn)])
        loss, self.size = sweep(netlist, self.structure, votes, terms, self.scratch, offers)
        return loss
