"""A core that takes integer columns as they are, made from one that takes them encoded."""

from dataclasses import replace

from ..model import Encoder, InputError, Model, Target
from ..model.raw import RawPort
from .flashable.core import FlashableCore
from .frozen import FrozenCore
from .lib.streams import Core


def RawInputs(core: Core, encoder: Encoder) -> Core:
    """The same core, taking the encoder's integer columns as they are. Other inputs are still sent encoded.

    The scaling is part of a flashable core's program and of a frozen core's circuit, so either is made anew.
    """
    if not isinstance(core, FlashableCore | FrozenCore):
        raise InputError("RawInputs needs the core itself; put it inside AxiLite, not around it")
    # Amaranth would warn that the core which is replaced was never elaborated.
    core._MustUse__silence = True
    if isinstance(core, FrozenCore):
        return FrozenCore(core.network, replace(core.form, raw=RawPort(encoder)))
    network, schedule, room = core.layout.program.network, core.layout.schedule, core.capacity
    model = core.model or Model(encoder, network, Target("", tuple(map(str, range(network.classes)))))
    model = replace(model, encoder=encoder, capacity=room.size)
    return FlashableCore(
        model, lanes=schedule.lanes, dsp=schedule.dsp, read_back=core.read_back, raw_inputs=True
    )
