"""The search among gate networks: validate a few recipes, and let islands anneal the best on all the rows."""

import dataclasses
import functools
import math
from collections.abc import Sequence

import numpy as np
from msgspec import Struct, msgpack
from msgspec.structs import replace

from ...model import Network
from ...model.history import Attempt
from ..data.examples import Examples
from ..data.prediction import compiled
from ..fit.budget import AreaBudget
from ..job import Job
from ..wiring.annealing import MOST_ROWS, Annealing, Snapshot, sweep_seconds
from ..wiring.pool import Pool, pool_of
from ..wiring.recipe import TALLIES, Wiring, possible_tallies
from ..wiring.signals import Signals, padded
from .classroom import Classroom
from .colonies import SavedStage
from .islands import Stage, Trial, evolved
from .validation import SHARPNESSES, error_noise

# Noise is this share of the margin between classes, and at most this share of a column's range.
# That bound falls slowly in a table of more than so many rows.
_MARGIN_SHARE, _MOST_NOISE, _FEW_ROWS = 0.13, 0.18, 1500
_SPREAD, _SHARP_NOISE = 0.2, 0.15
# A network with more rows than this for each cell can learn few of them by heart, and gets less of both.
_ROWS_A_CELL = 125
# From the first to the second of these cells for each class, a taught network can follow its teacher further
# from the rows: with more spread, and a lesser share of the noise.
_TAUGHT_CELLS, _TAUGHT_SPREADS, _TAUGHT_NOISES = (25, 100), (0.3, 0.5), (0.5, 0.3)
# With so many cells for each class and at most so many rows for each cell, rows are what is short.
_SOFT_CELLS, _SOFT_ROWS = 85, 15
# In units of the errors' own chance, what a move must win by: to another tally, to sharp edges, to a gentler
# teaching, and to a teacher. That last does better on new rows than it seems to, if it has enough rows.
_TALLY_DOUBT, _SHARP_DOUBT, _GENTLE_DOUBT, _TEACHER_DOUBTS = 2, 3, 1, (2, -1.5)
_MOST_MOVES = 3
_HELD_ROWS, _JUDGED_ROWS = 4500, 8000
# The nominal seconds, and the bounds on the sweeps, of a recipe's trials and of an island's last annealing.
_TRIAL_SECONDS, _TRIAL_SWEEPS, _TRIAL_COOLNESS = 1.2, (16, 120), 0.5
_LAST_SECONDS, _LAST_SWEEPS = 13, (60, 800)
_GENERATIONS = 4
# Those of the largest iCE40, and those of a network that is made after a stop.
_MOST_CELLS, _HURRIED_CELLS = 7680, 600
# Large networks differ little by chance, so a longer annealing does more than a second member.
_LARGE = 300
# A table of fewer rows times scores than the first gets less work, and one of more than the second more.
_AMPLE_ROWS = 10_000, 120_000


class GateScore(Struct, frozen=True):
    """A recipe's `error` on so many held-out `rows` of some `folds`, and its steadier `risk`.

    `sharpness` calibrates its logits. It had so many `gates` and `weights`.
    """

    recipe: Wiring
    error: float
    risk: float
    rows: int
    folds: int
    sharpness: float
    gates: int
    weights: int

    @property
    def attempt(self) -> Attempt:
        return Attempt((1,), self.gates, max(self.weights, 1), 0, round(1 - self.error, 4))


class Annealed(Struct, frozen=True):
    """The network that the islands ended with, the logit of one vote, and their losses by generation."""

    network: Network
    nats: float
    curves: list[list[tuple[int, float]]]


class GateSearch:
    """The search within one budget, with a `share` of the usual work."""

    def __init__(self, job: Job, classroom: Classroom, budget: AreaBudget, name: str, share: float) -> None:
        self.job, self.classroom, self.budget, self.name = job, classroom, budget, name
        template, self.tallies = budget.template, possible_tallies(budget.template)
        taught = template.outputs * budget.rows
        # More cells than this would only learn the noise.
        self.cells = min(
            budget.size, round(template.outputs * TALLIES[-1].cells * 1.5), _MOST_CELLS, 30 + taught // 8
        )
        self.work = share * min(taught / float(np.clip(taught, *_AMPLE_ROWS)), 9) ** 0.5
        self._trial_sweeps = self._sweeps(_TRIAL_SECONDS / _TRIAL_COOLNESS, _TRIAL_SWEEPS)
        self.freedom = min(_ROWS_A_CELL * self.cells / budget.rows, 1)
        self.centre = self._centre()
        self._signals = functools.cache(self._signals_for)
        self._pool = functools.lru_cache(2)(self._last_pool)

    def verdicts(self) -> list[GateScore]:
        """Of the recipes that a pattern search tried, with the chosen one last. A stop may leave none."""
        best, known = self.centre, {}
        for _ in range(_MOST_MOVES):
            groups = self._moves(best)
            wanted = [best, *(recipe for moves in groups for recipe in moves)]
            known |= self._validated([recipe for recipe in wanted if recipe not in known])
            if not all(recipe in known for recipe in wanted):
                break
            tallied, noised = (_best_of(best, moves, known) for moves in groups)
            if (moved := replace(noised, tally=tallied.tally)) == best:
                break
            best = moved
        else:
            known |= self._validated([best] * (best not in known))
        return sorted(known.values(), key=lambda verdict: (verdict.recipe == best, -verdict.risk))

    def annealed(self, recipe: Wiring | None) -> Annealed:
        job, recipe = self.job, recipe or self.centre
        if recipe.taught:
            self.classroom.train_teachers([None])
        members = 1 if self.cells > _LARGE else 2
        sweeps = self._sweeps(_LAST_SECONDS / members, _LAST_SWEEPS, job.settings.depth)
        generations = min(round(_GENERATIONS * job.settings.depth), sweeps)

        def judge(trial: Trial, rng: np.random.Generator) -> tuple[Snapshot, float]:
            pool, left = self._pool(recipe, trial.generation), generations - 1 - trial.generation
            annealing = self._annealing(recipe, rng, trial.parent and trial.parent.fit)
            first, end = (sweeps * (trial.generation + step) // generations for step in (0, 1))
            annealing.run(pool, sweeps, range(first, end))
            if not left:
                annealing.settle(pool)
            # A trial is further on than its parent, so it always takes its place.
            return annealing.snapshot(), left + min(annealing.merit(pool), 0.999)

        def finish(state: SavedStage[Snapshot]) -> bytes:
            members = [m for colony in state.colonies for m in colony.members or colony.arrived.values()]
            best = min(members, key=lambda member: member.loss, default=None)
            if best and best.loss < 1:
                annealing = self._annealing(recipe, job.stream("hurry"), best.fit)
            else:
                annealing = self._hurried(recipe, best and best.fit)
            losses: list[dict[int, float]] = [{} for _ in state.colonies]
            for generation, island, _, member in state.tried:
                losses[island][generation] = min(losses[island].get(generation, 1), member.loss % 1)
            curves = [sorted(own.items()) or [(0, 0.0)] for own in losses]
            return msgpack.encode(Annealed(annealing.network(), annealing.voters.nats, curves))

        name = f"{self.name} {recipe} of {sweeps} sweeps on {self._signals(recipe.noise).first} signals"
        stage = Stage(name, "Wiring gates", Snapshot, judge, lambda _: None, None, members, generations)
        return msgpack.decode(evolved(job, stage, finish), type=Annealed)

    def _hurried(self, recipe: Wiring, start: Snapshot | None) -> Annealing:
        """After a stop: an unfinished annealing, cooled at once, or else a short one of a small network."""
        if not start and self.cells > _HURRIED_CELLS:
            smaller = dataclasses.replace(self.budget, size=_HURRIED_CELLS)
            search = GateSearch(self.job, self.classroom, smaller, self.name, 1)
            return search._hurried(search.centre, None)
        rng, sweeps = self.job.stream("hurry"), _TRIAL_SWEEPS[0]
        pool = self._pool_on(None, replace(recipe, taught=False), MOST_ROWS // 4, rng)
        annealing = self._annealing(recipe, rng, start, _TRIAL_COOLNESS)
        annealing.run(pool, sweeps, range(sweeps - 2 if start else 0, sweeps))
        annealing.settle(pool)
        return annealing

    def _centre(self) -> Wiring:
        rows, jitter, each = (
            self.budget.rows,
            self.job.settings.jitter,
            self.cells / self.budget.template.classes,
        )
        tally = min(self.tallies, key=lambda place: abs(math.log(TALLIES[place].cells / each)))
        centre = Wiring(
            tally=tally, noise=0.0, is_soft=each >= _SOFT_CELLS and rows <= _SOFT_ROWS * self.cells
        )
        if jitter is not None or self.classroom.is_the_whole_truth:
            # A column's range is about four deviations.
            return replace(centre, noise=(jitter or 0) / 4)
        noise = min(_MARGIN_SHARE * self.classroom.margin, _MOST_NOISE * min(_FEW_ROWS / rows, 1) ** 0.2)
        return replace(centre, noise=_short(noise * self.freedom), spread=_short(_SPREAD * self.freedom))

    def _moves(self, recipe: Wiring) -> tuple[dict[Wiring, float], dict[Wiring, float]]:
        """The neighbours in the tally and those in the noise, each with its doubt."""
        # The tally is tried again only if it has moved, since it hardly depends on the noise.
        places = [place for place in self.tallies if abs(place - recipe.tally) == 1]
        if recipe != self.centre:
            places = [at for at in places if (at - recipe.tally) * (recipe.tally - self.centre.tally) > 0]
        tallies: dict[Wiring, float] = {replace(recipe, tally=place): _TALLY_DOUBT for place in places}
        noises: dict[Wiring, float] = {}
        if self.job.settings.jitter is not None or self.classroom.is_the_whole_truth:
            return tallies, noises
        if recipe.taught:
            noises[replace(recipe, noise=_short(recipe.noise / 2), spread=recipe.spread / 2)] = _GENTLE_DOUBT
        elif recipe == self.centre or recipe.noise < self.centre.noise:
            noises[replace(recipe, noise=_short(recipe.noise * _SHARP_NOISE), spread=0.0)] = _SHARP_DOUBT
        if recipe == self.centre:
            each = self.cells / self.budget.template.classes
            spread, share = (np.interp(each, _TAUGHT_CELLS, own) for own in (_TAUGHT_SPREADS, _TAUGHT_NOISES))
            taught = replace(
                recipe, noise=_short(recipe.noise * share), spread=_short(spread * self.freedom), taught=True
            )
            noises[taught] = _TEACHER_DOUBTS[self.budget.rows > _FEW_ROWS]
        return tallies, noises

    def _validated(self, recipes: Sequence[Wiring]) -> dict[Wiring, GateScore]:
        folds = self.classroom.folds
        depth, each = (
            self.job.settings.depth,
            self._trial_sweeps * sweep_seconds(self.cells) * _TRIAL_COOLNESS,
        )
        enough, affordable = _HELD_ROWS * depth / folds[0].sum(), 1.5 * _TRIAL_SECONDS * depth / each
        count = max(min(round(enough), int(affordable), len(folds)), 1)
        if any(recipe.taught for recipe in recipes):
            self.classroom.train_teachers(range(count))
        tasks = {f"{self.name} {r} fold {fold}": (r, fold) for r in recipes for fold in range(count)}
        found = self.job.remembered(
            lambda task: msgpack.encode(self._trial(*task)), tasks, stage="Trying gates"
        )
        parts: dict[Wiring, list[GateScore]] = {}
        for name, packed in found.items():
            parts.setdefault(tasks[name][0], []).append(msgpack.decode(packed, type=GateScore))

        def pooled(own: list[GateScore]) -> GateScore:
            rows = [verdict.rows for verdict in own]
            error, risk, sharpness = np.average(
                [(v.error, v.risk, v.sharpness) for v in own], 0, rows
            ).tolist()
            return replace(own[0], error=error, risk=risk, sharpness=sharpness, rows=sum(rows), folds=count)

        return {recipe: pooled(own) for recipe, own in parts.items() if len(own) == count}

    def _trial(self, recipe: Wiring, fold: int) -> GateScore:
        rng, sweeps = self.job.stream("wiring", fold), self._trial_sweeps
        pool, annealing = (
            self._pool_on(fold, recipe, MOST_ROWS, rng),
            self._annealing(recipe, rng, None, _TRIAL_COOLNESS),
        )
        annealing.run(pool, sweeps, range(sweeps))
        network, held = annealing.network(), self.classroom.held(fold)
        scores, task = compiled(network), self.budget.template.task
        clean = Examples(held.inputs(held.values).T, held.labels, held.weights, task)
        logits = scores(clean.inputs) * annealing.voters.nats
        # A little noise on held-out rows counts the near misses too.
        count = padded(min(_JUDGED_ROWS, 30 * len(held)))
        values, labels = held.drawn(count, 0, rng := self.job.stream("held", fold))
        held.blur(values, self.centre.noise / 3, rng)
        risk = (clean.error(logits) + float(task.errors(scores(held.inputs(values).T), labels).mean())) / 2
        sharpness, gates = clean.sharpness(logits, SHARPNESSES), len(network.features) - 1
        return GateScore(
            recipe, clean.error(logits), risk, len(held), 1, sharpness, gates, network.nonzero_weights
        )

    def _sweeps(self, seconds: float, bounds: tuple[int, int], factor: float = 1) -> int:
        sweeps = float(np.clip(seconds / sweep_seconds(self.cells), *bounds))
        usual = max(sweeps * self.work, _TRIAL_SWEEPS[0]) * factor
        return self.job.settings.epochs or round(usual)

    def _annealing(
        self, recipe: Wiring, rng: np.random.Generator, start: Snapshot | None, coolness: float = 1
    ) -> Annealing:
        default = self.classroom.commonest_class
        return Annealing(
            recipe, self._signals(recipe.noise), self.budget, self.cells, default, rng, start, coolness
        )

    def _signals_for(self, noise: float) -> Signals:
        source = self.classroom.source
        return Signals(source, noise, self.budget.form(source.encoder).raw)

    def _pool_on(self, fold: int | None, recipe: Wiring, rows: int, rng: np.random.Generator) -> Pool:
        teacher = self.classroom.teacher(fold) if recipe.taught else None
        source, classes = self.classroom.training(fold), self.budget.template.classes
        rows = min(rows, padded(200 * len(source)))
        return pool_of(source, self._signals(recipe.noise), recipe, teacher, classes, rows, rng)

    def _last_pool(self, recipe: Wiring, generation: int) -> Pool:
        return self._pool_on(None, recipe, 3 * MOST_ROWS, self.job.stream("pool", generation))


def _best_of(recipe: Wiring, moves: dict[Wiring, float], known: dict[Wiring, GateScore]) -> Wiring:
    own = known[recipe]
    chance = error_noise(own.risk, own.rows)
    return min([recipe, *moves], key=lambda move: known[move].risk + chance * moves.get(move, 0))


def _short(value: float) -> float:
    return float(f"{value:.2g}")
