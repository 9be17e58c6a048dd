"""The thesis's method and the classical rules, which train one dense shape."""

import numpy as np
from msgspec import Struct, msgpack
from msgspec.structs import replace

from ...model import Link, Shape
from ...model.arithmetic import DSP_BITS
from ...model.history import Attempt
from ..data.examples import Examples
from ..data.thresholds import ranked_links
from ..evolution.archipelago import Outcome
from ..evolution.driver import EvolutionDriver, evolve_islands, random_population
from ..fit.budget import Budget
from ..fit.candidate import Candidate
from ..fit.classical import fit_by_rule
from ..fit.floats import FloatNetwork
from ..fit.gradient import Descent, Scale
from ..fit.lowering import Rounded, from_dense
from ..fit.pruning import saliences
from ..fit.recipe import Recipe
from ..fit.rounding import balanced, gains_for, least_harmful, nearest
from ..job import Job
from .rows import SearchRows
from .sizing import scores_of
from .validation import Validation

DENSE_PLAN = "dense shape"
_ORDERS = 1, 2, 3, 4, 6
# With no fit to take a gain from, a full-scale weight on one deviation of an input is worth this logit.
_BLIND_GAIN = 2.0
# A regression's typical error, as far as can be told before training.
_NOISE = 0.25
_GENERATIONS, _CURVE_POINTS = 1000, 25
# Multiply-adds, counting the loss as 100 for each row.
_WORK_BETWEEN_LOOKS = 5e10


class DensePlan(Struct, frozen=True):
    """A shape, which of the table's inputs it reads, and the logit or value that a unit of its score is."""

    shape: Shape
    inputs: list[int]
    step: float
    attempts: list[Attempt] = []


class Textbook:
    """Training as the source texts do it. Only rank 0 needs all the `examples`."""

    def __init__(self, job: Job, rows: SearchRows, budget: Budget, examples: Examples | None) -> None:
        self.job, self.rows, self.budget, self.examples = job, rows, budget, examples
        self.validation, self.settings = Validation(job, rows, budget), job.settings

    def plan(self) -> DensePlan:
        if isinstance(stored := self.job.checkpoint.saved.results.get(DENSE_PLAN), bytes):
            return msgpack.decode(stored, type=DensePlan)
        orders, attempts = self._orders()

        def planned(_: None) -> bytes:
            shape, inputs = self._shape(orders)
            step = self.budget.step if not shape.classes and self.budget.step else None
            if not step and self.settings.preset.start == "rule":
                network = self._by_rule(shape, inputs, self.job.stream("pilot"))
                descent = Descent(self.rows.training(self._recipe(orders), None), self.job.stream("pilot"))
                step = least_harmful(network, descent, gains_for(network, shape.arithmetic)).step
            return msgpack.encode(
                DensePlan(shape, inputs, step or _BLIND_GAIN / 2**shape.product_shift, attempts)
            )

        return msgpack.decode(
            self.job.remembered(planned, {DENSE_PLAN: None}, essential=True)[DENSE_PLAN], type=DensePlan
        )

    def evolve(self, plan: DensePlan) -> tuple[Rounded, Outcome, float]:
        """The best network, how the islands did, and the loss that is one nat a row."""
        job, settings, shape = self.job, self.settings, plan.shape
        scale, own = (
            Scale(shape.arithmetic, plan.step),
            self.examples and self.examples.select(np.array(plan.inputs)),
        )
        driver = EvolutionDriver(
            shape, own, settings, plan.step, 1.0 if shape.classes else _NOISE, job.workers
        )

        def start(island: int) -> np.ndarray:
            if settings.preset.start == "random":
                return random_population(shape, settings, job.stream("start", island))
            return nearest(
                self._by_rule(shape, plan.inputs, job.stream("start", island)), scale
            ).integers.weights

        generations = _GENERATIONS if settings.generations is None else settings.generations
        generations *= bool(settings.preset.evolves)
        work = settings.members * driver.rows * (shape.weights + 100 * shape.outputs * shape.units)
        step = max(min(-(-generations // _CURVE_POINTS), int(_WORK_BETWEEN_LOOKS / work)), 1)
        islands = job.checkpoint.saved.island_count
        outcome = evolve_islands(job, driver.of_networks(), islands, start, generations, step)
        integers = from_dense(shape, outcome.genes, plan.inputs, self.budget.template.inputs)
        return Rounded(integers, scale), outcome, driver.rows * driver.nat

    def _recipe(self, orders: tuple[int, ...]) -> Recipe:
        template, links = self.budget.template, self.settings.links or 0
        size = template.outputs * sum(orders) * (template.fan_in + links)
        return Recipe(
            size=min(size, self.budget.limit), orders=orders, links=links, decay=2.0, unit_bits=DSP_BITS
        )

    def _orders(self) -> tuple[tuple[int, ...], list[Attempt]]:
        """Those that are given, or else the lone term or the ridge polynomial that validates best."""
        given, validation = self.settings.orders, self.validation
        choices = [tuple(range(1, order + 1)) if given == "ridge" else (order,) for order in _ORDERS]
        choices = [given] if isinstance(given, tuple) else choices
        self.budget.check(choices[0])
        affordable = [
            own for own in choices if 2 * sum(own) * self.budget.template.outputs <= self.budget.limit
        ]
        if len(affordable) < 2 or not self.rows.folds:
            return choices[0], []
        recipes = list(map(self._recipe, affordable))
        if not (scores := scores_of(validation, recipes, validation.folds_for(recipes[1], 2))):
            return choices[0], []
        level = min(scores.values(), key=lambda score: score.risk)
        best = min(scores, key=lambda recipe: validation.merit(scores[recipe].risk, recipe.size, level))
        return best.orders, [
            scores[recipe].attempt for recipe in sorted(scores, key=lambda recipe: recipe == best)
        ]

    def _shape(self, orders: tuple[int, ...]) -> tuple[Shape, list[int]]:
        """With all the inputs and the links, or with as many as the budget holds without any zeros."""
        budget, template, recipe = self.budget, self.budget.template, self._recipe(orders)
        most = int(budget.limit // (template.outputs * sum(orders))) - 1
        most = min(most, budget.room.operands - 1) if budget.room else most
        inputs = list(range(template.inputs))
        if most < template.inputs:
            rows, rng = self.rows.training(recipe, None), self.job.stream("pilot")
            steps, encoder = self.validation.steps(recipe, len(rows)), self.rows.encoder_for(recipe)
            fit = Candidate(replace(recipe, links=0), budget, encoder, rows, steps, rng).floats
            worth = np.bincount(fit.features, saliences(fit), fit.first_gate)[1:]
            inputs = sorted(np.argsort(-worth, kind="stable")[:most].tolist())
        count, links = min(recipe.links or 0, most - len(inputs)), list[Link]()
        if count:
            links = ranked_links(self.rows.training_set.searched, self.settings.seed)[:count]
        flags = tuple(place for place, source in enumerate(inputs) if source in template.flags)
        return replace(template, inputs=len(inputs), orders=orders, links=tuple(links), flags=flags), inputs

    def _by_rule(self, shape: Shape, inputs: list[int], rng: np.random.Generator) -> FloatNetwork:
        weights = fit_by_rule(
            shape, self.rows.training_set.fitted.select(np.array(inputs)), self.settings, rng
        )
        return balanced(from_dense(shape, weights, inputs, self.budget.template.inputs))
