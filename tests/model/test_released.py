"""What release 76bb6cc stored still opens, whole."""

import json
import shutil

import pytest
from running import DATA, pisigma_json

from pisigma.model import Model

RELEASED = DATA / "released"
RUNS = json.loads((RELEASED / "runs.json").read_text())
SCORES = json.loads((RELEASED / "scores.json").read_text())


def run_of(name):
    return name.partition("-cut-in-")[0]


@pytest.mark.parametrize("name", SCORES)
def test_a_stored_model_gives_its_recorded_scores(name, tmp_path):
    Model.load(RELEASED / f"{name}.json").save(tmp_path / "again.json")
    table = RELEASED / RUNS[run_of(name)]["table"]
    for path in RELEASED / f"{name}.json", tmp_path / "again.json":
        assert pisigma_json("predict", path, table, "--scores")["scores"][:60] == SCORES[name]


@pytest.mark.parametrize("name", sorted(path.stem for path in RELEASED.glob("*.ckpt")))
def test_a_stored_checkpoint_goes_on_to_its_model(name, tmp_path):
    run, checkpoint = RUNS[run_of(name)], shutil.copy(RELEASED / f"{name}.ckpt", tmp_path)
    options = *run["options"].split(), "--checkpoint", checkpoint, "-o", tmp_path / "model.json"
    result = pisigma_json("train", RELEASED / run["table"], *options)
    stored, resumed = Model.load(RELEASED / f"{run_of(name)}.json"), Model.load(tmp_path / "model.json")
    assert not result["stopped_early"]
    measure = "accuracy" if "accuracy" in run else "r2"
    if "search" in name:
        # The fits that are left are in floats, which another CPU rounds differently.
        assert result[measure] > run[measure] - 0.1
    else:
        assert resumed.history.curves == stored.history.curves
        assert resumed.history.evaluations == stored.history.evaluations
        assert result[measure] == pytest.approx(run[measure], abs=0.06)
