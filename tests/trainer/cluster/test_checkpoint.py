"""A run may stop at any moment and go on to the same model, and only from its own checkpoint."""

import hashlib
import itertools

import msgspec
import numpy as np
import pytest
from sklearn.datasets import load_wine

from pisigma.model import Coded, InputError
from pisigma.trainer.cluster.stopping import Stop
from pisigma.trainer.cluster.workers import Workers
from pisigma.trainer.data.dataset import Dataset
from pisigma.trainer.evolution import island, runner
from pisigma.trainer.fit import gradient
from pisigma.trainer.job import Job
from pisigma.trainer.settings import Settings
from pisigma.trainer.training import train

FIXED = {"orders": 2, "decay": 2.0, "jitter": 0.0, "islands": 3, "generations": 100}
HEADER = b"pisigma-checkpoint 1\n"


class StopAfter(Stop):
    """Comes when it has been asked about so many times."""

    def __init__(self, questions):
        super().__init__()
        self.questions, self.asked = questions, 0

    def __bool__(self):
        self.asked += 1
        return self.asked > self.questions or super().__bool__()


def wine(first_row=0):
    x, y = (part[first_row:] for part in load_wine(return_X_y=True))
    return Dataset(tuple("abcd"), tuple(x.T[1:5]), "class", Coded(y.astype(np.int32), tuple("xyz")))


def fit(options, stop=None, data=None, jobs=1):
    """What was found, and whether the run was cut short."""
    job = Job(Settings(**options).checked(), Workers(jobs), Stop() if stop is None else stop)
    model = train(wine() if data is None else data, job)
    return (model.network.weights.tolist(), model.history, model.target), job.cut_short


@pytest.mark.parametrize(
    "options",
    [
        FIXED | {"migrate": "stagnation", "interval": 7, "replace": "random", "topology": "random"},
        {"orders": 2, "method": "thesis", "islands": 3, "population": 6, "generations": 12, "phi": 0.5},
    ],
)
def test_a_stop_at_any_moment_resumes_to_the_same_model(options, tmp_path, monkeypatch):
    whole, _ = fit(options)
    # Small pieces, so that stops also fall inside the gradient fits.
    monkeypatch.setattr(gradient, "_WORK_BETWEEN_LOOKS", 50_000_000)
    for questions in itertools.count():
        saving = options | {"checkpoint": tmp_path / f"{questions}.ckpt"}
        if not fit(saving, StopAfter(questions))[1]:
            break
        assert fit(saving, jobs=1 + questions % 2) == (whole, False)
    assert questions > 10


def test_a_search_that_is_stopped_again_and_again_gets_there(tmp_path):
    options = {"orders": 2, "links": 2, "islands": 2}
    saving = options | {"checkpoint": tmp_path / "run.ckpt"}
    stops = 0
    while (found := fit(saving, StopAfter(3 + 9 * stops)))[1]:
        stops += 1
    assert stops > 3 and found == fit(options)


def test_a_sweep_that_is_broken_off_is_done_again(tmp_path, monkeypatch):
    whole, _ = fit(FIXED)
    saving, stop, advance = (
        FIXED | {"checkpoint": tmp_path / "run.ckpt"},
        Stop(),
        island.UnitEvolution.advance,
    )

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
        patch.setattr(island.UnitEvolution, "advance", interrupted)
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
    assert_refused(saving, "other data", wine(first_row=1))
    assert_refused(saving | {"migrants": 2}, "migrants was 1, not 2")
    assert_refused(saving | {"islands": 4}, "islands was 3, not 4")
    assert_refused(saving | {"seed": 1}, "seed was 0, not 1")


def test_a_damaged_checkpoint_is_refused(saving):
    path, rng = saving["checkpoint"], np.random.default_rng(0)
    good = path.read_bytes()
    for place in rng.integers(len(HEADER), len(good), 20):
        for content in good[:place], good[:place] + bytes([good[place] ^ 4]) + good[place + 1 :]:
            path.write_bytes(content)
            assert_refused(saving, "damaged")
    for content, reason in (b"", "not a checkpoint"), (good.replace(b"1\n", b"2\n", 1), "unknown version"):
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
    saved = msgspec.msgpack.decode(saving["checkpoint"].read_bytes()[len(HEADER) + 32 :])
    edit(saved["islands"])
    body = msgspec.msgpack.encode(saved)
    saving["checkpoint"].write_bytes(HEADER + hashlib.sha256(body).digest() + body)
    assert_refused(saving, "do not fit")
