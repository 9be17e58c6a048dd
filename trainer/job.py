"""What every stage of one training run shares."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass, field
from typing import Any, TypeVar

import numpy as np

from ..model.program import Capacity, Fill
from ..support.progress import Progress, silent
from ..support.seeds import stream
from .cluster.checkpoint import Checkpoint, SavedRun
from .cluster.stopping import Stop, attempt
from .cluster.workers import Workers
from .data.room import Room
from .settings import Settings

Item = TypeVar("Item")
Kept = TypeVar("Kept", list[float], bytes)


@dataclass(eq=False)
class Job:
    """One training run: its settings, its workers and its checkpoint.

    `capacity` is a board's. `lanes` and `fill` are those of the core that the model is for. `room` is
    all that the model must fit, once the run has begun.
    """

    settings: Settings
    workers: Workers = field(default_factory=Workers)
    stop: Stop = field(default_factory=Stop)
    progress: Progress = silent
    checkpoint: Checkpoint = field(default_factory=lambda: Checkpoint(SavedRun("", {}, 1)))
    capacity: Capacity | None = None
    lanes: int = 1
    fill: Fill = "none"
    room: Room | None = None
    # The studies compare methods, so they give all of them the usual encoding.
    usual_encoding: bool = False
    # Unlike `stop`, this is the same on every rank. Once set, nothing more goes into the checkpoint.
    cut_short: bool = False

    def stream(self, purpose: str, *numbers: int) -> np.random.Generator:
        return stream(self.settings.seed, purpose, *numbers)

    def remembered(
        self,
        function: Callable[[Item], Kept],
        items: dict[str, Item],
        costs: Sequence[float] | None = None,
        essential: bool = False,
        stage: str | None = None,
    ) -> dict[str, Kept]:
        """`function` of the named items, over the workers or from the checkpoint. `stage` names the progress.

        After a stop, results are left out. But if the first is `essential`, it is made in a hurry.
        """
        known: dict[str, Any] = self.checkpoint.saved.results
        found = {name: known[name] for name in items if name in known}
        names, first = [name for name in items if name not in found], next(iter(items), None)
        costs = costs and [cost for name, cost in zip(items, costs, strict=True) if name not in found]

        def work(name: str) -> tuple[Kept | None, bool]:
            return attempt(lambda: function(items[name]), self.stop, essential and name == first)

        def keep(place: int, outcome: tuple[Kept | None, bool]) -> None:
            result, whole = outcome
            if result is not None:
                found[names[place]] = result
            if whole and not self.cut_short:
                known[names[place]] = result

        def arrived(place: int, outcome: tuple[Kept | None, bool]) -> None:
            keep(place, outcome)
            if stage:
                self.progress(stage, len(found), len(items))
            if self.checkpoint.due:
                self.checkpoint.save()

        if stage and names:
            self.progress(stage, len(found), len(items))
        outcomes = self.workers.map(work, names, costs, self.stop, arrived)
        # Only rank 0 has seen them arrive.
        for place, outcome in enumerate(outcomes):
            keep(place, outcome)
        if not (all(whole for _, whole in outcomes) or self.cut_short):
            self.checkpoint.save()
            self.cut_short = True
        return {name: found[name] for name in items if name in found}
