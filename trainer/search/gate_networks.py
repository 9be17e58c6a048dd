"""The search among gate networks: validate a few recipes, and let islands anneal the best on all the rows."""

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

# Noise is this share of the margin between classes, and at most this share of a column's range.
_MARGIN_SHARE, _MOST_NOISE = 0.14, 0.22
# Factors on the noise: where a teacher labels the rows, and where the classes have sharp edges.
_TAUGHT_NOISE, _LESS_NOISE, _SPREAD = 0.6, 0.15, 0.3
# Another tally, and less noise, must win by this many times the errors' own chance.
_TALLY_DOUBT, _NOISE_DOUBT = 2, 3
_MOST_MOVES = 3
_HELD_ROWS, _JUDGED_ROWS = 1500, 8000
_SHARPNESSES = 2 ** np.arange(-3, 1.01, 0.25)
# The nominal seconds, and the bounds on the sweeps, of a recipe's trials and of an island's last annealing.
_TRIAL_SECONDS, _TRIAL_SWEEPS, _TRIAL_COOLNESS = 1.2, (16, 120), 0.5
_LAST_SECONDS, _LAST_SWEEPS = 13, (60, 800)
_GENERATIONS = 4
# Large networks differ little by chance, so a longer annealing does more than a second member.
_LARGE = 300
# A table of fewer rows times scores than the first gets less work, and one of more than the second more.
_AMPLE_ROWS = 10_000, 120_000


class Verdict(Struct, frozen=True):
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
        self.cells = min(budget.size, round(template.outputs * TALLIES[-1].cells * 1.5), 30 + taught // 8)
        self.work = share * min(taught / float(np.clip(taught, *_AMPLE_ROWS)), 9) ** 0.5
        self._trial_sweeps = self._sweeps(_TRIAL_SECONDS / _TRIAL_COOLNESS, _TRIAL_SWEEPS)
        self._signals = functools.cache(self._signals_for)
        self._pool = functools.lru_cache(2)(self._last_pool)

    def verdicts(self) -> list[Verdict]:
        """Of the recipes that a pattern search tried, with the chosen one last. A stop may leave none."""
        settings, each = self.job.settings, self.cells / self.budget.template.classes
        tally = min(self.tallies, key=lambda place: abs(math.log(TALLIES[place].cells / each)))
        noise = min(_MARGIN_SHARE * self.classroom.margin, _MOST_NOISE)
        # A column's range is about four deviations.
        best = Wiring(tally=tally, noise=_short(noise if settings.jitter is None else settings.jitter / 4))
        self.centre, known = best, {}
        for _ in range(_MOST_MOVES):
            tallies, noises = self._moves(best)
            wanted = [best, *tallies, *noises]
            known |= self._validated([recipe for recipe in wanted if recipe not in known])
            if not all(recipe in known for recipe in wanted):
                break
            tallied, noised = (_best_of(known[best], [known[r] for r in own]) for own in (tallies, noises))
            if (moved := replace(noised, tally=tallied.tally)) == best:
                break
            # A teacher wins by little, so its win alone is no reason to look further.
            best, is_settled = moved, moved.taught != best.taught and moved.tally == best.tally
            if is_settled:
                break
        else:
            known |= self._validated([best] * (best not in known))
        return sorted(known.values(), key=lambda verdict: (verdict.recipe == best, -verdict.risk))

    def annealed(self, recipe: Wiring | None) -> Annealed:
        job, recipe = self.job, recipe or self.centre
        members = 1 if self.cells > _LARGE else 2
        sweeps = self._sweeps(_LAST_SECONDS / members, _LAST_SWEEPS, job.settings.depth)
        generations = min(round(_GENERATIONS * job.settings.depth), sweeps)

        def judge(trial: Trial, rng: np.random.Generator) -> tuple[Snapshot, float]:
            pool, left = self._pool(recipe, trial.generation), generations - 1 - trial.generation
            annealing = self._annealing(recipe, rng, trial.parent and trial.parent.fit)
            first, end = (sweeps * (trial.generation + step) // generations for step in (0, 1))
            annealing.run(pool, sweeps, range(first, end))
            if not left:
                annealing.shrink(pool)
            # A trial is further on than its parent, so it always takes its place.
            return annealing.snapshot(), left + min(annealing.merit(pool), 0.999)

        def finish(state: SavedStage[Snapshot]) -> bytes:
            members = [m for colony in state.colonies for m in colony.members or colony.arrived.values()]
            best = min(members, key=lambda member: member.loss, default=None)
            annealing = self._annealing(recipe, job.stream("last wiring"), best and best.fit)
            if not best or best.loss >= 1:
                pool = self._pool_on(None, replace(recipe, taught=False), MOST_ROWS // 4, job.stream("hurry"))
                annealing.run(
                    pool, _TRIAL_SWEEPS[0], range(_TRIAL_SWEEPS[0] * 3 // 4 * bool(best), _TRIAL_SWEEPS[0])
                )
                annealing.shrink(pool)
            losses: list[dict[int, float]] = [{} for _ in state.colonies]
            for generation, island, _, member in state.tried:
                losses[island][generation] = min(losses[island].get(generation, 1), member.loss % 1)
            curves = [sorted(own.items()) or [(0, 0.0)] for own in losses]
            return msgpack.encode(Annealed(annealing.network(), annealing.voters.nats, curves))

        name = f"{self.name} {recipe} of {sweeps} sweeps on {self._signals(recipe.noise).first} signals"
        stage = Stage(name, "Wiring gates", Snapshot, judge, lambda _: None, None, members, generations)
        return msgpack.decode(evolved(job, stage, finish), type=Annealed)

    def _moves(self, recipe: Wiring) -> tuple[list[Wiring], list[Wiring]]:
        """The neighbours in the tally, and those in the noise."""
        tallies = [replace(recipe, tally=place) for place in self.tallies if abs(place - recipe.tally) == 1]
        if self.job.settings.jitter is not None or self.classroom.is_the_whole_truth:
            return tallies, []
        noises = [replace(recipe, noise=_short(recipe.noise * _LESS_NOISE))]
        if recipe == self.centre:
            noises += [
                replace(recipe, noise=_short(recipe.noise * _TAUGHT_NOISE), spread=_SPREAD, taught=True)
            ]
        return tallies, noises

    def _validated(self, recipes: Sequence[Wiring]) -> dict[Wiring, Verdict]:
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
        parts: dict[Wiring, list[Verdict]] = {}
        for name, packed in found.items():
            parts.setdefault(tasks[name][0], []).append(msgpack.decode(packed, type=Verdict))

        def pooled(own: list[Verdict]) -> Verdict:
            rows = [verdict.rows for verdict in own]
            error, risk, sharpness = np.average(
                [(v.error, v.risk, v.sharpness) for v in own], 0, rows
            ).tolist()
            return replace(own[0], error=error, risk=risk, sharpness=sharpness, rows=sum(rows), folds=count)

        return {recipe: pooled(own) for recipe, own in parts.items() if len(own) == count}

    def _trial(self, recipe: Wiring, fold: int) -> Verdict:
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
        values, labels = held.drawn(count, self.centre.noise / 3, 0, self.job.stream("held", fold))
        risk = (clean.error(logits) + float(task.errors(scores(held.inputs(values).T), labels).mean())) / 2
        sharpness, gates = clean.sharpness(logits, _SHARPNESSES), len(network.features) - 1
        return Verdict(
            recipe, clean.error(logits), risk, len(held), 1, sharpness, gates, network.nonzero_weights
        )

    def _sweeps(self, seconds: float, bounds: tuple[int, int], factor: float = 1) -> int:
        sweeps = float(np.clip(seconds / sweep_seconds(self.cells), *bounds))
        usual = max(sweeps * self.work, _TRIAL_SWEEPS[0]) * factor
        return self.job.settings.epochs or round(usual)

    def _annealing(
        self, recipe: Wiring, rng: np.random.Generator, start: Snapshot | None, coolness: float = 1
    ) -> Annealing:
        default = self.classroom.hardest_class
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


def _best_of(own: Verdict, others: Sequence[Verdict]) -> Wiring:
    chance = 0.3 * math.sqrt(own.risk * own.rows + 4) / own.rows

    def doubted(verdict: Verdict) -> float:
        recipe, old = verdict.recipe, own.recipe
        doubt = _TALLY_DOUBT if recipe.tally != old.tally else _NOISE_DOUBT * (recipe.taught == old.taught)
        return verdict.risk + chance * doubt * (verdict is not own)

    return min([own, *others], key=doubted).recipe


def _short(value: float) -> float:
    return float(f"{value:.2g}")
