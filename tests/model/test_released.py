"""What release 76bb6cc stored still opens, whole."""

import json
import shutil
from collections import Counter

import msgspec
import numpy as np
import pytest
from running import DATA, pisigma_json

from pisigma.model import Model

RELEASED = DATA / "released"
RUNS = json.loads((RELEASED / "runs.json").read_text())
SCORES = json.loads((RELEASED / "scores.json").read_text())
CHECKPOINTS = sorted(path.stem for path in RELEASED.glob("*.ckpt"))


def run_of(name):
    return name.partition("-cut-in-")[0]


@pytest.mark.parametrize("name", SCORES)
def test_a_stored_model_gives_its_recorded_scores(name, tmp_path):
    Model.load(RELEASED / f"{name}.json").save(tmp_path / "again.json")
    table = RELEASED / RUNS[run_of(name)]["table"]
    for path in RELEASED / f"{name}.json", tmp_path / "again.json":
        assert pisigma_json("predict", path, table, "--scores")["scores"][:60] == SCORES[name]


def contents(checkpoint):
    return msgspec.msgpack.decode(checkpoint.read_bytes()[len(b"pisigma-checkpoint 1\n") + 32 :])


def resumed(name, folder, *more):
    """What `train` prints, and the model and the checkpoint that it leaves."""
    run, checkpoint = RUNS[run_of(name)], folder / "run.ckpt"
    if not checkpoint.exists():
        shutil.copy(RELEASED / f"{name}.ckpt", checkpoint)
    options = *run["options"].split(), *more, "--checkpoint", checkpoint, "-o", folder / "model.json"
    result = pisigma_json("train", RELEASED / run["table"], *options)
    return result, Model.load(folder / "model.json"), contents(checkpoint)


def assert_as_good(result, name, margin):
    run = RUNS[run_of(name)]
    measure = "accuracy" if "accuracy" in run else "r2"
    assert not result["stopped_early"] and result[measure] > run[measure] - margin


def weights_of(model):
    units = (unit for terms in model.network.outputs for term in terms for unit in term.units)
    return Counter(weight for unit in units for weight in unit.values())


def members(island, count):
    return np.frombuffer(island["genes"], np.int8).reshape(len(island["rates"]), -1)[:, :count]


@pytest.mark.parametrize(
    "name", [name for name in CHECKPOINTS if "-cut-" not in name and name not in ("luts", "front")]
)
def test_a_finished_checkpoint_keeps_every_member_of_its_islands(name, tmp_path):
    result, model, new = resumed(name, tmp_path)
    assert_as_good(result, name, 0.06)
    assert (tmp_path / "run.ckpt").read_bytes().startswith(b"pisigma-checkpoint 2\n")
    old = contents(RELEASED / f"{name}.ckpt")["islands"]
    count = len(old[0]["genes"]) // len(old[0]["rates"])
    for before, after in zip(old, new["islands"], strict=True):
        assert np.array_equal(members(before, count), members(after, count))
    # Terms that do nothing are dropped.
    assert any(
        not weights_of(model) - Counter(genes.tolist()) for own in old for genes in members(own, count)
    )


@pytest.mark.parametrize("name", [name for name in CHECKPOINTS if name.endswith("-in-evolution")])
def test_a_stopped_checkpoints_islands_evolve_on(name, tmp_path):
    result, model, new = resumed(name, tmp_path)
    assert_as_good(result, name, 0.06)
    old = contents(RELEASED / f"{name}.ckpt")["islands"]
    for before, after in zip(old, new["islands"], strict=True):
        assert before["generation"] < after["generation"] and before["evaluations"] < after["evaluations"]
    if run_of(name) == "thesis":
        assert model.network == Model.load(RELEASED / "thesis.json").network
    else:
        assert model.history.generations[0] == old[0]["generation"] > 0


def test_a_migrated_checkpoint_resumes_again_with_the_interval_that_was_usual(tmp_path):
    name, interval = "links-cut-in-evolution", "--interval=20"
    assert resumed(name, tmp_path, interval, "--time-limit=0")[0]["stopped_early"]
    assert_as_good(resumed(name, tmp_path, interval)[0], name, 0.06)


def test_a_finished_front_keeps_its_points_and_their_validation(tmp_path):
    front = resumed("front", tmp_path, "--pareto", tmp_path / "front")[0]["front"]
    assert [point["validation"] for point in front] == pytest.approx(RUNS["front"]["validation"])


def test_a_finished_search_within_luts_goes_on_from_its_best_network(tmp_path):
    results = contents(RELEASED / "luts.ckpt")["results"]
    fits = [msgspec.msgpack.decode(fit) for name, fit in results.items() if " island " in name]
    best = np.array(min(fits, key=lambda fit: fit[-1][1])[2])
    assert weights_of(resumed("luts", tmp_path, "--time-limit=0")[1]) == Counter(best[best != 0].tolist())
    result = resumed("luts", tmp_path)[0]
    assert_as_good(result, "luts", 0.06)
    assert result["luts"] <= 120


@pytest.mark.parametrize("name", [name for name in CHECKPOINTS if name.endswith("-in-search")])
def test_a_checkpoint_from_the_middle_of_a_search_opens(name, tmp_path):
    result, model, new = resumed(name, tmp_path, "--time-limit=0")
    assert result["stopped_early"] and model.network.nonzero_weights and not new["is_of_first_release"]


@pytest.mark.thorough
@pytest.mark.parametrize("name", [name for name in CHECKPOINTS if name.endswith("-in-search")])
def test_a_checkpoint_from_the_middle_of_a_search_finishes(name, tmp_path):
    assert_as_good(resumed(name, tmp_path)[0], name, 0.1)
