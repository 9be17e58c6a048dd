"""The cores that a model can have, with their timing and estimated resources."""

from dataclasses import replace
from typing import NamedTuple

from ...hdl.flashable.area import flashable_estimate
from ...hdl.options import CoreOptions
from ...model import Model
from ...model.area import Estimate, frozen_estimate
from ...sim.verify import Verdict
from ...support.wording import counted

_USUAL = CoreOptions(), CoreOptions(dsp=False), CoreOptions(lanes=4)


class CoreCost(NamedTuple):
    """A core's estimate, and a flashable one's capacity in words."""

    name: str
    frozen: bool
    estimate: Estimate
    capacity: str | None


def cores(model: Model, written: CoreOptions | None, verdict: Verdict | None) -> list[CoreCost]:
    """The core that was written, with the timing that was simulated, and then the usual others."""
    found: dict[str, CoreCost] = {}
    usual = [*_USUAL, CoreOptions.trained_for(model) or CoreOptions(frozen=True)]
    for options in [written, *usual] if written else usual:
        if (name := _name(options)) not in found:
            layout = None if options.frozen else options.layout(model)
            estimate = (
                flashable_estimate(layout) if layout else frozen_estimate(model.network, options.form(model))
            )
            if verdict and not found:
                estimate = replace(estimate, cycles_per_row=verdict.cycles_per_row, latency=verdict.latency)
            found[name] = CoreCost(name, options.frozen, estimate, layout.capacity_text if layout else None)
    return list(found.values())


def _name(options: CoreOptions) -> str:
    if options.frozen:
        return "Frozen"
    return f"Flashable, {counted(options.lanes, 'lane')}{'' if options.dsp else ', no DSP'}"
