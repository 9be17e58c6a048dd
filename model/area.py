"""The size of a frozen core on an iCE40, without synthesis."""

from dataclasses import dataclass

import numpy as np
from msgspec.structs import replace

from .circuit import Gate, plan
from .network import Network

# The streams' handshake and the reset of the pipeline's valid bits.
_CONTROL_LUTS = 2
# Synthesis keeps carry chains as planned, but it rebuilds the gates on its slowest paths for speed, and that
# takes more LUTs. In a small core those may be all of the gates, and in a large one only a share.
_MARGIN, _MARGIN_EACH_GATE = 0.02, 1.25
_CRITICAL_GATES, _CRITICAL_SHARE = 16, 0.1
FEWEST_LUTS = _CONTROL_LUTS + 1
# Planning more than this takes over a second, and the core would fit no iCE40.
_MAX_PLANNED_WEIGHTS = 2500


@dataclass(frozen=True)
class Estimate:
    """The size and the speed of a core, as far as they can be told without synthesis."""

    luts: int
    dsps: int
    rams: int
    cycles_per_row: int
    latency: int


def frozen_estimate(network: Network) -> Estimate:
    """Counted from the core's own plan. A very large network is scaled up from a part of it."""
    part = _part_of(network)
    circuit = plan(part)
    luts = circuit.luts * max(network.nonzero_weights, 1) // max(part.nonzero_weights, 1)
    return Estimate(luts + _CONTROL_LUTS, dsps=0, rams=0, cycles_per_row=1, latency=circuit.stages)


def most_luts(network: Network) -> int:
    """The estimate with a margin: what `--max-luts` holds a network to, so that synthesis stays below it."""
    circuit, shape = plan(network), network.shape
    gates = {
        cell.output: cell for cell in circuit.graph.usage(circuit.results).cells if isinstance(cell, Gate)
    }
    # Saturation and products are rebuilt, and so is a gate that reads a gate. The choice of class is not.
    narrows = shape.orders != (1,) and not shape.keeps_sign
    exposed = sum(
        gate.name != "winner"
        and ((narrows and gate.name != "link") or any(bit in gates for bit in gate.inputs))
        for gate in gates.values()
    )
    rebuilt = min(exposed, _CRITICAL_GATES + _CRITICAL_SHARE * exposed)
    return FEWEST_LUTS + round(circuit.luts * (1 + _MARGIN) + _MARGIN_EACH_GATE * rebuilt)


def _part_of(network: Network) -> Network:
    """The network, or its first outputs, then terms, then inputs: as many as can be planned at once."""
    shape, weights = network.shape, network.weights
    share = _MAX_PLANNED_WEIGHTS / max(network.nonzero_weights, 1)
    if share >= 1:
        return network
    outputs = min(max(round(shape.outputs * share), 10), shape.outputs)
    share *= shape.outputs / outputs
    orders = shape.orders[:: max(int(1 / share), 1)]
    units = np.concatenate(shape.terms[:: max(int(1 / share), 1)])
    share *= shape.units / len(units)
    weights = weights[:outputs, units] * (np.arange(shape.fan_in) <= shape.fan_in * share)
    return Network(replace(shape, classes=outputs if outputs > 1 else shape.classes, orders=orders), weights)
