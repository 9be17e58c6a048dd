"""What gate networks learn from, whatever their budget: the rows of each fold, and a teacher for them."""

import functools
import math
from collections.abc import Iterable

import numpy as np
from msgspec import msgpack
from msgspec.structs import replace

from ...model import Network
from ..data.dataset import Dataset
from ..data.examples import Examples
from ..data.windows import spanning
from ..fit.budget import Budget
from ..fit.recipe import Recipe
from ..job import Job
from ..settings import Settings
from ..wiring.pool import Teacher
from ..wiring.source import Source
from .opening import opening
from .rows import SearchRows
from .space import centre_of, paid_for
from .validation import Validation

_MOST_ROWS = 200_000
# A teacher has this many weights for each root of the rows times the scores.
_TEACHER_SIZE = 8
_SEATS = 3


class Classroom:
    """The rows as gate networks read them. Only rank 0 has the `table` and all of its `examples`.

    A fold is a place in `folds`, or None for all the rows.
    """

    def __init__(self, job: Job, rows: SearchRows, table: Dataset | None, examples: Examples | None) -> None:
        self.job, self.rows, self.folds = job, rows, rows.folds
        known, settings = rows.training_set, job.settings
        assert rows.table is not None
        columns = rows.table.named(known.encoder.names)
        encoder = spanning(known.encoder, columns, settings.input_bits, settings.raw_inputs)
        self._searched = Source.of(encoder, columns, known.searched)

        def larger() -> Source:
            assert table is not None
            assert examples is not None
            sample, numbers = examples.sample(_MOST_ROWS)
            return Source.of(encoder, table.take(numbers).named(encoder.names), sample)

        is_sampled = len(known.searched) < known.rows
        [more] = job.workers.share([job.workers.on_root(larger)]) if is_sampled else [None]
        self.source = more or self._searched
        self.is_the_whole_truth = rows.are_the_whole_truth
        self.margin = 0 if self.is_the_whole_truth else self._searched.margin()
        self.commonest_class = int(np.bincount(self.source.labels, self.source.weights).argmax())
        self.training, self.held = functools.cache(self._training), functools.cache(self._held)
        self._teachers: dict[tuple[int | None, int], Network] = {}

    def train_teachers(self, folds: Iterable[int | None]) -> None:
        """Every rank calls this. It fits a network for each of these folds, or for None a committee."""
        seats = [(fold, seat) for fold in folds for seat in range(_SEATS if fold is None else 1)]
        tasks = {f"teacher {seat} of fold {fold}": (fold, seat) for fold, seat in seats}
        teaching = self._teaching
        found = self.job.remembered(lambda task: self._fitted_teacher(*teaching, *task), tasks)
        self._teachers |= {tasks[name]: msgpack.decode(own, type=Network) for name, own in found.items()}

    def teacher(self, fold: int | None) -> Teacher | None:
        """None if a stop came first."""
        networks = [network for (own, _), network in self._teachers.items() if own == fold]
        return Teacher(self.rows.training_set.encoder, networks) if networks else None

    def _training(self, fold: int | None) -> Source:
        if fold is None or self.folds[fold].all():
            return self.source
        return self._searched.take(~self.folds[fold])

    def _held(self, fold: int) -> Source:
        return self._searched.take(self.folds[fold])

    @functools.cached_property
    def _teaching(self) -> tuple[Validation, Recipe]:
        """A teacher has no budget to keep, and its form is that of the search's opening."""
        known = self.rows.training_set
        validation = Validation(
            self.job, self.rows, budget := Budget(template=known.template, rows=known.rows)
        )
        size = min(_TEACHER_SIZE * math.sqrt(len(known.searched) * known.template.outputs), paid_for(budget))
        centre = replace(centre_of(Settings().checked(), budget), size=round(size))
        return validation, opening(validation, centre, size / 16, size)

    def _fitted_teacher(self, validation: Validation, recipe: Recipe, fold: int | None, seat: int) -> bytes:
        known, rng = self.rows.training_set, self.job.stream("teacher", fold or 0, seat)
        found = validation.candidate(recipe, fold, rng, None).rounded()
        return msgpack.encode(found.network(known.encoder, known.template.task))
