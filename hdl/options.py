"""The options that say which core to make from a model."""

from typing import Literal

from msgspec import Struct

from ..model import InputError, Model
from ..model.circuit.form import FrozenForm
from ..model.learning import learning_fill
from ..model.program import Capacity
from ..model.program.capacity import asked_capacity
from ..model.raw import RawPort
from ..support.errors import require_between
from ..support.limits import MAX_LANES
from .flashable.layout import CoreLayout
from .lib import DEFAULT_NAME

MAX_STAGES = 64


class CoreOptions(Struct, frozen=True, kw_only=True, forbid_unknown_fields=True):
    """The options of `pisigma verilog`. `bus` is how weights are loaded."""

    frozen: bool = False
    lanes: int = 1
    dsp: bool = True
    bus: Literal["plain", "axi-lite"] = "plain"
    raw_inputs: bool = False
    learn: bool = False
    capacity: str | None = None
    name: str = DEFAULT_NAME
    scores: bool = True
    stages: int | None = None

    def __post_init__(self) -> None:
        require_between("--lanes", self.lanes, 1, MAX_LANES)
        if self.frozen and self.lanes > 1:
            raise InputError("a frozen core already takes a row in each cycle; leave out --lanes or --frozen")
        if self.frozen and self.bus != "plain":
            raise InputError("a frozen core has no weights to load; leave out --bus or --frozen")
        if self.frozen and self.capacity:
            raise InputError("a frozen core takes no later models; leave out --capacity or --frozen")
        asked_capacity(self.capacity, 1, 1)
        if self.learn and self.frozen:
            raise InputError("a frozen core's weights cannot change; leave out --learn or --frozen")
        if self.learn and self.raw_inputs:
            raise InputError("the learner stores rows as they are encoded; leave out --learn or --raw-inputs")
        if self.stages is not None:
            require_between("--stages", self.stages, 0, MAX_STAGES)
        if not self.frozen and self.stages is not None:
            raise InputError("--stages sets the frozen core's pipeline; it needs --frozen")
        if not (self.frozen or self.scores):
            raise InputError("a flashable core always gives its scores; --no-scores needs --frozen")

    @classmethod
    def trained_for(cls, model: Model) -> "CoreOptions | None":
        """The frozen core that a model's budget of cells or LUTs was for, if it had one."""
        settings = model.history.settings
        if not (settings.get("max_cells") or settings.get("max_luts")):
            return None
        stages = settings.get("stages")
        return cls(
            frozen=True,
            raw_inputs=bool(settings.get("raw_inputs")),
            scores=not settings.get("no_scores"),
            stages=stages if isinstance(stages, int) else None,
        )

    def form(self, model: Model) -> FrozenForm:
        """The frozen core of these options. A model that was trained for LUTs keeps to that budget."""
        settings = model.history.settings
        saves_luts = bool(settings.get("max_luts")) and not settings.get("max_cells")
        raw = RawPort(model.encoder) if self.raw_inputs else None
        return FrozenForm(raw, self.scores, self.stages, saves_luts)

    def layout(self, model: Model, capacity: Capacity | None = None) -> CoreLayout:
        """The flashable core of these options, unless it is one that has its `capacity` already."""
        fill = learning_fill(model.network) if self.learn else "none"
        if self.capacity and not capacity:
            raw = RawPort(model.encoder) if self.raw_inputs else None
            capacity = Capacity.asked(self.capacity, model.network, self.lanes, raw, fill)
        return CoreLayout(model, self.lanes, self.dsp, capacity, self.raw_inputs, fill)
