"""The one search: choose a size, evolve recipes, and fit the leaders with no rows held out."""

import dataclasses
import math
from typing import Any

import msgspec
import numpy as np
from msgspec import Struct, msgpack
from msgspec.structs import replace

from ...model import Arithmetic, Encoder
from ...model.history import Attempt
from ..fit.budget import Budget, LutBudget
from ..fit.candidate import Candidate
from ..fit.floats import FloatNetwork
from ..fit.gradient import Scale
from ..fit.lowering import Rounded, committee_of, loss_on
from ..fit.recipe import Recipe
from ..job import Job
from .colonies import Member, SavedStage
from .islands import Stage, Trial, evolved
from .rows import SearchRows
from .sizing import Sizing, size_range, sized
from .space import STEP, RecipeSpace, as_asked, centre_of
from .validation import Score, Validation

# Generations at an effort of 1. Recipes for LUTs have more genes.
_GENERATIONS, _LUT_GENERATIONS, _LEADER_GENERATIONS = 3, 5, 2
_FINALISTS_AN_ISLAND = 2
# The last fits take this many times a trial's steps.
_LONGER = 2
# A gene one spread from the centre must win by this share of the scores' noise.
_DOUBT = 0.12
_CONTENDERS, _VOTERS = 8, 1000
_MOST_ATTEMPTS = 64


class Finalist(Struct, frozen=True):
    """A fit to all the rows: its packed floats, and its packed integers with their arithmetic and step."""

    floats: bytes
    integers: bytes
    arithmetic: Arithmetic
    step: float

    @property
    def rounded(self) -> Rounded:
        return Rounded(FloatNetwork.unpacked(self.integers), Scale(self.arithmetic, self.step))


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


class Leader(Struct, frozen=True):
    """The best fit to all the rows, with the encoder whose inputs it reads."""

    choice: Choice
    encoder: Encoder
    fit: Finalist


class Search:
    """The search within one budget. `name` sets its work apart in a checkpoint.

    Where size limits accuracy, a trial goes on from its parent's networks, so work adds up along a line of
    descent. Where the rows do, every trial starts afresh, so no network can come to suit its held-out rows.
    """

    def __init__(
        self, job: Job, rows: SearchRows, budget: Budget, name: str = "search", share: float = 1
    ) -> None:
        self.job, self.rows, self.budget, self.name, self.settings = job, rows, budget, name, job.settings
        self.validation, self.depth = Validation(job, rows, budget), job.settings.depth * share

    def leader(self, hint: Recipe | None = None) -> Leader:
        """`hint` is a recipe that did well within a like budget."""
        saved, name = self.job.checkpoint.saved, f"{self.name} leader"
        if isinstance(stored := saved.results.get(name), bytes):
            return msgpack.decode(stored, type=Leader)
        self.budget.check(self.settings.orders if isinstance(self.settings.orders, tuple) else (1,))
        choice = self._choice(hint)
        fit, candidates = self._finalist(choice)
        score = choice.score and replace(choice.score, networks=[])
        choice = replace(choice, score=score, candidates=choice.candidates + candidates)
        packed = msgpack.encode(Leader(choice, self.rows.encoder_for(choice.recipe), fit))
        if not self.job.cut_short:
            saved.results[name], saved.stages = packed, {}
        # Decoding turns a 0 into 0.0, so a whole run must take the way of a resumed one.
        return msgpack.decode(packed, type=Leader)

    def _choice(self, hint: Recipe | None) -> Choice:
        settings, validation, counts_luts = self.settings, self.validation, isinstance(self.budget, LutBudget)
        centre = centre_of(settings, self.budget, self.rows.are_the_whole_truth)
        if not self.rows.folds:
            # Nothing can be held out, as with one row of each class. A plain, smooth network is the safe one.
            plain = replace(centre, orders=centre.orders or (1,), links=centre.links or 0)
            centre = as_asked(replace(plain, decay=0.22, jitter=0.4, blur=0.4), settings)
        pinned = isinstance(settings.orders, tuple) and None not in (settings.decay, settings.jitter)
        if (pinned and not counts_luts) or not self.rows.folds or settings.start == "random":
            centre = replace(centre, orders=centre.orders or (1, 2))
            return Choice(centre if counts_luts else replace(centre, size=size_range(validation, centre)[1]))
        centre = replace(hint, size=centre.size) if hint else centre
        sizing = Sizing(centre, True, []) if counts_luts else sized(validation, centre)
        if self.job.cut_short:
            return Choice(sizing.centre)
        budget = dataclasses.replace(self.budget, seats=sizing.seats)
        validation = Validation(self.job, self.rows, budget)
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

        generations = max(round((_LUT_GENERATIONS if counts_luts else _GENERATIONS) * self.depth), 1)
        stage = Stage(
            f"{self.name} recipes",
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
        return evolved(self.job, stage, finish)

    def _finalist(self, choice: Choice) -> tuple[Finalist, int]:
        """The best fit of the chosen recipe to all the rows, and how many there were."""
        job, recipe, inherited = self.job, choice.recipe, choice.score.networks if choice.score else []
        rows, encoder = self.rows.training(recipe, None), self.rows.encoder_for(recipe)
        steps, budget = (
            self.validation.steps(recipe, len(rows)),
            dataclasses.replace(self.budget, seats=choice.seats),
        )
        steps = steps if self.settings.epochs else int(steps * _LONGER)

        def fit(rng: np.random.Generator, packed: bytes | None, steps: int) -> tuple[Finalist, float]:
            parent = FloatNetwork.unpacked(packed) if packed else None
            candidate = Candidate(recipe, budget, encoder, rows, steps, rng, parent)
            found = candidate.rounded()
            fit = Finalist(
                candidate.floats.packed(), found.integers.packed(), found.scale.arithmetic, found.scale.step
            )
            return fit, loss_on(self.rows.noisy(recipe, encoder)[0], found)

        def judge(trial: Trial, rng: np.random.Generator) -> tuple[Finalist, float]:
            first = inherited[(trial.island + trial.place) % len(inherited)] if inherited else None
            return fit(rng, trial.parent.fit.floats if trial.parent else first, steps)

        def finish(state: SavedStage[Finalist]) -> tuple[Finalist, int] | None:
            members = [m for colony in state.colonies for m in colony.members or colony.arrived.values()]
            best = [member.fit for member in sorted(members, key=lambda member: member.loss)[: choice.seats]]
            return (self._seated(best, encoder), len(state.tried)) if best else None

        seats_an_island = -(-choice.seats // job.checkpoint.saved.island_count)
        members, generations = max(_FINALISTS_AN_ISLAND, seats_an_island) if choice.score else 1, 1
        if choice.is_cramped:
            members, generations = self.settings.members, max(round(_LEADER_GENERATIONS * self.depth), 1)
        stage = Stage(
            f"{self.name} leaders",
            "Fitting all the rows",
            Finalist,
            judge,
            lambda _: None,
            None,
            members,
            generations,
            lightened=lambda fit: replace(fit, floats=b"", integers=b""),
        )
        if not job.cut_short and (found := evolved(job, stage, finish)):
            return found
        hurried = job.workers.on_root(
            lambda: fit(job.stream("hurry"), next(iter(inherited), None), min(steps, 1000))
        )
        return job.workers.share(hurried and hurried[0]), 1  # pyright: ignore[reportReturnType]

    def _seated(self, fits: list[Finalist], encoder: Encoder) -> Finalist:
        """The committee of as many of these as the budget holds."""
        for count in range(len(fits), 1, -1):
            found = committee_of([fit.rounded for fit in fits[:count]])
            if self.budget.holds(found.network(encoder, self.budget.template.task)):
                return Finalist(b"", found.integers.packed(), found.scale.arithmetic, found.scale.step)
        return fits[0]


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
