"""Annealing a gate network: sweeps over ever more rows, at the price for a cell that meets the budget.

Few rows make each choice noisy, and that is the heat.
"""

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

T = dict(rows=400, grow=5, last=1.5, least=3, inertia=0.5, restarts=0.2, births=0.5, over=0.1, tie=0.5, nats=1, depth=0, r0=3, r1=2, adder=1, floor=0.003, cap=0.85, offers=48)
MOST_ROWS = 65536
_FEWEST_ROWS = 1024
_LEAST_PUSH = 0.02
_MOST_DEPTH = 6
_MEASURES = 0.25, 0.6, 0.85, 0.93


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
    """A gate network of at most so many `cells` within its budget. It goes on from a `start`, if given."""

    def __init__(
        self,
        recipe: Wiring,
        signals: Signals,
        budget: AreaBudget,
        cells: int,
        default: int,
        rng: np.random.Generator,
        start: Snapshot | None = None,
    ) -> None:
        self.signals, self.budget, self.cells, self.rng = signals, budget, cells, rng
        tally = TALLIES[recipe.tally]
        self.voters = voters = voters_for(tally, budget.template.classes, default)
        longest = max(map(len, signals.comparators), default=0)
        self.depth = min(tally.depth + T["depth"] + max(longest - 2, 0), max(_MOST_DEPTH, longest + 1))
        first, count = signals.first, len(voters.weights)
        spare = max(cells * (1 + T["over"]) - count * tally.adder_cells, count)
        slots = first + padded(spare + T["offers"] * max(longest, 1) + 8)
        costs = np.r_[signals.cells, np.full(count, tally.adder_cells * T["adder"]), np.zeros(slots - first - count)]
        pins, tables = np.zeros((slots, PINS), np.uint32), np.zeros(slots, np.uint32)
        order, self.push, self.overhead = np.arange(first, first + count), 0.3, 0.0
        if start:
            pins.flat, tables[:], order = (
                np.frombuffer(part, np.uint32) for part in (start.pins, start.tables, start.order)
            )
            self.push, self.overhead = start.push, start.overhead
        self.netlist = Netlist(
            first, pins, tables, costs.astype(np.float32), np.array(voters.weights), np.array(voters.classes)
        )
        self.structure, self.gates = structure_for(self.netlist, order), spare
        self.scratch = scratch_for(slots, MOST_ROWS, rng)
        self.size = 0.0

    def snapshot(self) -> Snapshot:
        parts = self.netlist.pins, self.netlist.tables, self._order
        return Snapshot(*(part.tobytes() for part in parts), self.push, self.overhead)

    def network(self) -> Network:
        order, template = self._order.tolist(), self.budget.template
        return network_of(self.netlist, order, self.voters.biases, self.signals, template)

    def run(self, pool: Pool, sweeps: int, part: range) -> None:
        """This `part` of so many sweeps."""
        self._sweep(pool, _FEWEST_ROWS, -1, 0)
        for number in part:
            done = number / sweeps
            if must_stop():
                return
            if any(done <= mark < done + 1 / sweeps for mark in _MEASURES):
                self._measure()
            goal = self.cells * (1 + T["over"] * max(1 - done / 0.7, 0)) - self.overhead
            is_capped = done >= T["cap"]
            if number > 3:
                excess = (self.size + 2) / (max(goal, 0) * (1 - 0.01 * is_capped) + 2 - is_capped)
                self.push = max(self.push * float(np.clip(excess**1.5, 0.85, 1.15)), _LEAST_PUSH)
            rows = T["rows"] * self.gates**0.5 * T["grow"] ** done * (T["last"] if done >= 0.95 else 1)
            # A high price at the start would leave a class with no voter, and a hard vote with no way back.
            warmth = min(0.5 + number / 10, 1)
            roots = round(T["r0"] + (T["r1"] - T["r0"]) * done)
            self._sweep(pool, rows, self.push * (number > 1), roots, warmth, goal if is_capped else np.inf)

    def shrink(self, pool: Pool) -> None:
        """Raise the price until the true circuit fits."""
        while self._measure() > 0 and self.size:
            size = self.size
            while self.size > max(min(self.cells - self.overhead, size - 0.5), 0):
                self.push *= 1.25
                self._sweep(pool, T["rows"] * self.gates**0.5 * T["grow"] * T["last"], self.push, T["r1"], most=0)

    def merit(self, pool: Pool) -> float:
        """About the share of the pool's first rows that it would get wrong at the size of its budget."""
        loss = self._sweep(pool, MOST_ROWS, -1, 0, at=0)
        return loss * (1 + self.push * max((self.size + self.overhead) / self.cells - 1, 0))

    @property
    def _order(self) -> np.ndarray:
        return self.structure.order[: self.structure.counts[GATES]]

    def _measure(self) -> int:
        """Renew the overhead, and give the cells by which the true circuit is too large."""
        area = self.budget.area(self.network(), self.signals.source.encoder)
        self.overhead = area - self.size
        return area - self.budget.size

    def _sweep(
        self,
        pool: Pool,
        rows: float,
        push: float,
        roots: int,
        warmth: float = 1,
        most: float = np.inf,
        at: int | None = None,
    ) -> float:
        netlist, signals, slots = self.netlist, self.signals, len(self.netlist.tables)
        rows = min(padded(max(rows, _FEWEST_ROWS)), MOST_ROWS, len(pool))
        at = int(self.rng.integers((len(pool) - rows) // 64 + 1)) if at is None else at
        words, classes = slice(at, at + rows // 64), len(pool.labels)
        columns = np.empty((2 * slots, rows // 64), np.int64)
        columns[: netlist.first], columns[netlist.first : slots] = pool.columns[:, words], 0
        # A tie goes to the lowest class, which is like a head start of part of a vote.
        starts = self.voters.biases - T["tie"] * np.arange(classes) / classes * (classes > 2)
        nats = self.voters.nats * warmth * T["nats"]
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
            price=float(push / self.cells),
            floor=float(T["floor"]),
            most=float(most),
            depth=self.depth,
            least=float(T["least"]),
            inertia=float(T["inertia"]),
            favoured=signals.favoured,
            restarts=float(T["restarts"]),
            births=float(T["births"] * (push > 0)),
        )
        drawn = self.rng.integers(len(signals.comparators), size=T["offers"]) if signals.comparators else []
        offers = np.concatenate([np.zeros((0, PINS + 1), np.int32), *(signals.comparators[i] for i in drawn)])
        loss, self.size = sweep(netlist, self.structure, votes, terms, self.scratch, offers)
        return loss
