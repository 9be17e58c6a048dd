"""A network as a program for the flashable core: its steps, the capacity that it needs, and its image."""

from .capacity import Capacity, Scaler
from .image import ImageFormat
from .interface import interface_of
from .steps import Fill, Kind, Program, Step

__all__ = ["Capacity", "Fill", "ImageFormat", "Kind", "Program", "Scaler", "Step", "interface_of"]
