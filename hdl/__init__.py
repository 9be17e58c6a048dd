"""The cores, as Amaranth components to put into a design, and their Verilog."""

import importlib
from typing import TYPE_CHECKING, Any

if TYPE_CHECKING:
    from ..model.circuit import FrozenForm
    from ..model.program import Capacity
    from .flashable.axi_lite import AxiLite
    from .flashable.core import FlashableCore
    from .flashable.layout import weight_image
    from .frozen import FrozenCore
    from .learner.axi_lite import LearningAxiLite
    from .learner.core import LearningCore
    from .lib.streams import Packing
    from .lib.verilog import to_verilog
    from .raw import RawInputs

# Estimates and exports use this package too, and should not wait for Amaranth to load.
_HOMES = {
    "AxiLite": "flashable.axi_lite",
    "Capacity": ".model.program",
    "FlashableCore": "flashable.core",
    "FrozenCore": "frozen",
    "FrozenForm": ".model.circuit",
    "LearningAxiLite": "learner.axi_lite",
    "LearningCore": "learner.core",
    "Packing": "lib.streams",
    "RawInputs": "raw",
    "to_verilog": "lib.verilog",
    "weight_image": "flashable.layout",
}

__all__ = [
    "AxiLite",
    "Capacity",
    "FlashableCore",
    "FrozenCore",
    "FrozenForm",
    "LearningAxiLite",
    "LearningCore",
    "Packing",
    "RawInputs",
    "to_verilog",
    "weight_image",
]


def __getattr__(name: str) -> Any:
    if name not in _HOMES:
        raise AttributeError(f"module {__name__!r} has no attribute {name!r}")
    return getattr(importlib.import_module(f".{_HOMES[name]}", __name__), name)
