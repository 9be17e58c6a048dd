"""The size of a frozen core on an iCE40, without synthesis."""

import dataclasses
from dataclasses import dataclass

from msgspec.structs import replace

from .circuit import feature_luts, plan
from .circuit.form import DEFAULT_FORM, FrozenForm
from .network import Network, Term

# Planning more than this takes over a second, and the core would fit no iCE40.
_MAX_PLANNED_WEIGHTS = 2500


@dataclass(frozen=True)
class Estimate:
    """The size and the speed of a core, as far as they can be told without synthesis.

    Only a frozen core's packed logic `cells` can be told.
    """

    luts: int
    dsps: int
    rams: int
    cycles_per_row: int
    latency: int
    cells: int | None = None


def frozen_estimate(network: Network, form: FrozenForm = DEFAULT_FORM) -> Estimate:
    """Counted from the core's own plan. A very large network is scaled up from a part of it."""
    part = _part_of(network)
    circuit = plan(part, form)
    luts, cells = circuit.luts, circuit.logic_cells
    if part is not network:
        # A feature is built once, however many weights it has.
        own, whole = feature_luts(part, form), feature_luts(network, form)
        scale = network.nonzero_weights / max(part.nonzero_weights, 1)
        luts, cells = (round((count - own) * scale) + whole for count in (luts, cells))
    return Estimate(luts, dsps=0, rams=0, cycles_per_row=1, latency=circuit.stages, cells=cells)


def most_luts(network: Network, form: FrozenForm = DEFAULT_FORM) -> int:
    """What `--max-luts` holds a network to: the LUT4s of its core in the form that `saves_luts`."""
    return plan(network, dataclasses.replace(form, saves_luts=True)).luts


def most_cells(network: Network, form: FrozenForm = DEFAULT_FORM) -> int:
    """What `--max-cells` holds a network to: the most logic cells that its core takes after packing."""
    circuit = plan(network, form)
    return circuit.logic_cells + circuit.doubtful_cells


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
