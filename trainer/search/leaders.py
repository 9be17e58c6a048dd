"""The search's leaders: fits of the chosen recipe with no rows held out, and the best one or committee."""

import dataclasses

import numpy as np
from msgspec import Struct
from msgspec.structs import replace

from ...model import Arithmetic, Encoder
from ..fit.budget import Budget
from ..fit.candidate import Candidate
from ..fit.floats import FloatNetwork
from ..fit.gradient import Scale
from ..fit.lowering import Rounded, committee_of, loss_on
from .colonies import SavedStage
from .islands import Stage, Trial, evolved
from .recipes import Choice
from .validation import Validation

# Generations at an effort of 1, where size limits accuracy.
_GENERATIONS = 2
_FINALISTS_AN_ISLAND = 2
# The last fits take this many times a trial's steps.
_LONGER = 2


class Finalist(Struct, frozen=True):
    """A fit to all the rows: its packed floats, and its packed integers with their arithmetic and step."""

    floats: bytes
    integers: bytes
    arithmetic: Arithmetic
    step: float

    @property
    def rounded(self) -> Rounded:
        return Rounded(FloatNetwork.unpacked(self.integers), Scale(self.arithmetic, self.step))


def best_finalist(validation: Validation, name: str, depth: float, choice: Choice) -> tuple[Finalist, int]:
    """The best fit of the chosen recipe to all the rows, and how many there were."""
    job, settings, recipe = validation.job, validation.job.settings, choice.recipe
    inherited = choice.score.networks if choice.score else []
    rows, encoder = validation.rows.training(recipe, None), validation.rows.encoder_for(recipe)
    steps = validation.steps(recipe, len(rows))
    budget = dataclasses.replace(validation.budget, seats=choice.seats)
    steps = steps if settings.epochs else int(steps * _LONGER)

    def fit(rng: np.random.Generator, packed: bytes | None, steps: int) -> tuple[Finalist, float]:
        parent = FloatNetwork.unpacked(packed) if packed else None
        candidate = Candidate(recipe, budget, encoder, rows, steps, rng, parent)
        found = candidate.rounded()
        fit = Finalist(
            candidate.floats.packed(), found.integers.packed(), found.scale.arithmetic, found.scale.step
        )
        return fit, loss_on(validation.rows.noisy(recipe, encoder)[0], found)

    def judge(trial: Trial, rng: np.random.Generator) -> tuple[Finalist, float]:
        first = inherited[(trial.island + trial.place) % len(inherited)] if inherited else None
        return fit(rng, trial.parent.fit.floats if trial.parent else first, steps)

    def finish(state: SavedStage[Finalist]) -> tuple[Finalist, int] | None:
        members = [m for colony in state.colonies for m in colony.members or colony.arrived.values()]
        best = [member.fit for member in sorted(members, key=lambda member: member.loss)[: choice.seats]]
        return (_seated(best, validation.budget, encoder), len(state.tried)) if best else None

    seats_an_island = -(-choice.seats // job.checkpoint.saved.island_count)
    members, generations = max(_FINALISTS_AN_ISLAND, seats_an_island) if choice.score else 1, 1
    if choice.is_cramped:
        members, generations = settings.members, max(round(_GENERATIONS * depth), 1)
    stage = Stage(
        f"{name} leaders",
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


def _seated(fits: list[Finalist], budget: Budget, encoder: Encoder) -> Finalist:
    """The committee of as many of these as the budget holds."""
    for count in range(len(fits), 1, -1):
        found = committee_of([fit.rounded for fit in fits[:count]])
        if budget.holds(found.network(encoder, budget.template.task), encoder):
            return Finalist(b"", found.integers.packed(), found.scale.arithmetic, found.scale.step)
    return fits[0]
