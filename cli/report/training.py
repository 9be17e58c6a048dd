"""The report's section on training: the islands' curves, the shapes tried and the options."""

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


def shapes_tried(history: History) -> list[Attempt]:
    """Each shape's best attempt, the smallest shape first."""
    by_score = sorted(history.attempts, key=lambda attempt: attempt.score)
    best = {(attempt.weights, attempt.orders, attempt.links): attempt for attempt in by_score}
    return [best[shape] for shape in sorted(best)]


def accuracy_against_area(model: Model, results: Sequence[Result], luts: int) -> Figure | None:
    """`results` are the model's and the baselines', and `luts` the estimate of its frozen core."""
    tried = shapes_tried(model.history)
    if not tried and not results:
        return None
    figure, axes = plot(height=3.4)
    points = [(attempt.weights, attempt.score) for attempt in tried]
    front: list[tuple[float, float]] = []
    for point in sorted(points, key=lambda point: (point[0], -point[1])):
        if not front or point[1] > front[-1][1]:
            front.append(point)
    if points:
        axes.plot(
            *zip(*points, strict=True), "o", color=GREY, markersize=4, label="a shape, on validation rows"
        )
        axes.plot(
            *zip(*front, strict=True),
            "o-",
            color=BLUE,
            markersize=5,
            drawstyle="steps-post",
            label="best for its size",
        )
    # Shapes were compared before any weight became zero, so this model's zeros count too.
    own = model.shape.weights
    axes.axvline(own, color=ORANGE, linewidth=1, linestyle=":", label="this model's size")
    if results:
        axes.plot(
            own, results[0].value, "*", color=ORANGE, markersize=12, label="this model, on the scored rows"
        )
    if results[1:]:
        axes.axhline(results[1].value, color=GREY, linewidth=1, linestyle="--", label="linear baseline")
    sizes = [own, *(size for size, _ in points)]
    axes.set(xlim=(min(sizes) / 1.5, max(sizes) * 1.5), xlabel="weights in the shape, zeros included")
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


def chosen_attempt(model: Model) -> Attempt | None:
    chosen = model.history.chosen
    wanted = chosen.get("links"), chosen.get("max_weights")
    tried = shapes_tried(model.history)
    alike = [one for one in tried if (one.links, one.weights) == wanted]
    # Residual terms and pruning change a model's orders after the search.
    return next((one for one in alike if one.orders == model.shape.orders), alike[0] if alike else None)
