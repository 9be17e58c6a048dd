"""`pisigma learn` loses no class and clips no label, whatever rows it is given."""

import re

import numpy as np
import pytest
from running import pisigma, pisigma_json, plain_model, random_network, write_table

from pisigma.model import Shape

QUICK = "--orders", 1, "--decay", 1, "--jitter", 0, "--generations", 0, "--islands", 1
STATES = np.array(["ok", "bearing", "imbalance", "loose"])


@pytest.fixture(scope="module")
def machine(tmp_path_factory):
    """A folder with a model of four machine states, and rows that it was not trained on."""
    folder, rng = tmp_path_factory.mktemp("machine"), np.random.default_rng(0)
    centres, labels = rng.normal(0, 1.3, (4, 8)), rng.integers(4, size=5500)
    values = (centres[labels] + rng.normal(size=(5500, 8))).round(3)
    write_table(folder / "train.csv", values[:1500], STATES[labels[:1500]])
    write_table(folder / "test.csv", values[1500:3500], STATES[labels[1500:3500]])
    pisigma("train", "train.csv", *QUICK, "-o", "model.json", cwd=folder)
    return folder, values[3500:], labels[3500:]


def learn(machine, folder, counts, *options, status=0):
    trained, values, labels = machine
    rows = np.concatenate([np.flatnonzero(labels == state)[:count] for state, count in enumerate(counts)])
    write_table(folder / "log.csv", values[rows], STATES[labels[rows]])
    arguments = trained / "model.json", "log.csv", "-o", "new.json", *options
    return pisigma("learn", *arguments, cwd=folder, status=status)


@pytest.mark.parametrize(
    ("counts", "options", "lost"),
    [
        ([450, 0, 0, 0], [], ["bearing", "imbalance", "loose"]),
        ([100, 100, 0, 100], ["--from-scratch"], ["imbalance"]),
        ([170, 170, 170, 1], [], ["loose"]),
        ([450, 15, 400, 5], [], ["bearing", "loose"]),
        ([100, 100, 100, 100], ["--rows", 3], ["ok"]),
    ],
)
def test_learn_refuses_rows_that_would_cost_a_class(machine, tmp_path, counts, options, lost):
    message = learn(machine, tmp_path, counts, *options, status=2).stderr.splitlines()[-1]
    assert re.findall(r"'(\w+)'", message) == lost and not (tmp_path / "new.json").exists()


@pytest.mark.parametrize(
    ("counts", "options"),
    [([450, 20, 20, 20], []), ([450, 400, 400, 25], []), ([450, 40, 40, 40], ["--rows", 150])],
)
def test_learn_keeps_a_class_that_is_outnumbered(machine, tmp_path, counts, options):
    learn(machine, tmp_path, counts, *options)
    before, after = (
        pisigma_json("evaluate", model, "test.csv", cwd=machine[0])["recall"]
        for model in ("model.json", tmp_path / "new.json")
    )
    assert max(before[state] - after[state] for state in STATES) < 0.07


@pytest.mark.parametrize(
    ("label", "options"), [(40_000, []), (-1e9, ["--from-scratch"]), (32_768, ["--rows", 2])]
)
def test_learn_clips_no_label(tmp_path, label, options):
    plain_model(random_network(Shape.create(1, 0, [1]))).save(tmp_path / "model.json")
    write_table(tmp_path / "log.csv", [[10], [20], [30], [40]], [1.5, 2.5, label, 4.5])
    done = pisigma("learn", "model.json", "log.csv", "-o", "new.json", *options, cwd=tmp_path, status=2)
    assert f"the label {label:.0f} is beyond" in done.stderr.splitlines()[-1]
