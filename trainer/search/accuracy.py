"""The search for a recipe: climb while that pays, then take the smallest that is about as good."""

import itertools
from collections.abc import Iterable, Iterator, Sequence
from typing import Any, NamedTuple

import numpy as np
from msgspec.structs import replace

from ...model import InputError, Link
from ...support import limits
from ..fit.hyperparameters import Hyperparameters
from .validation import Validation, ValidationScore

TERMS = 1, 2, 3, 4, 6, 8, 12, 16, 24, 32, 48
DEGREES = 1, 2, 3, 4, 6
LINKS = 0, 4, 8, 16, 32, 64, 128, 256
SHARES = 1 / 1024, 1 / 256, 1 / 128, 1 / 64, 1 / 32, 1 / 16, 1 / 8, 1 / 4, 1 / 2, 1
DECAYS = 0.0003, 0.001, 0.003, 0.01, 0.03, 0.08, 0.22, 0.7, 2.0, 6.0, 18.0, 54.0, 160.0, 500.0
JITTERS = 0.0, 0.04, 0.1, 0.2, 0.4, 0.7

_PATIENCE = 2
_MAX_RIDGE_ORDER = 8
# Zeros take no steps, so a dense network may have this many weights for each step of a core.
_PRUNED_FROM = 2


class Rungs(NamedTuple):
    """A place on the ladders above. `share` of the features are kept. `linear` spends a term on order 1."""

    terms: int
    degree: int
    links: int
    share: float
    decay: float
    jitter: float
    linear: bool = True


_LADDERS: tuple[Sequence[Any], ...] = TERMS, DEGREES, LINKS, SHARES, DECAYS, JITTERS, (0, 1)


def budget_for(rows: int) -> float:
    """The multiply-adds that a search may spend. Work, unlike time, is the same on every machine."""
    return float(np.interp(rows, [20, 100, 1000, 3000, 7500], [5e9, 2e11, 3e11, 1.2e12, 2e12]))


def _orders(terms: int, degree: int, linear: bool) -> tuple[int, ...]:
    """The products spread over the orders from 2 up to `degree`."""
    if terms == 1 or degree == 1:
        return (degree,)
    return (1,) * linear + tuple(sorted(round(order) for order in np.linspace(degree, 2, terms - linear)))


class AccuracySearch:
    """A climb along the ladders above, within a budget of arithmetic."""

    def __init__(self, validation: Validation, budget: float) -> None:
        self.validation, self.settings, self.template = (
            validation,
            validation.job.settings,
            validation.template,
        )
        self.budget, self.spent, self.refusal = budget, 0.0, ""
        self.scores: dict[Hyperparameters, ValidationScore] = {}
        self.points: dict[Hyperparameters, Rungs] = {}
        self.textbook = self.settings.preset.textbook
        self.shaping = self.settings.orders == "auto"
        wants_links = self.settings.links or (
            self.settings.links is None and self.shaping and not self.textbook
        )
        self.links_found = (
            validation.find_links() if wants_links and validation.splits else self.settings.links or 0
        )

    def best_recipe(self) -> Hyperparameters:
        starts = self._recipes(self._starts())
        if not starts:
            raise InputError(self._nothing_fits())
        if not self.validation.splits:
            # Nothing can be held out, as with one row of each class. A plain, smooth network is the safe one.
            return self._recipe(Rungs(1, 1, 0, 1, 0.22, 0.4)) or starts[0]
        if len(starts) == 1 and (self.textbook or self.settings.decay is not None):
            return starts[0]
        self._try(starts)
        if self.settings.orders == "ridge":
            self._grow_ridge()
        if self.shaping:
            self._try_lone_high_orders()
        expanded: set[Hyperparameters] = set()
        idle = 0
        while self.scores and idle < _PATIENCE and self._best_risk() > 2 * self._tolerance():
            bar = self._best_risk() - self._tolerance()
            leaders = [recipe for recipe in sorted(self.scores, key=self._merit) if recipe not in expanded][
                :2
            ]
            expanded.update(leaders)
            self._try(self._recipes(point for recipe in leaders for point in self._around(recipe)))
            idle = 0 if self._best_risk() < bar else idle + 1
        self.budget *= 1.15
        while self.scores and (choice := self._smallest_good()) not in expanded:
            expanded.add(choice)
            around = self._recipes(self._around(choice))
            self._try([recipe for recipe in around if self._size(recipe) <= self._size(choice)])
        return self._smallest_good() if self.scores else starts[0]

    def _starts(self) -> Iterator[Rungs]:
        examples = self.validation.examples
        decay, jitter = (2.0, 0.1) if examples.task.classifies else (0.08, 0.0)
        if self.textbook:
            yield from (Rungs(1, degree, 0, 1, decay, jitter) for degree in DEGREES)
            return
        for (terms, degree), links in itertools.product([(1, 1), (1, 2), (3, 2)], [0, 16]):
            yield Rungs(terms, degree, links, 1, decay, jitter)
        yield Rungs(1, 2, 0, 1, round(decay / 9, 2), 0.0)
        if len(examples) < 20 * self.template.inputs:
            # With few rows for each input, either most inputs are noise or strong smoothing is needed.
            share = min(SHARES, key=lambda share: abs(np.log(share * self.template.inputs / 12)))
            for (terms, degree), links in itertools.product([(1, 1), (2, 2)], [0, 8]):
                yield Rungs(terms, degree, links, share, decay, jitter)
            yield from (Rungs(terms, terms, 0, 1, decay, 0.4) for terms in (1, 2))
        yield Rungs(2, 2, 0, 1, decay, jitter, linear=False)
        yield Rungs(4, 3, 0, 1, decay, jitter)
        yield Rungs(4, 3, 16, 1, decay, jitter)
        yield Rungs(8, 2, 0, 1, round(decay * 3, 2), jitter)
        yield Rungs(8, 4, 32, 1, decay, jitter and 0.04)
        if len(examples) > 200 * self.template.inputs:
            yield Rungs(16, 4, 0, 1, decay, jitter and 0.04)

    def _around(self, recipe: Hyperparameters) -> Iterator[Rungs]:
        point = self.points[recipe]
        for axis, ladder in enumerate(_LADDERS):
            place = int(np.abs(np.subtract(ladder, point[axis])).argmin())
            for rung in (place + 1, place - 1):
                if 0 <= rung < len(ladder):
                    yield point._replace(**{Rungs._fields[axis]: ladder[rung]})
        # One more term often pays too little to see, so also stride.
        stride = min(TERMS, key=lambda terms: abs(terms - 2 * point.terms))
        yield point._replace(terms=stride, degree=max(point.degree, 2))

    def _recipes(self, points: Iterable[Rungs]) -> list[Hyperparameters]:
        """The distinct, untried recipes at these points, after what the settings fix."""
        found = {}
        for point in points:
            if (recipe := self._recipe(point)) and recipe not in self.scores:
                found[recipe] = self.points.setdefault(recipe, point)
        return list(found)

    def _recipe(self, point: Rungs) -> Hyperparameters | None:
        settings, template = self.settings, self.template
        orders = settings.orders
        if orders == "ridge":
            orders = tuple(range(1, point.degree + 1))
        elif not isinstance(orders, tuple):
            orders = _orders(1 if self.textbook else point.terms, point.degree, point.linear)
        links = min(point.links if settings.links is None else settings.links, self.links_found)
        if (room := self.validation.job.room) and (room.keeps_inputs or not self.shaping):
            links = max(min(links, room.operands - 1 - template.inputs), 0)
        offered = template.inputs + links
        units = template.outputs * sum(orders)
        selecting = self.shaping and not self.textbook and settings.links is None
        features = max(round(offered * point.share), min(offered, 2)) if selecting else offered
        if settings.max_weights:
            features = min(features, settings.max_weights // units - 1)
        if room and self.shaping:
            dense = room.steps * (1 if self.textbook else _PRUNED_FROM)
            features = min(features, dense // units - 1, room.operands - 1)
        if features < 1 or not self._fits(orders, links, features):
            return None
        decay = (2.0 if self.textbook else point.decay) if settings.decay is None else settings.decay
        jitter = (0.0 if self.textbook else point.jitter) if settings.jitter is None else settings.jitter
        return Hyperparameters(orders, links, features, decay, jitter, settings.orders == "ridge")

    def _fits(self, orders: tuple[int, ...], links: int, features: int) -> bool:
        """Whether it is within the limits, and whether pruning can make it fit the core."""
        try:
            whole = replace(self.template, orders=orders, links=(Link(0, 0),) * links, flags=())
            if room := self.validation.job.room:
                room.check(replace(whole, inputs=min(features, whole.inputs), links=()))
        except InputError as refusal:
            self.refusal = self.refusal or str(refusal)
            return False
        return True

    def _nothing_fits(self) -> str:
        orders = self.settings.orders
        units = self.template.outputs * (sum(orders) if isinstance(orders, tuple) else 1)
        return (
            self.refusal
            or f"the network needs at least {2 * units} weights: a bias and one more for each unit"
        )

    def _try(self, recipes: Sequence[Hyperparameters]) -> None:
        """Score those that the budget allows. The very first is always allowed."""
        affordable: list[Hyperparameters] = []
        for recipe in recipes:
            work = self.validation.work(recipe)
            if not self.spent or self.spent + work * 2 <= self.budget:
                affordable.append(recipe)
                self.spent += work
        job = self.validation.job
        job.progress("Searching for the best shape", int(100 * min(self.spent / self.budget, 1)), 100)
        if not job.cut_short:
            self.scores |= self.validation.scores(affordable)

    def _grow_ridge(self) -> None:
        while self.scores:
            bar = self._best_risk() - self._tolerance()
            highest = max(len(recipe.orders) for recipe in self.scores)
            point = self.points[min(self.scores, key=self._merit)]
            if point.degree < highest or highest >= _MAX_RIDGE_ORDER:
                return
            self._try(self._recipes([point._replace(degree=highest + 1)]))
            if self._best_risk() >= bar:
                return

    def _try_lone_high_orders(self) -> None:
        """Parity and its kin give no slope at all below their own order, so climbing cannot find them."""
        examples, inputs = self.validation.examples, self.template.inputs
        if self.scores and examples.task.classifies and inputs <= 2 * limits.MAX_ORDER:
            shares = np.bincount(examples.labels, examples.weights) / examples.weights.sum()
            if (
                min(score.error for score in self.scores.values()) > 0.6 * (1 - shares.max())
                or self.validation.exact
            ):
                degrees = range(3, min(inputs, limits.MAX_ORDER) + 1)
                self._try(self._recipes(Rungs(1, degree, 0, 1, 0.22, 0.0) for degree in degrees))

    def _size(self, recipe: Hyperparameters) -> int:
        return recipe.weights(self.template.outputs) + 2 * recipe.links

    def _best_risk(self) -> float:
        return min(score.risk for score in self.scores.values())

    def _tolerance(self) -> float:
        """The difference in risk that is too small to care about, or to tell from chance."""
        risk = self._best_risk()
        if not self.template.task.classifies:
            return 0.03 * risk + 2e-5
        return 0.15 * np.sqrt(risk / self.validation.held_out) + 1e-4

    def _merit(self, recipe: Hyperparameters) -> float:
        return self.scores[recipe].risk + self._tolerance() / 3 * np.log2(self._size(recipe))

    def _smallest_good(self) -> Hyperparameters:
        """A network under a quarter of the best one's size may trail it by more, the smaller it is."""
        best, tolerance = min(self.scores, key=lambda recipe: self.scores[recipe].risk), self._tolerance()

        def good(recipe: Hyperparameters) -> bool:
            allowed = tolerance * max(np.log2(self._size(best) / self._size(recipe)) / 2, 1)
            return self.scores[recipe].risk <= self.scores[best].risk + allowed

        return min(
            filter(good, self.scores), key=lambda recipe: (self._size(recipe), self.scores[recipe].risk)
        )
