"""Table in, model out. The command line and the estimators both come here."""

import functools
import logging
from dataclasses import replace

import msgspec
import numpy as np

from ..model import Encoder, InputError, Model, file
from ..model.area import frozen_estimate
from ..model.core_size import CoreSize
from ..model.history import History, Setting
from ..model.program import Program
from ..support import limits
from .data.dataset import Dataset
from .data.prediction import compiled
from .data.room import Room
from .data.splits import Split
from .evolution.archipelago import Outcome
from .evolution.refinement import refine
from .fit.budget import AreaBudget, Budget
from .fit.lowering import Rounded
from .fit.recipe import Recipe
from .job import Job
from .search.classroom import Classroom
from .search.contest import gates_compete, sums_win
from .search.driver import Search
from .search.encoding import best_encoding, finished
from .search.first_checkpoint import migrate
from .search.front import FRONT_SHARE, FrontPoint, best_of, budgets_up_to, has_levelled_off
from .search.gate_networks import GateScore, GateSearch
from .search.recipes import Choice
from .search.rows import SearchRows
from .search.space import centre_of, usual_jitter
from .search.textbook import Textbook
from .setup import begin, given_settings

_MAX_CURVES, _MAX_CURVE_POINTS = 16, 40
_SPARE_CYCLES, _SPARE_SHARE = 4, 0.1


def train(data: Dataset | None, job: Job, split: Split | None = None) -> Model:
    """Every rank calls this and gets the model. Only rank 0 needs `data`, and any `split` chosen for it."""
    size = job.settings.max_area
    if not size:
        job.settings.refuse_core_options()
    training = _Training(data, job, split, counts_area=bool(size))
    if not size:
        return training.finished(
            training.by_textbook() if job.settings.preset.textbook else training.searched()
        )
    model = training.within_area(training.possible([size])[0])[0].model
    if model.network.read_features in ([], [0]) and not job.cut_short:
        budget = training.area_budget(size)
        other = ", or --no-scores" * (budget.scores and model.task.classifies)
        logging.getLogger("pisigma").warning(
            f"Within {size:,} {budget.unit} the best model gives a constant answer. Try a larger "
            f"--{budget.option.replace('_', '-')}{other}."
        )
    return model


def pareto_front(data: Dataset | None, job: Job, split: Split | None = None) -> list[FrontPoint]:
    """Frozen cores' models from the smallest to the largest, each better in validation than all before it."""
    job.settings.refuse_ignored(area=True)
    training, points, recipe = _Training(data, job, split, counts_area=True), [], None
    ladder = budgets_up_to(job.settings.max_area, training.training_set.template.outputs)
    for size in training.possible(ladder):
        point, recipe = training.within_area(size, FRONT_SHARE, recipe)
        points.append(point)
        if job.cut_short or has_levelled_off(points):
            break
    return best_of(points, bool(job.settings.max_cells))


class _Training:
    """One run, from the encoded rows to its models."""

    def __init__(self, data: Dataset | None, job: Job, split: Split | None, counts_area: bool) -> None:
        self.data, self.job, self.settings = data, job, job.settings
        known, self.examples, self.notes = best_encoding(
            job, data, *begin(data, job, split), only_flags=counts_area
        )
        self.training_set, old = known, known.like
        step = old and old.target.scale / known.target.scale
        self.budget = Budget(
            template=known.template,
            rows=known.rows,
            max_weights=self.settings.max_weights,
            room=job.room,
            step=step,
        )
        jitter = usual_jitter(self.budget) if self.settings.jitter is None else self.settings.jitter
        self.rows = SearchRows(job, known, data if counts_area else None, jitter)
        migrate(job, self.rows)

    def searched(self) -> Model:
        return self._refined(Search(self.job, self.rows, self.budget), None)[0]

    def area_budget(self, size: int) -> AreaBudget:
        settings = self.settings
        return AreaBudget(
            **vars(self.budget),
            size=size,
            counts_cells=bool(settings.max_cells),
            raw_inputs=settings.raw_inputs,
            scores=not settings.no_scores,
            stages=settings.stages,
        )

    def possible(self, sizes: list[int]) -> list[int]:
        """Those of these rising budgets that hold a core at all."""
        budget = self.area_budget(sizes[-1])
        if budget.size < (fewest := budget.fewest(self.training_set.encoder)):
            raise InputError(f"{budget.option} must be at least {fewest}: the streams' handshake needs that")
        return [size for size in sizes if size >= fewest]

    def within_area(
        self, size: int, share: float = 1, hint: Recipe | None = None
    ) -> tuple[FrontPoint, Recipe]:
        budget, saved = self.area_budget(size), self.job.checkpoint.saved
        name = f"{size} {budget.unit}"
        if isinstance(stored := saved.results.get(name), bytes):
            text, choice = msgspec.msgpack.decode(stored, type=tuple[bytes, Choice])
            model = file.loads(text, Model)
        else:
            model, choice = self._frozen(budget, name, share, hint)
            settings = model.history.settings | {budget.option: size}
            history = msgspec.structs.replace(
                model.history, settings=settings, chosen={}, encoding=self.notes
            )
            model = replace(model, network=model.network.without_idle_parts(), history=history)
            # A core with raw inputs needs one raw column, even if nothing reads it.
            raw = list(port.columns) if (port := budget.form(model.encoder).raw) else []
            model = model.without_unread_columns(raw[: set(raw).isdisjoint(model.network.read_inputs)])
            if not self.job.cut_short:
                # The next budget needs the islands' place.
                saved.results[name] = msgspec.msgpack.encode((model.to_json().encode(), choice))
                saved.islands, saved.stages = [], {}
                self.job.checkpoint.save()
        score = (
            choice.attempts[-1].score if choice.attempts else 1 - choice.score.error if choice.score else 0
        )
        estimate = frozen_estimate(model.network, budget.form(model.encoder))
        return FrontPoint(model, estimate.luts, estimate.cells or 0, score), choice.recipe

    def _frozen(
        self, budget: AreaBudget, name: str, share: float, hint: Recipe | None
    ) -> tuple[Model, Choice]:
        """The better of a gate network and one of sums and products."""
        sums = Search(self.job, self.rows, budget, name, share)
        if sums.is_settled or not (self.rows.folds and gates_compete(self.settings, budget)):
            return self._refined(sums, hint)
        gates = GateSearch(self.job, self._classroom, budget, name, share)
        verdicts = gates.verdicts()
        if verdicts and sums_win(sums, verdicts[-1], hint):
            return self._refined(sums, hint)
        model = self._wired(gates, verdicts)
        return model, Choice(hint or centre_of(self.settings, budget), attempts=list(model.history.attempts))

    @functools.cached_property
    def _classroom(self) -> Classroom:
        return Classroom(self.job, self.rows, self.data, self.examples)

    def _wired(self, search: GateSearch, verdicts: list[GateScore]) -> Model:
        known, chosen = self.training_set, verdicts[-1] if verdicts else None
        found = search.annealed(chosen and chosen.recipe)
        target = msgspec.structs.replace(known.target, scale=found.nats * (chosen.sharpness if chosen else 1))
        choice = Choice(Recipe(size=0), attempts=[verdict.attempt for verdict in verdicts])
        history = self._history(choice, found.curves, len(verdicts) + sum(map(len, found.curves)))
        return Model(self._classroom.source.encoder, found.network, target, history)

    def by_textbook(self) -> Model:
        textbook = Textbook(self.job, self.rows, self.budget, self.examples)
        plan = textbook.plan()
        choice = Choice(Recipe(size=plan.shape.weights, orders=plan.shape.orders), attempts=plan.attempts)
        return self._model(self.training_set.encoder, choice, *textbook.evolve(plan))

    def finished(self, model: Model) -> Model:
        """With the precision that whole inputs and weights lack, and without what does nothing."""
        job, known = self.job, self.training_set
        model = self._compacted(finished(job, self.budget, self.data, known, model, self.notes))
        if (old := known.like) and job.room:
            own = Room(tuple(core for core in job.room.cores if core.capacity.inputs))
            # The fewest steps of any number of lanes, or the core of more lanes would grow with each retrain.
            capacity = CoreSize(own.steps, own.operands, own.gates)
            return replace(
                model, target=model.target if model.task.classifies else old.target, capacity=capacity
            )
        return model

    def _refined(self, search: Search, hint: Recipe | None) -> tuple[Model, Choice]:
        leader = search.leader(hint)
        recipe, start = leader.choice.recipe, leader.fit.rounded
        # On noisy rows, DE would spread a sharp rule's thresholds into a ramp.
        is_sharp = len(start.integers.gates) and not search.budget.is_coarse
        noise = msgspec.structs.replace(recipe, jitter=0) if is_sharp else recipe
        rows, copies = self.rows.noisy(noise, leader.encoder)
        found = refine(self.job, start, recipe, search.budget, leader.encoder, rows, copies)
        return self._model(leader.encoder, leader.choice, *found), leader.choice

    def _model(self, encoder: Encoder, choice: Choice, found: Rounded, outcome: Outcome, nat: float) -> Model:
        known = self.training_set
        network, scale = found.network(encoder, known.target.task), found.scale.step * known.target.scale
        if choice.score:
            scale *= choice.score.sharpness
        elif known.target.task.classifies:
            # With no held-out rows, the training rows must calibrate the logits.
            rows = self.rows.noisy(choice.recipe, encoder)[0]
            own = rows.examples(slice(min(len(rows), 4000)))
            wide = own.inputs << encoder.input_bits - network.arithmetic.feature_bits
            factors = 2.0 ** (np.arange(-8, 5) if self.settings.preset.textbook else np.arange(-4, 1))
            scale *= own.sharpness(compiled(network)(wide) * scale, factors)
        target = msgspec.structs.replace(known.target, scale=scale)
        curves = [[(generation, loss / nat) for generation, loss in curve] for curve in outcome.curves]
        return Model(encoder, network, target, self._history(choice, curves, outcome.evaluations))

    def _history(self, choice: Choice, curves: list[list[tuple[int, float]]], evaluations: int) -> History:
        curves, recipe = curves[:_MAX_CURVES], choice.recipe
        length = min(map(len, curves))
        points = np.unique(np.linspace(0, length - 1, _MAX_CURVE_POINTS).astype(int)).tolist()
        shape = choice.attempts[-1] if choice.attempts else None
        orders = shape.orders if shape else recipe.orders
        chosen: dict[str, Setting] = {
            "orders": "ridge" if recipe.ridge else ",".join(map(str, orders)),
            "links": min(shape.links, limits.MAX_LINKS) if shape else self.settings.links or 0,
            "max_weights": max(round(recipe.size), 2 * self.budget.template.outputs * sum(orders)),
        }
        return History(
            settings=given_settings(self.settings),
            chosen=chosen
            | ({} if self.settings.preset.textbook else {"decay": recipe.decay, "jitter": recipe.jitter}),
            rows=self.training_set.rows,
            evaluations=evaluations + choice.candidates,
            generations=tuple(curves[0][point][0] for point in points),
            curves=tuple(tuple(float(f"{curve[point][1]:.4g}") for point in points) for curve in curves),
            attempts=tuple(choice.attempts),
        )

    def _compacted(self, model: Model) -> Model:
        """A shape that was asked for keeps its terms and columns. A searched one loses what does nothing."""
        settings = self.settings
        searched = settings.orders == "auto" and not settings.preset.textbook
        if searched:
            model = replace(model, network=model.network.without_idle_parts())
        if settings.like is not None:
            return model
        compact = model.without_unread_columns()
        # Unread columns that cost few cycles stay, so that a retrain that does read them fits the same core.
        extra = Program(model.network).cycles - (cycles := Program(compact.network).cycles)
        is_cheap = not searched or extra <= max(_SPARE_CYCLES, _SPARE_SHARE * cycles)
        return model if is_cheap and not (settings.max_weights or self.job.capacity) else compact
