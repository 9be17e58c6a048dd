"""A run may stop at any moment and go on to the same model, and only from its own checkpoint."""

import hashlib
import itertools
import shutil

import msgspec
import numpy as np
import pytest
import stored_checkpoint
from cluster_support import BRIEF, small_rows
from running import pisigma

from pisigma.hdl.options import CoreOptions
from pisigma.model import Coded, InputError, Model
from pisigma.model.area import frozen_estimate
from pisigma.trainer.cluster.stopping import Stop
from pisigma.trainer.cluster.workers import Workers
from pisigma.trainer.data import training_set
from pisigma.trainer.data.dataset import Dataset
from pisigma.trainer.data.prediction import predict
from pisigma.trainer.evolution import runner
from pisigma.trainer.evolution.sparse import SparseEvolution
from pisigma.trainer.job import Job
from pisigma.trainer.search import encoding, leaders, recipes
from pisigma.trainer.search.islands import IslandSchedule
from pisigma.trainer.settings import Settings
from pisigma.trainer.training import pareto_front, train

# From a random start, the integers have much to gain.
FIXED = {"orders": 2, "decay": 2.0, "jitter": 0.0, "islands": 3, "generations": 100, "start": "random"}
HEADER = b"pisigma-checkpoint 2\n"
LADDER, RECIPES, LEADERS, INTEGERS = "Choosing a size", "Searching", "Fitting all the rows", "Evolving"


class StopAfter(Stop):
    """Comes when it has been asked about so many times."""

    def __init__(self, questions):
        super().__init__()
        self.questions, self.asked = questions, 0

    def __bool__(self):
        self.asked += 1
        return self.asked > self.questions or super().__bool__()


class StopIn(Stop):
    """Comes once a stage has reported its progress so many times."""

    def __init__(self, stage, reports):
        super().__init__()
        self.stage, self.left = stage, reports

    def progress(self, stage, done, total):
        self.left -= stage == self.stage
        if self.left <= 0:
            self.request()


def table(count=40):
    x, y = small_rows(count)
    return Dataset(tuple("abcd"), tuple(x.T), "class", Coded(y.astype(np.int32), ("no", "yes")))


def fit(options, stop=None, data=None, jobs=1, trainer=train):
    """What was found, and whether the run was cut short."""
    job = Job(Settings(**options).checked(), Workers(jobs), Stop() if stop is None else stop)
    job.progress = getattr(stop, "progress", job.progress)
    found = trainer(table() if data is None else data, job)
    return found.to_json() if trainer is train else [point.model.to_json() for point in found], job.cut_short


def assert_usable(text, options, folder):
    (folder / "model.json").write_text(text)
    model, data = Model.load(folder / "model.json"), table()
    assert np.mean(predict(model, data) == data.labels.codes) >= 0.7
    assert model.network.nonzero_weights <= options.get("max_weights", np.inf)
    form = (CoreOptions.trained_for(model) or CoreOptions()).form(model)
    estimate = frozen_estimate(model.network, form)
    assert estimate.luts <= options.get("max_luts", np.inf)
    assert estimate.cells <= options.get("max_cells", np.inf)


def read(path):
    return msgspec.msgpack.decode(path.read_bytes()[len(HEADER) + 32 :])


def write(path, saved):
    body = msgspec.msgpack.encode(saved)
    path.write_bytes(HEADER + hashlib.sha256(body).digest() + body)


@pytest.mark.parametrize(
    "options",
    [
        FIXED
        | {
            "generations": 25,
            "migrate": "stagnation",
            "interval": 7,
            "replace": "random",
            "topology": "random",
        },
        {"orders": 2, "method": "thesis", "islands": 3, "population": 6, "generations": 12, "phi": 0.5},
    ],
    ids=["fixed", "thesis"],
)
def test_a_stop_at_any_moment_resumes_to_the_same_model(options, tmp_path):
    whole, _ = fit(options)
    for questions in itertools.count(0, 2):
        saving = options | {"checkpoint": tmp_path / f"{questions}.ckpt"}
        if not fit(saving, StopAfter(questions))[1]:
            break
        assert fit(saving, jobs=1 + questions // 2 % 2) == (whole, False)
    assert questions > 10


@pytest.mark.parametrize(
    ("options", "stages"),
    [
        ({}, [LADDER, RECIPES, RECIPES, LEADERS, INTEGERS]),
        ({"max_weights": 8, "interval": 1}, [RECIPES, RECIPES, LEADERS, LEADERS, INTEGERS]),
        ({"max_luts": 40, "orders": 1}, [RECIPES, RECIPES, LEADERS, INTEGERS]),
        ({"max_cells": 20, "stages": 1}, ["Trying gates", "Wiring gates", "Wiring gates"]),
        ({"method": "gradient", "orders": 2, "population": None, "generations": None}, [RECIPES, LEADERS]),
    ],
    ids=["default", "weights", "LUTs", "cells", "gradient"],
)
def test_a_stop_in_each_stage_gives_a_usable_model_and_loses_nothing(options, stages, tmp_path):
    options = BRIEF | options
    saving = options | {"checkpoint": tmp_path / "run.ckpt"}
    for stage in stages:
        text, cut_short = fit(saving, StopIn(stage, {RECIPES: 7, INTEGERS: 1}.get(stage, 2)))
        assert cut_short, stage
        assert_usable(text, options, tmp_path)
    assert fit(saving, jobs=2) == fit(options)


def test_a_search_that_is_stopped_within_its_fits_again_and_again_gets_there(tmp_path):
    saving, stops = BRIEF | {"checkpoint": tmp_path / "run.ckpt"}, 0
    while (found := fit(saving, StopAfter(3 * stops**2), jobs=1 + stops % 2))[1]:
        assert_usable(found[0], BRIEF, tmp_path)
        stops += 1
    assert stops > 3 and found == fit(BRIEF)


def test_a_front_that_is_stopped_again_and_again_gets_there(tmp_path):
    options = BRIEF | {"max_luts": 30, "orders": 1}
    saving = options | {"checkpoint": tmp_path / "run.ckpt"}
    # The later stops fall in later budgets.
    for stage, reports in (RECIPES, 4), (LEADERS, 2), (INTEGERS, 4), (RECIPES, 4):
        front, cut_short = fit(saving, StopIn(stage, reports), trainer=pareto_front)
        assert cut_short and front
    assert fit(saving, trainer=pareto_front) == fit(options, trainer=pareto_front)


def test_a_checkpoint_holds_its_encoding_and_its_shapes(tmp_path, monkeypatch):
    """So a release that would choose others still finishes the model that was begun."""
    rng = np.random.default_rng(0)
    x = rng.normal(size=(2, 300))
    labels = Coded((x[0] > x[1]).astype(np.int32), ("no", "yes"))
    data = Dataset(("a", "b"), tuple(np.exp(4 * x)), "class", labels)
    options = BRIEF | {"orders": 1, "jitter": 0.0}
    whole, saving = fit(options, data=data), options | {"checkpoint": tmp_path / "run.ckpt"}
    assert "the logarithm of" in whole[0] and fit(saving, StopIn(INTEGERS, 1), data)[1]
    monkeypatch.delattr(training_set, "fit_encoder")
    monkeypatch.delattr(encoding, "EncodingSearch")
    monkeypatch.delattr(leaders, "Candidate")
    monkeypatch.delattr(recipes, "evolved")
    assert fit(saving, data=data) == whole


def test_the_genes_of_another_release_go_on_by_name(tmp_path, monkeypatch):
    path = tmp_path / "run.ckpt"
    saving = BRIEF | {"orders": 2, "checkpoint": path}
    assert fit(saving, StopIn(LEADERS, 1))[1]
    saved = read(path)
    stage = saved["stages"]["search recipes"]
    members = sorted(stage["colonies"][1]["members"], key=lambda member: member["loss"])
    # The first gene is gone, and the others have changed places.
    stage["plan"]["genes"] = ["bygone", *stage["plan"]["genes"][:0:-1]]
    write(path, saved)
    seen, finished = [], IslandSchedule.finished
    monkeypatch.setattr(IslandSchedule, "finished", lambda *given: (seen.append(given[1]), finished(*given)))
    assert not fit(saving)[1]
    founders = [trial.genes for trial in seen if trial.genes and (trial.generation, trial.island) == (0, 1)]
    assert founders == [[0, *member["genes"][:0:-1]] for member in members]
    # The leader that was fitted to the old choice is fitted again.
    assert next(trial for trial in seen if not trial.genes)[:3] == (0, 0, 0)


def test_the_stored_checkpoint_opens_and_finishes(tmp_path):
    checkpoint = shutil.copy(stored_checkpoint.PATH, tmp_path)
    done = pisigma(*stored_checkpoint.COMMAND, "--checkpoint", checkpoint, cwd=tmp_path)
    assert "Resuming" in done.stderr and "Stopped early" not in done.stderr
    stored, model = read(stored_checkpoint.PATH), Model.load(tmp_path / "model.json")
    assert stored["stages"] and stored["encoder"]
    assert (
        model.history.attempts[-1].score > 0.7
        and "search leader" in read(tmp_path / "version-2.ckpt")["results"]
    )


def test_a_sweep_that_is_broken_off_is_done_again(tmp_path, monkeypatch):
    whole, _ = fit(FIXED)
    saving, stop, advance = FIXED | {"checkpoint": tmp_path / "run.ckpt"}, Stop(), SparseEvolution.advance

    def interrupted(evolution, own, generations):
        if (own.number, own.generation) == (1, 40):
            stop.request()
            # Hours of work, unless the stop reaches into the kernel.
            while not evolution.halt[0]:
                pass
            generations = 10**10
        advance(evolution, own, generations)

    with monkeypatch.context() as patch:
        patch.setattr(runner, "_WORTH_WATCHING", 0)
        patch.setattr(SparseEvolution, "advance", interrupted)
        assert fit(saving, stop)[1]
    assert fit(saving) == (whole, False)


@pytest.fixture
def saving(tmp_path):
    options = FIXED | {"checkpoint": tmp_path / "run.ckpt"}
    fit(options)
    return options


def assert_refused(options, reason, data=None):
    before = options["checkpoint"].read_bytes()
    with pytest.raises(InputError, match=reason):
        fit(options, data=data)
    assert options["checkpoint"].read_bytes() == before


def test_a_finished_checkpoint_gives_the_model_again(saving):
    assert fit(saving | {"time_limit": 0.0, "master_worker": True}, Stop(0), jobs=2) == fit(FIXED)


def test_a_checkpoint_of_another_run_is_refused(saving):
    assert_refused(saving, "other data", table(41))
    assert_refused(saving | {"migrants": 2}, "migrants was 1, not 2")
    assert_refused(saving | {"islands": 4}, "islands was 3, not 4")
    assert_refused(saving | {"effort": 2}, "effort was 1, not 2")
    assert_refused(saving | {"seed": 1}, "seed was 0, not 1")


def test_a_damaged_checkpoint_is_refused(saving):
    path, rng = saving["checkpoint"], np.random.default_rng(0)
    good = path.read_bytes()
    for place in rng.integers(len(HEADER), len(good), 20):
        for content in good[:place], good[:place] + bytes([good[place] ^ 4]) + good[place + 1 :]:
            path.write_bytes(content)
            assert_refused(saving, "damaged")
    for content, reason in (b"", "not a checkpoint"), (good.replace(b"2\n", b"3\n", 1), "unknown version"):
        path.write_bytes(content)
        assert_refused(saving, reason)


@pytest.mark.parametrize(
    "edit",
    [
        lambda islands: islands.pop(),
        lambda islands: islands[1]["losses"].pop(),
        lambda islands: islands[2].update(genes=b"\x7f" * len(islands[2]["genes"])),
    ],
)
def test_islands_that_do_not_fit_never_reach_a_kernel(saving, edit):
    saved = read(saving["checkpoint"])
    edit(saved["islands"])
    write(saving["checkpoint"], saved)
    assert_refused(saving, "do not fit")


def test_a_stage_that_cannot_be_read_is_refused(tmp_path):
    saving = BRIEF | {"orders": 2, "checkpoint": tmp_path / "run.ckpt"}
    fit(saving, StopIn(RECIPES, 4))
    saved = read(saving["checkpoint"])
    del saved["stages"]["search recipes"]["plan"]
    write(saving["checkpoint"], saved)
    assert_refused(saving, "do not fit")
