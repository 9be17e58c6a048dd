"""The search's middle stage: islands evolve recipes, which are scored on held-out folds."""

import dataclasses
import math
from typing import Any

import msgspec
import numpy as np
from msgspec import Struct
from msgspec.structs import replace

from ...model.history import Attempt
from ..fit.budget import AreaBudget
from ..fit.recipe import Recipe
from .colonies import Member, SavedStage
from .islands import Stage, Trial, evolved
from .sizing import Sizing, size_range, sized
from .space import STEP, RecipeSpace, as_asked, centre_of
from .validation import Score, Validation

# Generations at an effort of 1. Recipes for a frozen core have more genes.
_GENERATIONS, _AREA_GENERATIONS = 3, 5
# A gene one spread from the centre must win by this share of the scores' noise.
_DOUBT = 0.12
_CONTENDERS, _VOTERS = 8, 1000
_MOST_ATTEMPTS = 64


class Choice(Struct, frozen=True):
    """The recipe that the search chose, its `score` if it has one, and the record of the others.

    The model is a committee of so many `seats`, each with a fit of that recipe.
    """

    recipe: Recipe
    score: Score | None = None
    is_cramped: bool = False
    attempts: list[Attempt] = []
    candidates: int = 0
    seats: int = 1


def chosen_recipe(validation: Validation, name: str, depth: float, hint: Recipe | None) -> Choice:
    """The best recipe that the islands find in `depth` times the usual generations.

    Where size limits accuracy, a trial goes on from its parent's networks, so work adds up along a line of
    descent. Where the rows do, every trial starts afresh, so no network can come to suit its held-out rows.
    """
    job, rows, budget = validation.job, validation.rows, validation.budget
    settings, counts_area = job.settings, isinstance(budget, AreaBudget)
    centre = centre_of(settings, budget, rows.are_the_whole_truth)
    if not rows.folds:
        # Nothing can be held out, as with one row of each class. A plain, smooth network is the safe one.
        plain = replace(centre, orders=centre.orders or (1,), links=centre.links or 0)
        centre = as_asked(replace(plain, decay=0.22, jitter=0.4, blur=0.4), settings)
    pinned = isinstance(settings.orders, tuple) and None not in (settings.decay, settings.jitter)
    if (pinned and not counts_area) or not rows.folds or settings.start == "random":
        centre = replace(centre, orders=centre.orders or (1, 2))
        return Choice(centre if counts_area else replace(centre, size=size_range(validation, centre)[1]))
    centre = replace(hint, size=centre.size) if hint else centre
    sizing = Sizing(centre, True, []) if counts_area else sized(validation, centre)
    if job.cut_short:
        return Choice(sizing.centre)
    budget = dataclasses.replace(budget, seats=sizing.seats)
    validation = Validation(job, rows, budget)
    space, folds = RecipeSpace(sizing.centre, settings, budget), validation.folds_for(sizing.centre)
    level = min(sizing.scores, key=lambda score: score.risk, default=None)
    inherits = sizing.is_cramped and bool(settings.preset.evolves)

    def judge(trial: Trial, rng: np.random.Generator) -> tuple[Score, float]:
        recipe, parent, rival = space.recipe(trial.genes), trial.parent, trial.rival and trial.rival.fit
        is_akin = parent and _are_akin(space.recipe(parent.genes), recipe)
        score = validation.score(
            recipe, folds, rng, parent.fit if parent and is_akin else None, rival, inherits
        )
        if trial.rival and len(score.risks) < len(folds):
            behind = np.mean(score.risks) - np.mean(trial.rival.fit.risks[: len(score.risks)])
            return score, trial.rival.loss + float(behind)
        spreads = float(np.square(trial.genes).sum()) / STEP**2
        risk = score.risk + _DOUBT * spreads * validation.noise(score.risk, sum(score.rows))
        return score, validation.merit(risk, score.cost, level) if level else risk

    def finish(state: SavedStage[Score]) -> Choice:
        tried = [member for *_, member in sorted(state.tried, key=lambda entry: entry[:3])]
        members = [m for colony in state.colonies for m in colony.members or colony.arrived.values()]
        if not members:
            return Choice(sizing.centre)
        best = min(members, key=lambda member: member.loss) if inherits else _most_trusted(members, tried)
        attempts = [msgspec.convert(member.fit, Attempt) for member in tried if member.fit]
        archive = _archive([score.attempt for score in sizing.scores] + attempts, best.fit.attempt)
        recipe = space.recipe(best.genes)
        return Choice(recipe, best.fit, sizing.is_cramped, archive, len(tried), sizing.seats)

    generations = max(round((_AREA_GENERATIONS if counts_area else _GENERATIONS) * depth), 1)
    stage = Stage(
        f"{name} recipes",
        "Searching",
        Score,
        judge,
        lambda score: score.attempt if len(score.risks) == len(folds) else None,
        space,
        settings.members,
        generations,
        len(folds),
        lambda score: replace(score, networks=[]),
    )
    return evolved(job, stage, finish)


def _are_akin(parent: Recipe, child: Recipe) -> bool:
    """Whether the one's weights mean the same in the other."""
    return (parent.encoding, parent.orders) == (child.encoding, child.orders) and (
        child.order > 1 or parent.order == 1
    )


def _most_trusted(members: list[Member[Score]], tried: list[Member[Any]]) -> Member[Score]:
    """Of the best members, the one whose neighbours also did well. Luck seldom strikes a whole region."""
    contenders = sorted(members, key=lambda member: member.loss)[:_CONTENDERS]
    voters = tried[-_VOTERS:]
    places, losses = (
        np.array([voter.genes for voter in voters]) / STEP,
        np.array([voter.loss for voter in voters]),
    )
    losses = losses.clip(max=np.quantile(losses, 0.8))

    def likeness(genes: np.ndarray) -> np.ndarray:
        squares = (genes**2).sum(axis=1)[:, None] + (places**2).sum(axis=1) - 2 * genes @ places.T
        return np.exp(-squares / (2 * places.shape[1]))

    # A Gaussian process's mean, in which a candidate's own loss is one noisy vote.
    votes = np.linalg.solve(likeness(places) + 0.25 * np.eye(len(places)), losses - losses.mean())
    expected = likeness(np.array([member.genes for member in contenders]) / STEP) @ votes
    return contenders[int(expected.round(12).argmin())]


def _archive(attempts: list[Attempt], chosen: Attempt) -> list[Attempt]:
    """The front of validated score against size, a sample of the others, and last the chosen one."""
    front, best = [], -math.inf
    for attempt in sorted(attempts, key=lambda attempt: (attempt.weights, -attempt.score)):
        if attempt.score > best:
            front, best = [*front, attempt], attempt.score
    others = attempts[:: len(attempts) // _MOST_ATTEMPTS + 1]
    return [*(attempt for attempt in dict.fromkeys(front + others) if attempt != chosen), chosen]
