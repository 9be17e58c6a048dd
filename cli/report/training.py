"""The report's section on training: the islands' curves, the search's front and the options."""

from collections.abc import Mapping, Sequence
from itertools import groupby

from matplotlib.figure import Figure
from matplotlib.ticker import MaxNLocator, PercentFormatter

from ...model import Model
from ...model.history import Attempt, History, Setting
from ...support.plots import BLUE, GREY, ORANGE, log_axis, plot
from ...support.wording import counted
from .quality import Result

_MAX_LISTED_ORDERS = 12


def orders_text(orders: tuple[int, ...]) -> str:
    if len(orders) <= _MAX_LISTED_ORDERS:
        return ", ".join(map(str, orders))
    return ", ".join(f"{order} ({counted(len(list(equal)), 'term')})" for order, equal in groupby(orders))


def learning_curves(history: History) -> Figure | None:
    if len(history.generations) < 2 or not history.curves:
        return None
    figure, axes = plot(height=2.8)
    for island, curve in enumerate(history.curves):
        points = list(zip(history.generations, curve, strict=False))
        style = "-" if island < 10 else "--"
        axes.plot(
            [at for at, _ in points],
            [loss for _, loss in points],
            style,
            linewidth=1.4,
            label=f"island {island + 1}",
        )
    default = history.settings.get("method", "default") == "default"
    axes.set(xlabel="generation", ylabel="loss and weights' cost, per row" if default else "error per row")
    axes.xaxis.set_major_locator(MaxNLocator(integer=True))
    figure.legend(loc="outside right upper", ncols=1 + (len(history.curves) > 8))
    return figure


def front_of(history: History) -> list[Attempt]:
    """The attempts that validated better than every smaller one, the smallest first."""
    front: list[Attempt] = []
    for attempt in sorted(history.attempts, key=lambda attempt: (attempt.weights, -attempt.score)):
        if not front or attempt.score > front[-1].score:
            front.append(attempt)
    return front


def chosen_attempt(history: History) -> Attempt | None:
    """The last one, unless the options that the file gives as chosen contradict it."""
    if not history.attempts:
        return None
    last = history.attempts[-1]
    own = {"orders": (",".join(map(str, last.orders)), "ridge"), "decay": (last.decay,)}
    agrees = all(history.chosen[name] in values for name, values in own.items() if name in history.chosen)
    return last if agrees else None


def listed_attempts(history: History) -> list[Attempt]:
    """The front, with the chosen attempt in its place."""
    attempts = dict.fromkeys([*front_of(history), *filter(None, [chosen_attempt(history)])])
    return sorted(attempts, key=lambda attempt: attempt.weights)


def accuracy_against_area(model: Model, results: Sequence[Result], luts: int) -> Figure | None:
    """`results` are the model's and the baselines', and `luts` the estimate of its frozen core."""
    tried = model.history.attempts
    if not tried and not results:
        return None
    figure, axes = plot(height=3.4)
    if tried:
        every, front = (
            ([one.weights for one in own], [one.score for one in own])
            for own in (tried, front_of(model.history))
        )
        axes.plot(*every, "o", color=GREY, markersize=4, label="a candidate, on validation rows")
        axes.plot(*front, "o-", color=BLUE, markersize=5, drawstyle="steps-post", label="best for its size")
    own = max(model.network.nonzero_weights, 1)
    axes.axvline(own, color=ORANGE, linewidth=1, linestyle=":", label="this model's size")
    if results:
        axes.plot(
            own, results[0].value, "*", color=ORANGE, markersize=12, label="this model, on the scored rows"
        )
    if results[1:]:
        axes.axhline(results[1].value, color=GREY, linewidth=1, linestyle="--", label="linear baseline")
    sizes = [own, *(attempt.weights for attempt in tried)]
    axes.set(xlim=(min(sizes) / 1.5, max(sizes) * 1.5), xlabel="weights")
    axes.set(ylabel="accuracy" if model.task.classifies else "R²")
    log_axis(axes, "x")
    if model.task.classifies:
        axes.yaxis.set_major_formatter(PercentFormatter(1))
    top = axes.twiny()
    top.set(xlim=[size * luts / own for size in axes.get_xlim()], xlabel="LUT4s of a frozen core, roughly")
    top.spines["top"].set_visible(True)
    log_axis(top, "x")
    figure.legend(loc="outside lower center", ncols=3)
    return figure


def remembered_command(model: Model) -> list[str] | None:
    """The training options as a command line. The table's name is not stored."""
    if not model.history.rows:
        return None
    return ["pisigma", "train", "DATA", "--label", model.target.name, *as_options(model.history.settings)]


def as_options(settings: Mapping[str, Setting]) -> list[str]:
    words = []
    for name, value in settings.items():
        words += ["--" + name.replace("_", "-"), *([] if value is True else [str(value)])]
    return words
