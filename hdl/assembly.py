# amaranth: UnusedElaboratable=no
"""A model and the options, put together as one core."""

from collections.abc import Sequence
from functools import cached_property
from typing import NamedTuple

import numpy as np

from ..model import Model, Values
from ..model.program import Capacity
from ..model.raw import RawPort
from .flashable.axi_lite import AxiLite
from .flashable.core import FlashableCore
from .frozen import FrozenCore
from .header import header
from .learner.axi_lite import LearningAxiLite
from .learner.core import LearningCore
from .lib.streams import Core
from .lib.vectors import extreme_inputs
from .lib.verilog import check_name, to_verilog
from .options import CoreOptions


class Stimulus(NamedTuple):
    """Test rows as [row, input] integers: as they go into `s_axis`, and as the network sees them."""

    sent: np.ndarray
    encoded: np.ndarray


class Assembly:
    """A model's whole `core`, with its parts `flashable`, `learner` and `bus`, or None.

    `raw` describes its raw inputs, if it has any. `capacity` is that of a core that is already written.
    """

    def __init__(self, model: Model, options: CoreOptions, capacity: Capacity | None = None) -> None:
        check_name(options.name)
        self.model, self.options = model, options
        self.flashable = self.learner = self.bus = None
        self.raw = RawPort(model.encoder) if options.raw_inputs else None
        self.core: Core
        if options.frozen:
            self.core = FrozenCore(model.network, options.form(model))
            return
        has_bus, capacity = options.bus == "axi-lite", options.layout(model, capacity).capacity
        made_with = {"lanes": options.lanes, "dsp": options.dsp, "capacity": capacity, "read_back": has_bus}
        if options.learn:
            self.core = self.learner = LearningCore(model, **made_with)
            self.flashable = self.learner.core
        else:
            self.core = self.flashable = FlashableCore(model, raw_inputs=options.raw_inputs, **made_with)
        if has_bus:
            self.core = self.bus = LearningAxiLite(self.learner) if self.learner else AxiLite(self.flashable)

    @cached_property
    def verilog(self) -> str:
        layout = self.flashable.layout if self.flashable else None
        return header(self.options, layout) + to_verilog(self.core, self.options.name)

    def table_rows(self, columns: Sequence[Values]) -> Stimulus:
        """From the values of the encoder's columns."""
        encoded = self.model.encoder.encode(columns)
        return Stimulus(self.raw.sent(columns) if self.raw else encoded, encoded)

    def extreme_rows(self, count: int) -> Stimulus:
        encoded = extreme_inputs(self.model.network, count)
        return Stimulus(*self.raw.near(encoded)) if self.raw else Stimulus(encoded, encoded)
