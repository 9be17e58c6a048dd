"""The look of every plot, and its way into a file."""

import io
import re
import warnings
from collections.abc import Iterator
from contextlib import contextmanager

import matplotlib
from matplotlib.axes import Axes
from matplotlib.figure import Figure
from matplotlib.ticker import LogLocator, MaxNLocator, NullLocator
from matplotlib.typing import RcKeyType

BLUE, ORANGE, GREEN, GREY, INK = "#1f63a8", "#d9701a", "#2a8c68", "#98a1ab", "#1c2430"

_STYLE: dict[RcKeyType, object] = {
    # Users' names are drawn as they are, and a $ in one starts no formula.
    "text.parse_math": False,
    "svg.fonttype": "none",
    "svg.hashsalt": "pisigma",
    "font.sans-serif": ["Helvetica", "Arial", "Liberation Sans", "DejaVu Sans"],
    "font.size": 9,
    "text.color": INK,
    "axes.edgecolor": GREY,
    "axes.spines.top": False,
    "axes.spines.right": False,
    "axes.axisbelow": True,
    "axes.titlesize": 10,
    "axes.formatter.useoffset": False,
    "xtick.color": GREY,
    "ytick.color": GREY,
    "xtick.labelcolor": INK,
    "ytick.labelcolor": INK,
    "grid.color": "#e8ebef",
    "legend.frameon": False,
    "figure.constrained_layout.use": True,
}


@contextmanager
def styled() -> Iterator[None]:
    """Make and save figures inside this. A user's own matplotlibrc has no say."""
    with matplotlib.rc_context(), warnings.catch_warnings():
        matplotlib.rcdefaults()
        matplotlib.rcParams.update(_STYLE)
        # The viewer's fonts draw the text. Matplotlib's only measure it.
        warnings.filterwarnings("ignore", "Glyph .* missing")
        yield


def plot(width: float = 8.4, height: float = 3.2, grid: bool = True) -> tuple[Figure, Axes]:
    figure = Figure((width, height))
    axes = figure.add_subplot()
    axes.grid(grid)
    return figure, axes


def log_axis(axes: Axes, which: str) -> None:
    """A logarithmic `x` or `y` axis with plain numbers, since formulas are off."""
    axes.set(**{f"{which}scale": "log"})
    axis = axes.xaxis if which == "x" else axes.yaxis
    low, high = axis.get_view_interval()
    steps = (1,) if high > 1000 * low else (1, 2, 5)
    axis.set_major_locator(LogLocator(subs=steps) if high > 8 * low else MaxNLocator(6))
    axis.set_minor_locator(NullLocator())
    axis.set_major_formatter("{x:,.10g}")


def as_svg(figure: Figure) -> str:
    """A whole SVG file, the same on every run."""
    text = io.StringIO()
    figure.savefig(text, format="svg", dpi=150, metadata=dict.fromkeys(["Creator", "Date", "Format", "Type"]))
    return re.sub(r"<!DOCTYPE[^>]*>\n", "", text.getvalue(), count=1)
