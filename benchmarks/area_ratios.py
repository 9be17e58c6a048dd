"""The area benchmark's comparison: our cells at each of the peer's accuracies, as a table and as a plot."""

from statistics import geometric_mean
from typing import NamedTuple

from harness import print_heading, print_row


class Point(NamedTuple):
    cells: float
    accuracy: float


def cells_for(points, accuracy):
    """The cells of the smallest point that is as accurate, and those interpolated in their logarithm.

    The interpolation is from the most accurate smaller point. Nothing is extrapolated.
    """
    below = None
    for point in sorted(points):
        # Means of equal counts of rows can differ in their last bits.
        if point.accuracy >= accuracy - 1e-9:
            if not below:
                return point.cells, point.cells
            share = min((accuracy - below.accuracy) / (point.accuracy - below.accuracy), 1)
            return point.cells, below.cells * (point.cells / below.cells) ** share
        if not below or point.accuracy > below.accuracy:
            below = point
    return None


def print_ratios(ours, peer):
    """Both have a list of `Point`s for each table."""
    print_heading("Table", "Peer's accuracy", "Peer's cells", "Our cells", "Ratio", "Interpolated", "Ratio")
    ratios, missed = [], 0
    for table, points in peer.items():
        for cells, accuracy in points:
            row = table, f"{accuracy:.2f}", round(cells)
            if found := cells_for(ours.get(table, ()), accuracy):
                ratios.append([own / cells for own in found])
                print_row(*row, *(text for own in found for text in (round(own), f"{own / cells:.2f}")))
            else:
                missed += 1
                print_row(*row, "not reached", "-", "-", "-")
    if ratios:
        of = f" of the {len(ratios)} reached, not of all {len(ratios) + missed}" if missed else ""
        for name, summary in ("Geometric mean", geometric_mean), ("Worst", max):
            measured, interpolated = (f"{summary(column):.2f}" for column in zip(*ratios, strict=True))
            print_row(name + of, "", "", "", measured, "", interpolated)


def plot(ours, tuned, listed, path):
    from matplotlib import rc_context, ticker
    from matplotlib.figure import Figure

    peer = {"color": "#d2691e", "marker": "s"}
    series = (
        ("pisigma --max-cells", ours, {"color": "#0b5cad", "marker": "o", "linewidth": 2}),
        ("LUT network, tuned by validation", tuned, peer),
        ("LUT network, starting options, one seed", listed, peer | {"mfc": "w", "ls": "", "zorder": 1}),
    )
    figure = Figure(figsize=(10, 6), layout="constrained")
    for place, table in enumerate(tuned):
        axes = figure.add_subplot(2, 3, place + 1)
        for label, points, style in series:
            shown = sorted(points.get(table, ()))
            axes.plot([p.cells for p in shown], [p.accuracy for p in shown], label=label, **style)
        axes.set(title=table, xscale="log", xlabel="Packed iCE40 logic cells", ylabel="Test accuracy, %")
        low, high = axes.get_xlim()
        steps = (1, 2, 5) if high > 6 * low else (1, 1.5, 2, 3, 5, 7)
        axes.xaxis.set_major_locator(ticker.LogLocator(subs=steps))
        axes.xaxis.set_major_formatter("{x:,.0f}")
        axes.xaxis.set_minor_formatter(ticker.NullFormatter())
        axes.grid(alpha=0.25)
    figure.legend(*axes.get_legend_handles_labels(), loc="outside upper center", ncols=3, frameon=False)
    with rc_context({"svg.hashsalt": "area", "svg.fonttype": "none"}):
        figure.savefig(path, metadata={"Date": None})
