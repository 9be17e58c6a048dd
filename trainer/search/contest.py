"""In a frozen core's budget two kinds of network compete: layered gates, and narrow sums and products."""

from msgspec.structs import replace

from ..fit.budget import AreaBudget
from ..fit.recipe import Recipe
from ..settings import Settings
from ..wiring.recipe import possible_tallies
from .driver import Search
from .gate_networks import GateScore
from .opening import scores_of
from .space import centre_of


def gates_compete(settings: Settings, budget: AreaBudget) -> bool:
    """They only classify, and they have no terms, thresholds or weights that the settings could fix.

    A board's own core, which a `room` stands for, may not hold them.
    """
    is_free = (
        settings.orders == "auto" and settings.links is None and not (settings.max_weights or budget.room)
    )
    return is_free and budget.template.task.classifies and bool(possible_tallies(budget.template))


def sums_win(sums: Search, gates: GateScore, hint: Recipe | None) -> bool:
    """Whether the sums validate clearly better. They get their search only if a first look says so too.

    The bar is high because the gates' trial was far shorter than their annealing will be.
    """
    validation = sums.validation
    noise = validation.noise(gates.error, gates.rows)
    if gates.error <= 2 * noise:
        return False
    centre = centre_of(sums.settings, sums.budget, sums.rows.are_the_whole_truth)
    scores = scores_of(validation, [centre, replace(centre, order=1, gates=0.0)], range(gates.folds))
    if min((score.error for score in scores.values()), default=1) > gates.error - noise:
        return False
    score = sums.leader(hint).choice.score
    return score is not None and score.error < gates.error - 2 * noise
