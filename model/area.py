"""The size of a frozen core on an iCE40, without synthesis."""

from dataclasses import dataclass

from msgspec.structs import replace

from .circuit import Lut, feature_luts, plan
from .network import Network, Term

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
    luts = circuit.luts
    if part is not network:
        # A feature is built once, however many weights it has.
        luts = (luts - feature_luts(part)) * network.nonzero_weights // max(part.nonzero_weights, 1)
        luts += feature_luts(network)
    return Estimate(luts + _CONTROL_LUTS, dsps=0, rams=0, cycles_per_row=1, latency=circuit.stages)


def most_luts(network: Network) -> int:
    """The estimate with a margin: what `--max-luts` holds a network to, so that synthesis stays below it."""
    circuit = plan(network)
    gates = {
        cell.output: cell for cell in circuit.graph.usage(circuit.results).cells if isinstance(cell, Lut)
    }
    # Saturation and products are rebuilt, and so is a gate that reads a gate. The choice of class is not.
    narrows = not network.decides_by_signs and any(
        len(terms) > 1 or any(term.units[1:] for term in terms) for terms in network.outputs
    )
    exposed = sum(
        gate.name != "winner"
        and ((narrows and gate.name != "link") or any(bit in gates for bit in gate.inputs))
        for gate in gates.values()
    )
    rebuilt = min(exposed, _CRITICAL_GATES + _CRITICAL_SHARE * exposed)
    return FEWEST_LUTS + round(circuit.luts * (1 + _MARGIN) + _MARGIN_EACH_GATE * rebuilt)


def _part_of(network: Network) -> Network:
    """The network, or its first outputs, then terms, then features: as many as can be planned at once."""
    share = _MAX_PLANNED_WEIGHTS / max(network.nonzero_weights, 1)
    if share >= 1:
        return network
    outputs = network.outputs[: max(round(len(network.outputs) * share), 10)]
    share *= len(network.outputs) / len(outputs)
    fewer = [terms[:: max(int(1 / share), 1)] for terms in outputs]
    share *= sum(map(len, outputs)) / sum(map(len, fewer))
    read = network.read_features
    last = read[min(int(len(read) * share), len(read) - 1)]

    def shorter(term: Term) -> Term:
        return Term(
            tuple({f: weight for f, weight in unit.items() if f <= last} for unit in term.units), term.shift
        )

    classes = len(outputs) if len(outputs) > 1 else network.classes
    return replace(network, classes=classes, outputs=tuple(tuple(map(shorter, terms)) for terms in fewer))
