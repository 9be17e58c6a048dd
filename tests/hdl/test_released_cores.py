"""Every model that the release stored gives its recorded scores in C and in both cores."""

import json

import numpy as np
import pytest
from c_support import c_answers
from running import DATA, pisigma_json

from pisigma.hdl.options import CoreOptions
from pisigma.model import Model
from pisigma.sim.verify import verify
from pisigma.trainer.tables import ReadOptions, read_for

RELEASED = DATA / "released"
RUNS = json.loads((RELEASED / "runs.json").read_text())
SCORES = json.loads((RELEASED / "scores.json").read_text())
FLASHABLE = CoreOptions(), CoreOptions(dsp=False), CoreOptions(lanes=3)


def stored(name, rows):
    """The model, and the first rows of its table."""
    model, table = Model.load(RELEASED / f"{name}.json"), RUNS[name.partition("-cut-in-")[0]]["table"]
    columns = read_for(model, str(RELEASED / table), ReadOptions(), labelled=False).data.named(
        model.encoder.names
    )
    return model, [column[:rows] for column in columns]


@pytest.mark.parametrize("name", SCORES)
def test_c_gives_the_recorded_scores(name, tmp_path):
    _, scores, _ = c_answers(tmp_path, *stored(name, 60))
    assert scores.tolist() == SCORES[name]


@pytest.mark.parametrize("frozen", [False, True], ids=["flashable", "frozen"])
@pytest.mark.parametrize("name", SCORES)
def test_a_core_gives_the_recorded_scores(name, frozen):
    model, columns = stored(name, 12)
    # The simulation is checked against these scores.
    assert np.array_equal(model.network.scores(model.encoder.encode(columns)), SCORES[name][:12])
    options = CoreOptions(frozen=True) if frozen else FLASHABLE[list(SCORES).index(name) % len(FLASHABLE)]
    verdict = verify(model, columns, options, seconds=1, simulator="icarus")
    assert (verdict.rows, verdict.mismatches) == (12, 0)


@pytest.mark.parametrize("options", [[], ["--frozen"]])
def test_sim_takes_a_stored_model_as_it_is(options):
    result = pisigma_json("sim", RELEASED / "unnamed.json", RELEASED / "unnamed.csv", *options)
    assert (result["rows"], result["mismatches"]) == (60, 0)
