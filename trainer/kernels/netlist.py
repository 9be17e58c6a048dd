"""A netlist of four-input gates, and what its structure says: order, depth, and the cells that it needs."""

# Numba needs its integers' exact types, which are all `int` to a reader.
# pyright: reportArgumentType=false, reportCallIssue=false, reportReturnType=false

from typing import NamedTuple

import numpy as np

from .target import inline, routine

PINS = 4
BUFFER = 0xAAAA
# Places in `Structure.counts`.
GATES, CONE, STAMP = range(3)


class Netlist(NamedTuple):
    """Signals: a constant zero, the offered bits of the inputs, and from `first` on the slots for gates.

    A gate has a truth table over the signals at its `pins`, where 0 is an idle pin. The first gates are the
    voters: each adds its one of the `weights` to its one of the `classes`, which rise. A signal that is
    needed takes its `cells`, and a gate with two pins or more one further.
    """

    first: int
    pins: np.ndarray
    tables: np.ndarray
    cells: np.ndarray
    weights: np.ndarray
    classes: np.ndarray


class Structure(NamedTuple):
    """What follows from a netlist's pins.

    `order` lists the gates so that none reads a later one, and `taken` marks their slots. A signal is needed
    if it has the newest of the `stamps`. `costs` are the cells that reading one would add. Its `levels` and
    `heights` count the gates before it and behind it. `cone` lists a gate and those that depend on it, and
    `places` says where each signal's column is: a trial's columns follow the true ones.
    """

    counts: np.ndarray
    order: np.ndarray
    taken: np.ndarray
    stamps: np.ndarray
    costs: np.ndarray
    levels: np.ndarray
    heights: np.ndarray
    cone: np.ndarray
    places: np.ndarray


def structure_for(netlist: Netlist, order: np.ndarray) -> Structure:
    signals = len(netlist.tables)
    counts, (padded, taken, stamps, levels, heights, cone) = (
        np.zeros(3, int),
        np.zeros((6, signals), np.uint32),
    )
    counts[GATES], padded[: len(order)], taken[order] = len(order), order, 1
    costs, places = np.zeros(signals, np.float32), np.arange(signals, dtype=np.uint32)
    return Structure(counts, padded, taken, stamps, costs, levels, heights, cone, places)


@inline
def live_pins(pins: np.ndarray, gate: int) -> int:
    return (pins[gate, 0] > 0) + (pins[gate, 1] > 0) + (pins[gate, 2] > 0) + (pins[gate, 3] > 0)


@inline
def is_voter(netlist: Netlist, gate: int) -> bool:
    return gate - netlist.first < len(netlist.weights)


@routine
def measure(netlist: Netlist, structure: Structure) -> float:
    """The cells that the voters need. It stamps the signals that they need, and renews the `costs`."""
    pins, stamps, costs, size = netlist.pins, structure.stamps, structure.costs, 0.0
    structure.counts[STAMP] += 1
    stamp, count = structure.counts[STAMP], structure.counts[GATES]
    stamps[0] = stamp
    for place in range(count):
        gate = structure.order[count - 1 - place]
        if stamps[gate] == stamp or is_voter(netlist, gate):
            live, stamps[gate] = live_pins(pins, gate), stamp
            size += (live > 1) + netlist.cells[gate] * (live > 0)
            for pin in range(PINS):
                read = pins[gate, pin]
                size += netlist.cells[read] * ((read < netlist.first) & (stamps[read] != stamp))
                stamps[read] = stamp
    for place in range(count):
        gate = structure.order[place]
        if stamps[gate] != stamp:
            cost = 1.0
            for pin in range(PINS):
                cost += cost_of(netlist, structure, pins[gate, pin])
            costs[gate] = cost
    return size


@inline
def cost_of(netlist: Netlist, structure: Structure, signal: int) -> float:
    if structure.stamps[signal] == structure.counts[STAMP]:
        return 0.0
    return netlist.cells[signal] if signal < netlist.first else structure.costs[signal]


@routine
def level(netlist: Netlist, structure: Structure) -> None:
    """Renew the stamps, the levels and the heights."""
    pins, levels, heights, count = netlist.pins, structure.levels, structure.heights, structure.counts[GATES]
    measure(netlist, structure)
    for place in range(count):
        gate, deepest = structure.order[place], 0
        for pin in range(PINS):
            deepest = max(deepest, levels[pins[gate, pin]])
        levels[gate], heights[gate] = deepest + (live_pins(pins, gate) > 1), 0
    for place in range(count):
        gate = structure.order[count - 1 - place]
        if structure.stamps[gate] == structure.counts[STAMP]:
            height = heights[gate] + (live_pins(pins, gate) > 1)
            for pin in range(PINS):
                heights[pins[gate, pin]] = max(heights[pins[gate, pin]], height)


@routine
def open_cone(netlist: Netlist, structure: Structure, root: int) -> None:
    """Give the root's cone a trial's columns, and put it last, so that the root may read any other gate."""
    pins, places, order, signals = netlist.pins, structure.places, structure.order, len(structure.places)
    others = size = 0
    for place in range(structure.counts[GATES]):
        gate, highest = order[place], 0
        for pin in range(PINS):
            highest = max(highest, places[pins[gate, pin]])
        if gate == root or highest >= signals:
            places[gate], structure.cone[size] = gate + signals, gate
            size += 1
        else:
            order[others] = gate
            others += 1
    for place in range(size):
        order[others + place] = structure.cone[place]
    structure.counts[CONE] = size


@routine
def add_gate(netlist: Netlist, structure: Structure, reader: int) -> int:
    """The slot of a new, idle gate, or 0 if none is free. It comes just before the `reader`, or last."""
    order, gate, place = structure.order, netlist.first, structure.counts[GATES]
    while gate < len(order) and structure.taken[gate]:
        gate += 1
    if gate == len(order):
        return 0
    while reader:
        order[place] = order[place - 1]
        place -= 1
        if order[place] == reader:
            break
    order[place], structure.taken[gate] = gate, 1
    structure.counts[GATES] += 1
    for pin in range(PINS):
        netlist.pins[gate, pin] = 0
    return gate


@routine
def drop_unneeded(netlist: Netlist, structure: Structure, only: int) -> None:
    """Free the slots of the gates that nothing needs, or `only` one."""
    measure(netlist, structure)
    kept = 0
    for place in range(structure.counts[GATES]):
        gate = structure.order[place]
        stays = structure.stamps[gate] == structure.counts[STAMP] or (only != 0 and gate != only)
        structure.order[kept], structure.taken[gate] = gate, stays
        kept += stays
    structure.counts[GATES] = kept


@routine
def idle_unread_pins(netlist: Netlist, gate: int) -> None:
    table = netlist.tables[gate]
    for pin in range(PINS):
        if not (table >> (1 << pin) ^ table) & (0x00FF0F0F33335555 >> 16 * pin) & 0xFFFF:
            netlist.pins[gate, pin] = 0


@routine
def bypass(netlist: Netlist, structure: Structure, wire: int) -> None:
    """Let every gate that reads a gate of at most one pin read what that reads."""
    pins, tables, source = netlist.pins, netlist.tables, 0
    for pin in range(PINS):
        source += pins[wire, pin]
    for place in range(structure.counts[GATES]):
        gate = structure.order[place]
        for pin in range(PINS):
            if pins[gate, pin] == wire:
                table, varies = 0, (source != 0) << pin
                for case in range(1 << PINS):
                    given = case & (varies | ~(1 << pin)) ^ (tables[wire] & 1) << pin
                    table |= (tables[gate] >> given & 1) << case
                pins[gate, pin], tables[gate] = source, table
                idle_unread_pins(netlist, gate)
