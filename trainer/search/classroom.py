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
from ..fit.candidate import Candidate, steps_for
from ..job import Job
from ..settings import Settings
from ..wiring.pool import Teacher
from ..wiring.source import Source
from .rows import SearchRows
from .space import centre_of, paid_for

_MOST_ROWS = 200_000
# A teacher has this many weights for each root of the rows times the scores.
_TEACHER_SIZE = 4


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
        self.source = self._searched = Source.of(encoder, columns, known.searched)

        def larger() -> Source:
            assert table is not None
            assert examples is not None
            sample, numbers = examples.sample(_MOST_ROWS)
            return Source.of(encoder, table.take(numbers).named(encoder.names), sample)

        if len(known.searched) < known.rows:
            [self.source] = job.workers.share([job.workers.on_root(larger)])
        self.is_the_whole_truth = rows.are_the_whole_truth
        self.margin = 0 if self.is_the_whole_truth else self._searched.margin()
        self.hardest_class = int(np.bincount(self.source.labels, self.source.weights).argmax())
        self.training, self.held = functools.cache(self._training), functools.cache(self._held)
        self._teachers: dict[int | None, Network] = {}

    def train_teachers(self, folds: Iterable[int]) -> None:
        """Every rank calls this. It fits one for each of these folds, and one for all the rows."""
        tasks = {f"teacher of fold {fold}": fold for fold in (None, *folds) if fold not in self._teachers}
        found = self.job.remembered(self._fitted_teacher, tasks)
        self._teachers |= {tasks[name]: msgpack.decode(own, type=Network) for name, own in found.items()}

    def teacher(self, fold: int | None) -> Teacher | None:
        """None if a stop came first."""
        network = self._teachers.get(fold)
        return network and Teacher(self.rows.training_set.encoder, network)

    def _training(self, fold: int | None) -> Source:
        if fold is None or self.folds[fold].all():
            return self.source
        return self._searched.take(~self.folds[fold])

    def _held(self, fold: int) -> Source:
        return self._searched.take(self.folds[fold])

    def _fitted_teacher(self, fold: int | None) -> bytes:
        known = self.rows.training_set
        budget = Budget(template=known.template, rows=known.rows)
        size = min(_TEACHER_SIZE * math.sqrt(len(known.searched) * known.template.outputs), paid_for(budget))
        recipe = replace(centre_of(Settings().checked(), budget), size=round(size))
        rows, rng = self.rows.training(recipe, fold), self.job.stream("teacher", fold is None, fold or 0)
        found = Candidate(recipe, budget, known.encoder, rows, steps_for(len(rows), size), rng).rounded()
        return msgpack.encode(found.network(known.encoder, known.template.task))
