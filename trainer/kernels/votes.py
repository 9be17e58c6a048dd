"""A netlist's signals on many rows, a bit for each, and what changing one gate does to each row's loss."""

# Numba needs its integers' exact types, which are all `int` to a reader.
# pyright: reportArgumentType=false, reportCallIssue=false, reportReturnType=false

from typing import NamedTuple

import numpy as np
from numba.cpython.unsafe.numbers import trailing_zeros

from .lanes import BLOCK, Lanes, greatest, load, load_bits, splat, sqrt, store, store_bits, total, where
from .netlist import CONE, GATES, Netlist, Structure
from .target import inline, routine

# Rows come in multiples of this, and so do signals. It is the same for every instruction set.
GRAIN = 128


class Votes(NamedTuple):
    """The state of some rows.

    `columns` has each signal's bits, and then a trial's. `across` has the same bits by block of signals and
    then by row. `labels` has a column for each class. A class's `odds` start at its one of the `priors`, and
    each of its voters that holds multiplies them by its one of the `factors`. A row's loss is
    `2 ** roots * (1 - chance ** 0.5 ** roots)`, where `chance` is its `own` odds over the `totals`. With
    many roots that is the cross-entropy, and with few it gives up on hopeless rows. `effects` is scratch.
    """

    columns: np.ndarray
    across: np.ndarray
    labels: np.ndarray
    priors: np.ndarray
    factors: np.ndarray
    roots: int
    odds: np.ndarray
    totals: np.ndarray
    own: np.ndarray
    losses: np.ndarray
    effects: np.ndarray


@inline
def _mux(choice: int, high: int, low: int) -> int:
    return low ^ choice & (high ^ low)


@inline
def _of_two(table: int, first: int, second: int) -> int:
    low = _mux(first, -(table >> 1 & 1), -(table & 1))
    return _mux(second, _mux(first, -(table >> 3 & 1), -(table >> 2 & 1)), low)


@routine
def evaluate(netlist: Netlist, places: np.ndarray, columns: np.ndarray, gate: int) -> None:
    pins, table, target = netlist.pins, np.int64(netlist.tables[gate]), places[gate]
    p, q, r, s = places[pins[gate, 0]], places[pins[gate, 1]], places[pins[gate, 2]], places[pins[gate, 3]]
    for word in range(columns.shape[1]):
        a, b, c = columns[p, word], columns[q, word], columns[r, word]
        low = _mux(c, _of_two(table >> 4, a, b), _of_two(table, a, b))
        high = _mux(c, _of_two(table >> 12, a, b), _of_two(table >> 8, a, b))
        columns[target, word] = _mux(columns[s, word], high, low)


@inline
def _loss(own: Lanes, totals: Lanes, roots: int) -> Lanes:
    # Totals are kept up by differences, whose rounding must not give a chance above one.
    chance = own / greatest(totals, own)
    for _ in range(roots):
        chance = sqrt(chance)
    return (1.0 - chance) * (1 << roots)


@routine
def count_votes(netlist: Netlist, structure: Structure, votes: Votes) -> float:
    """Work everything out from the inputs' columns, and give the sum of the losses."""
    rows, whole = len(votes.totals), 0.0
    for place in range(structure.counts[GATES]):
        evaluate(netlist, structure.places, votes.columns, structure.order[place])
    for first in range(0, rows, BLOCK):
        totals, own, voter = splat(0.0), splat(0.0), 0
        for number in range(len(votes.priors)):
            odds = splat(votes.priors[number])
            while voter < len(netlist.classes) and netlist.classes[voter] == number:
                holds = load_bits(votes.columns, (netlist.first + voter) * rows + first)
                odds = where(holds, odds * votes.factors[voter], odds)
                voter += 1
            store(votes.odds, number * rows + first, odds)
            totals, own = totals + odds, where(load_bits(votes.labels, number * rows + first), odds, own)
        losses = _loss(own, totals, votes.roots)
        store(votes.totals, first, totals)
        store(votes.own, first, own)
        store(votes.losses, first, losses)
        whole += total(losses)
    return whole


@routine
def lay_across(votes: Votes, words: np.ndarray) -> None:
    """Make `across` from the columns. `words` is scratch for a block of rows."""
    rows, each = len(votes.totals), BLOCK // 32
    for word in range(len(votes.columns) // 64):
        for first in range(0, rows, BLOCK):
            packed = splat(0)
            for bit in range(32):
                packed = packed | load_bits(votes.columns, (32 * word + bit) * rows + first) & 1 << bit
            store(words, 0, packed)
            at = np.uint64((word // each * rows + first) * each + word % each)
            for row in range(BLOCK):
                votes.across[at + np.uint64(row * each)] = words[row]


@routine
def adopt(votes: Votes, gate: int, source: int) -> None:
    """Copy a column to the gate's."""
    columns, each = votes.columns, BLOCK // 32
    start, bit = gate // BLOCK * len(votes.totals) * each + gate % BLOCK // 32, 1 << gate % 32
    for word in range(columns.shape[1]):
        changed, columns[gate, word] = columns[gate, word] ^ columns[source, word], columns[source, word]
        while changed:
            votes.across[np.uint64(start + (64 * word + trailing_zeros(changed)) * each)] ^= bit
            changed &= changed - 1


@routine
def try_cone(netlist: Netlist, structure: Structure, votes: Votes, voters: np.ndarray, keeps: bool) -> None:
    """Follow the trial column of the cone's root through to the losses. `voters` is scratch.

    Unless it `keeps` the trial, `effects` gets each row's loss with the root on, less that with it off.
    """
    cone, places, columns, rows, count = structure.cone, structure.places, votes.columns, len(votes.totals), 0
    for place in range(1, structure.counts[CONE]):
        evaluate(netlist, places, columns, cone[place])
    for voter in range(len(netlist.classes)):
        voters[count] = voter
        count += places[netlist.first + voter] != netlist.first + voter
    for first in range(0, rows, BLOCK):
        totals, own, factors = load(votes.totals, first), load(votes.own, first), splat(1.0)
        for place in range(count):
            voter = voters[place]
            gate, number, factor = netlist.first + voter, netlist.classes[voter], votes.factors[voter]
            was, now = (
                load_bits(columns, gate * rows + first),
                load_bits(columns, places[gate] * rows + first),
            )
            factors = where(was ^ now, factors * where(now, factor, np.float32(1) / factor), factors)
            if place == count - 1 or netlist.classes[voters[place + 1]] != number:
                odds = load(votes.odds, number * rows + first)
                totals = totals + odds * (factors - 1.0)
                own = where(load_bits(votes.labels, number * rows + first), own * factors, own)
                if keeps:
                    store(votes.odds, number * rows + first, odds * factors)
                factors = splat(1.0)
        losses = _loss(own, totals, votes.roots)
        if keeps:
            store(votes.totals, first, greatest(totals, own))
            store(votes.own, first, own)
            store(votes.losses, first, losses)
        else:
            rise = losses - load(votes.losses, first)
            store(votes.effects, first, where(load_bits(columns, cone[0] * rows + first), 0.0 - rise, rise))
    for place in range(structure.counts[CONE] * keeps):
        adopt(votes, cone[place], places[cone[place]])


@routine
def sample_effects(
    votes: Votes, least: float, dice: np.ndarray, at: int, rows: np.ndarray, effects: np.ndarray
) -> int:
    """List the `rows` that matter with their `effects`, and count them.

    A row whose effect is below `least` is listed by chance, with that effect, so every sum keeps its mean.
    """
    # The constant's trial column is never used, so it can hold the choice.
    chosen, count, bar = len(votes.columns) // 2, 0, np.float32(least)
    for first in range(0, len(votes.totals), BLOCK):
        own = load(votes.effects, first)
        size = greatest(own, 0.0 - own)
        store_bits(votes.columns, chosen * len(votes.totals) + first, size > load(dice, at + first) * bar)
        size = greatest(size, bar)
        store(votes.effects, first, where(own < 0.0, 0.0 - size, size))
    for word in range(votes.columns.shape[1]):
        left = votes.columns[chosen, word]
        while left:
            rows[count] = 64 * word + trailing_zeros(left)
            effects[count] = votes.effects[rows[count]]
            count, left = count + 1, left & left - 1
    return count
