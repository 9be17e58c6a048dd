"""The front of accuracy against area: a ladder of budgets, and the models worth keeping."""

from dataclasses import dataclass

from ...model import Model

# The budgets fall by this factor, from and to so many LUTs or cells for each output.
_LADDER, _MOST_EACH, _FEWEST_EACH, _MAX_POINTS = 1.6, 320, 8, 9
# Each budget starts from the recipe of the one before, and so gets only this share of the generations.
FRONT_SHARE = 0.5
_PATIENCE = 3


@dataclass(frozen=True)
class FrontPoint:
    """A model on the front of accuracy against area.

    `luts` and `cells` are estimates for the frozen core. `score` is the validation accuracy, or R².
    """

    model: Model
    luts: int
    cells: int
    score: float


def budgets_up_to(most: int | None, outputs: int) -> list[int]:
    top, *others = (
        round((most or _MOST_EACH * max(outputs, 3)) / _LADDER**rung) for rung in range(_MAX_POINTS)
    )
    return [*(budget for budget in reversed(others) if budget >= _FEWEST_EACH * outputs), top]


def has_levelled_off(points: list[FrontPoint]) -> bool:
    """Whether the last budgets have brought nothing."""
    scores = [point.score for point in points]
    return scores.index(max(scores)) < len(scores) - _PATIENCE


def best_of(points: list[FrontPoint], counts_cells: bool) -> list[FrontPoint]:
    front: list[FrontPoint] = []
    for point in sorted(
        points, key=lambda point: (point.cells if counts_cells else point.luts, -point.score)
    ):
        if not front or point.score > front[-1].score:
            front.append(point)
    return front
