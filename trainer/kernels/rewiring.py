"""A sweep over a netlist: each gate in turn gets the pins and the table that best pay for their cells.

Flipping a gate shows what each row wants of it. Sums of those effects, by the case of three pins and the
value of every other signal, then give the best fourth pin exactly. Their signs are the table.
"""

# Numba needs its integers' exact types, which are all `int` to a reader.
# pyright: reportArgumentType=false, reportCallIssue=false, reportReturnType=false

from typing import NamedTuple

import numpy as np

from .lanes import BLOCK, least, load_bits, splat, store, where
from .netlist import (
    BUFFER,
    CONE,
    GATES,
    PINS,
    STAMP,
    Netlist,
    Structure,
    add_gate,
    bypass,
    cost_of,
    drop_unneeded,
    idle_unread_pins,
    is_voter,
    level,
    live_pins,
    measure,
    open_cone,
)
from .random_numbers import below, uniform
from .target import inline, kernel, routine
from .votes import GRAIN, Votes, adopt, count_votes, evaluate, lay_across, sample_effects, try_cone

_CASES = 1 << PINS
# The rows of `Scratch.choices`: a gate's pins, and then its table.
_OLD, _BEST, _TURNS = range(3)
# Places in `Scratch.figures`.
_LOSS, _PRICE, _LEAST, _VALUE, _LIMIT, _WIRE_VALUE, _WIRE, _SAMPLED = range(8)


class Sweep(NamedTuple):
    """The terms of one sweep.

    A cell's `price` is a share of the whole loss, to which each row adds the `floor`. It is `dear` instead
    while there are more cells than the `goal`. Nothing grows past `most` cells or `depth` gates in a row.

    Effects below `least` times the mean loss are sampled, and a change must win by `inertia` such effects.
    The first `favoured` signals are tried at every pin, and other bits of the inputs by chance. `restarts`
    and `births` are the chances that a gate also tries to start afresh, and to put a new gate before a pin.
    """

    price: float
    dear: float
    floor: float
    goal: float
    most: float
    depth: int
    least: float
    inertia: float
    favoured: int
    restarts: float
    births: float


class Scratch(NamedTuple):
    """Room to work in. `rows` and `effects` hold the sample, and then the same by case."""

    random: np.ndarray
    dice: np.ndarray
    rows: np.ndarray
    effects: np.ndarray
    cases: np.ndarray
    ends: np.ndarray
    sums: np.ndarray
    words: np.ndarray
    choices: np.ndarray
    figures: np.ndarray
    lists: np.ndarray


def scratch_for(signals: int, rows: int, rng: np.random.Generator) -> Scratch:
    return Scratch(
        random=rng.integers(2**63, size=1, dtype=np.uint64),
        dice=rng.random(2 * rows, np.float32),
        rows=np.empty(2 * rows, np.uint32),
        effects=np.empty(2 * rows, np.float32),
        cases=np.zeros(rows, np.uint8),
        ends=np.empty(_CASES, np.uint32),
        sums=np.empty(2 * BLOCK, np.float32),
        words=np.empty(BLOCK, np.int32),
        choices=np.empty((3, PINS + 1), np.uint32),
        figures=np.empty(_SAMPLED + 1),
        lists=np.empty(2 * signals, np.uint32),
    )


@routine
def _connect(columns: np.ndarray, scratch: Scratch, pin: int, signal: int) -> None:
    """Put the signal into each sampled row's case."""
    rows, cases = scratch.rows, scratch.cases
    for place in range(int(scratch.figures[_SAMPLED])):
        row = np.uint64(rows[place])
        bit = columns[signal, row >> np.uint64(6)] >> np.int64(row & np.uint64(63)) & 1
        cases[place] = cases[place] & ~(1 << pin) | bit << pin


@routine
def _sort_by_case(scratch: Scratch, pin: int) -> None:
    """Group the sample by the other pins, in the second half of its arrays."""
    count, ends, others = int(scratch.figures[_SAMPLED]), scratch.ends, np.uint8(~(1 << pin))
    for case in range(_CASES):
        ends[case] = 0
    for place in range(count):
        ends[scratch.cases[place] & others] += 1
    start = len(scratch.cases)
    for case in range(_CASES):
        ends[case], start = start, start + ends[case]
    for place in range(count):
        case = scratch.cases[place] & others
        scratch.rows[ends[case]], scratch.effects[ends[case]] = scratch.rows[place], scratch.effects[place]
        ends[case] += 1


@routine
def _score_block(across: np.ndarray, at: int, scratch: Scratch) -> float:
    """For a block of signals, `sums` gets the loss with each at the pin, and then with each alone.

    The result is the loss with none.
    """
    values, alone, start, whole, idle = splat(0.0), splat(0.0), len(scratch.cases), np.float32(0), 0.0
    for case in range(_CASES):
        if scratch.ends[case] > start:
            on, both = splat(0.0), np.float32(0)
            for place in range(np.uint64(start), np.uint64(scratch.ends[case])):
                effect = scratch.effects[place]
                on = where(load_bits(across, (at + scratch.rows[place]) * BLOCK), on + effect, on)
                both += effect
            values, alone = values + least(on, 0.0) + least(both - on, 0.0), alone + on
            start, whole, idle = scratch.ends[case], whole + both, idle + min(both, 0)
    store(scratch.sums, 0, values)
    store(scratch.sums, BLOCK, least(alone, whole - alone))
    return idle


@inline
def _may_read(netlist: Netlist, structure: Structure, signal: int, most_level: int) -> bool:
    return signal < netlist.first or (
        structure.taken[signal] != 0
        and structure.places[signal] == signal
        and structure.levels[signal] <= most_level
        and live_pins(netlist.pins, signal) > 1
    )


@routine
def _best_signal(
    netlist: Netlist, structure: Structure, votes: Votes, terms: Sweep, scratch: Scratch, gate: int, pin: int
) -> int:
    """The best signal for this pin, or 0. It also notes the best one that could replace the gate."""
    figures, present, netlist.pins[gate, pin] = scratch.figures, netlist.pins[gate, pin], 0
    measure(netlist, structure)
    _sort_by_case(scratch, pin)
    most_level, end = terms.depth - 1 - np.int64(structure.heights[gate]), len(structure.taken)
    while not structure.taken[end - 1]:
        end -= 1
    guest = terms.favoured + below(scratch.random, max(netlist.first - terms.favoured, 1))
    best, best_value, inertia = 0, 0.0, figures[_LEAST] * terms.inertia + 1e-4
    for first in range(0, end, BLOCK):
        is_visited = first // GRAIN == guest // GRAIN or first // BLOCK == present // BLOCK
        if terms.favoured <= first < netlist.first and not is_visited:
            continue
        idle = _score_block(votes.across, first // BLOCK * len(votes.totals), scratch)
        best_value = best_value if first else idle - inertia
        for lane in range(BLOCK):
            signal = first + lane
            value, alone = scratch.sums[lane] - inertia * (signal == present), scratch.sums[BLOCK + lane]
            if (value < best_value or alone < figures[_WIRE_VALUE]) and signal != 0:
                if not _may_read(netlist, structure, signal, most_level):
                    continue
                price = figures[_PRICE] * cost_of(netlist, structure, signal)
                if value + price < best_value:
                    best, best_value = signal, value + price
                if alone + price < figures[_WIRE_VALUE]:
                    figures[_WIRE], figures[_WIRE_VALUE] = signal, alone + price
    return best


@routine
def _fill_table(netlist: Netlist, scratch: Scratch, gate: int) -> float:
    """Give the gate the best table for its pins, and give the loss."""
    sums, live, is_as_before, table, value = scratch.sums, 0, True, 0, 0.0
    for case in range(_CASES):
        sums[case] = 0
    for place in range(int(scratch.figures[_SAMPLED])):
        sums[scratch.cases[place]] += scratch.effects[place]
    for pin in range(PINS):
        live |= (netlist.pins[gate, pin] != 0) << pin
        is_as_before &= netlist.pins[gate, pin] == scratch.choices[_OLD, pin]
    for case in range(_CASES):
        own = case & live
        lean = np.float64(sums[own])
        # A case that no row shows stays as it was, or else follows the cases nearest to it.
        if sums[own] == 0 and is_as_before:
            lean = 0.5 - (scratch.choices[_OLD, PINS] >> own & 1)
        elif sums[own] == 0:
            for other in range(_CASES):
                differing = own ^ other
                lean += np.sign(sums[other]) * (1.0 if differing & differing - 1 else 20.0)
        table |= (lean < 0) << case
        value += min(sums[case], 0)
    netlist.tables[gate] = table
    idle_unread_pins(netlist, gate)
    return value


@inline
def _save(netlist: Netlist, scratch: Scratch, gate: int, row: int) -> None:
    for pin in range(PINS):
        scratch.choices[row, pin] = netlist.pins[gate, pin]
    scratch.choices[row, PINS] = netlist.tables[gate]


@inline
def _restore(netlist: Netlist, scratch: Scratch, gate: int, row: int) -> None:
    for pin in range(PINS):
        netlist.pins[gate, pin] = scratch.choices[row, pin]
    netlist.tables[gate] = scratch.choices[row, PINS]


@routine
def _climb(
    netlist: Netlist,
    structure: Structure,
    votes: Votes,
    terms: Sweep,
    scratch: Scratch,
    gate: int,
    turns: int,
) -> None:
    """Choose so many of the gate's pins again, and keep the result if it is the best so far."""
    pins, figures = netlist.pins, scratch.figures
    for pin in range(PINS):
        if turns and structure.levels[pins[gate, pin]] + structure.heights[gate] >= terms.depth:
            pins[gate, pin] = 0
        _connect(votes.columns, scratch, pin, np.int64(pins[gate, pin]))
    for turn in range(turns):
        pin = np.int64(scratch.choices[_TURNS, turn])
        present = pins[gate, pin]
        signal = pins[gate, pin] = _best_signal(netlist, structure, votes, terms, scratch, gate, pin)
        if signal != present:
            _connect(votes.columns, scratch, pin, signal)
    value = _fill_table(netlist, scratch, gate)
    size = measure(netlist, structure)
    if value + figures[_PRICE] * size < figures[_VALUE] and size <= figures[_LIMIT]:
        figures[_VALUE] = value + figures[_PRICE] * size
        _save(netlist, scratch, gate, _BEST)


@routine
def _choose(
    netlist: Netlist, structure: Structure, votes: Votes, terms: Sweep, scratch: Scratch, gate: int
) -> None:
    """Leave the gate as the best of these: as it is, with one pin changed, started afresh, or as a wire."""
    pins, figures, turns, random = netlist.pins, scratch.figures, scratch.choices, scratch.random
    _save(netlist, scratch, gate, _OLD)
    _save(netlist, scratch, gate, _BEST)
    size, value = measure(netlist, structure), -1e-4
    figures[_PRICE] = figures[_LOSS] * (terms.dear if size > terms.goal else terms.price)
    _connect(votes.columns, scratch, np.int64(0), gate)
    for place in range(int(figures[_SAMPLED])):
        value += scratch.effects[place] * (scratch.cases[place] & 1)
    figures[_VALUE], figures[_LIMIT] = value + figures[_PRICE] * size, max(size, terms.most) + 1e-3
    figures[_WIRE], figures[_WIRE_VALUE] = 0, np.inf
    # Pins take turns at random, but idle ones first.
    for pin in range(PINS):
        other = below(random, pin + 1)
        turns[_TURNS, pin] = turns[_TURNS, other]
        turns[_TURNS, other] = pin
    for turn in range(1, PINS):
        if pins[gate, turns[_TURNS, turn]] == 0:
            turns[_TURNS, 0], turns[_TURNS, turn] = turns[_TURNS, turn], turns[_TURNS, 0]
    is_wire = live_pins(pins, gate) < 2
    _climb(netlist, structure, votes, terms, scratch, gate, PINS if is_wire else 1)
    if not is_wire and uniform(random) < terms.restarts:
        drawn = below(random, 2 * terms.favoured)
        if drawn >= terms.favoured:
            drawn = np.int64(structure.order[below(random, structure.counts[GATES])])
        pins[gate, turns[_TURNS, 0]] = pins[gate, turns[_TURNS, 1]] = 0
        pins[gate, turns[_TURNS, 3]] = drawn * _may_read(netlist, structure, drawn, terms.depth)
        _climb(netlist, structure, votes, terms, scratch, gate, np.int64(PINS))
    for pin in range(PINS):
        pins[gate, pin] = 0
    bare, whole = figures[_PRICE] * measure(netlist, structure), 0.0
    for place in range(int(figures[_SAMPLED])):
        whole += scratch.effects[place]
    if bare + min(whole, 0) < figures[_VALUE]:
        _climb(netlist, structure, votes, terms, scratch, gate, np.int64(0))
    if bare + figures[_WIRE_VALUE] < figures[_VALUE]:
        pins[gate, 0] = figures[_WIRE]
        _climb(netlist, structure, votes, terms, scratch, gate, np.int64(0))
    _restore(netlist, scratch, gate, _BEST)


@routine
def _visit(
    netlist: Netlist, structure: Structure, votes: Votes, terms: Sweep, scratch: Scratch, gate: int
) -> None:
    columns, figures, places = votes.columns, scratch.figures, structure.places
    open_cone(netlist, structure, gate)
    trial = places[gate]
    for word in range(columns.shape[1]):
        columns[trial, word] = ~columns[gate, word]
    try_cone(netlist, structure, votes, scratch.lists, np.bool_(False))
    at = below(scratch.random, len(scratch.cases))
    figures[_SAMPLED] = sample_effects(
        votes, figures[_LEAST], scratch.dice, at, scratch.rows, scratch.effects
    )
    _choose(netlist, structure, votes, terms, scratch, gate)
    has_changed = False
    for part in range(PINS + 1):
        has_changed |= scratch.choices[_BEST, part] != scratch.choices[_OLD, part]
    if has_changed:
        evaluate(netlist, places, columns, np.uint32(gate))
        try_cone(netlist, structure, votes, scratch.lists, has_changed)
    for place in range(structure.counts[CONE]):
        places[structure.cone[place]] = structure.cone[place]
    if live_pins(netlist.pins, gate) < 2:
        bypass(netlist, structure, gate)
        if not is_voter(netlist, gate):
            drop_unneeded(netlist, structure, gate)
    level(netlist, structure)


@kernel
def sweep(
    netlist: Netlist, structure: Structure, votes: Votes, terms: Sweep, scratch: Scratch, offers: np.ndarray
) -> tuple[float, float]:
    """Visit every gate once. It gives the mean loss before that, and the cells after it.

    `offers` are spare gates for others to read, each as its pins and its table. A pin of -1 reads the offer
    before. With a negative price, nothing is visited.
    """
    pins, random, count, waiting = netlist.pins, scratch.random, structure.counts[GATES], len(netlist.tables)
    for place in range(count):
        other = waiting + below(random, place + 1)
        scratch.lists[waiting + place] = scratch.lists[other]
        scratch.lists[other] = structure.order[place]
    previous = 0
    for offer in range(len(offers)):
        gate = add_gate(netlist, structure, np.int64(0))
        if not gate:
            break
        for pin in range(PINS):
            pins[gate, pin] = previous if offers[offer, pin] < 0 else offers[offer, pin]
        netlist.tables[gate], previous = offers[offer, PINS], gate
    loss = count_votes(netlist, structure, votes) / len(votes.totals)
    scratch.figures[_LOSS] = (loss + terms.floor) * len(votes.totals)
    scratch.figures[_LEAST] = terms.least * (loss + terms.floor)
    if terms.price >= 0:
        lay_across(votes, scratch.words)
        level(netlist, structure)
        for place in range(count):
            gate = np.int64(scratch.lists[waiting + place])
            if not (structure.taken[gate] and structure.stamps[gate] == structure.counts[STAMP]):
                continue
            _visit(netlist, structure, votes, terms, scratch, gate)
            pin = below(random, PINS)
            source = pins[gate, pin]
            has_room = structure.heights[gate] + 2 <= terms.depth and live_pins(pins, gate) > 1
            if source and has_room and uniform(random) < terms.births:
                born = add_gate(netlist, structure, gate)
                if born:
                    pins[born, 0], netlist.tables[born], pins[gate, pin] = source, BUFFER, born
                    adopt(votes, np.uint32(born), source)
                    level(netlist, structure)
                    _visit(netlist, structure, votes, terms, scratch, born)
    drop_unneeded(netlist, structure, np.int64(0))
    return loss, measure(netlist, structure)
