"""The check of an emitted learner against its twin, for `sim` and `run`."""

from pathlib import Path
from typing import TYPE_CHECKING

from ..support.progress import Progress

if TYPE_CHECKING:
    from ..hdl.assembly import Assembly
    from ..sim.verify import Verdict
    from ..trainer.data.dataset import Dataset

# A generation costs about a hundred cycles for each step on this many rows.
_ROWS, _MOST_GENERATIONS, _STEP_GENERATIONS = 6, 6, 1000


def check_learner(
    assembly: "Assembly", data: "Dataset", verilog: Path | None, verdict: "Verdict", report: Progress
) -> int:
    """The generations checked: none if the core has no learner, or already answers wrongly."""
    if not assembly.learner or verdict.mismatches:
        return 0
    import msgspec
    import numpy as np

    from ..model import decide
    from ..model.learning import LABEL_BITS, learning_program
    from ..sim.learning import verify_learning
    from ..trainer.learning.defaults import default_controls
    from ..trainer.learning.twin import Twin

    model = assembly.model
    rows = data.take(np.linspace(0, len(data) - 1, _ROWS).round().astype(int))
    inputs = model.encoder.encode(rows.named(model.encoder.names))
    scores, task = model.network.scores(inputs), model.task
    # Labels that the model gets wrong leave it something to learn.
    reach = 2 ** (LABEL_BITS - 1) - 1
    labels = (
        (decide(scores) + 1) % task.classes if task.classifies else (100 - scores[:, 0]).clip(-reach, reach)
    )
    samples = np.column_stack([labels, inputs]).astype(np.int16)
    controls = default_controls(model, samples)
    shift = max(controls.shift, int(np.ptp(scores, axis=1).max() + np.abs(scores).max()).bit_length() - 7)
    controls = msgspec.structs.replace(controls, toll=0, shift=min(shift, 15))
    steps = learning_program(model.network).steps
    generations = min(max(_STEP_GENERATIONS // steps, 1), _MOST_GENERATIONS)
    report("Simulating the learner", 0, None)
    added = [samples] + [samples[:0]] * generations
    verify_learning(assembly, Twin(model.network), controls, added, verilog, verdict.simulator)
    return generations
