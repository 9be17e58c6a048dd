"""The one search: choose a size, evolve recipes, and fit the leaders with no rows held out."""

from msgspec import Struct, msgpack
from msgspec.structs import replace

from ...model import Encoder
from ..fit.budget import Budget
from ..fit.recipe import Recipe
from ..job import Job
from .leaders import Finalist, best_finalist
from .recipes import Choice, chosen_recipe
from .rows import SearchRows
from .validation import Validation


class Leader(Struct, frozen=True):
    """The best fit to all the rows, with the encoder whose inputs it reads."""

    choice: Choice
    encoder: Encoder
    fit: Finalist


class Search:
    """The search within one budget. `name` sets its work apart in a checkpoint."""

    def __init__(
        self, job: Job, rows: SearchRows, budget: Budget, name: str = "search", share: float = 1
    ) -> None:
        self.job, self.rows, self.budget, self.name, self.settings = job, rows, budget, name, job.settings
        self.validation, self.depth = Validation(job, rows, budget), job.settings.depth * share

    @property
    def is_settled(self) -> bool:
        """Whether a checkpoint holds its leader and nothing else of this budget, as one of version 1 does."""
        stored = [name for name in self.job.checkpoint.saved.results if name.startswith(f"{self.name} ")]
        return stored == [f"{self.name} leader"]

    def leader(self, hint: Recipe | None = None) -> Leader:
        """`hint` is a recipe that did well within a like budget."""
        saved, name = self.job.checkpoint.saved, f"{self.name} leader"
        if isinstance(stored := saved.results.get(name), bytes):
            return msgpack.decode(stored, type=Leader)
        self.budget.check(self.settings.orders if isinstance(self.settings.orders, tuple) else (1,))
        choice = chosen_recipe(self.validation, self.name, self.depth, hint)
        fit, candidates = best_finalist(self.validation, self.name, self.depth, choice)
        score = choice.score and replace(choice.score, networks=[])
        choice = replace(choice, score=score, candidates=choice.candidates + candidates)
        packed = msgpack.encode(Leader(choice, self.rows.encoder_for(choice.recipe), fit))
        if not self.job.cut_short:
            saved.results[name], saved.stages = packed, {}
        # Decoding turns a 0 into 0.0, so a whole run must take the way of a resumed one.
        return msgpack.decode(packed, type=Leader)
