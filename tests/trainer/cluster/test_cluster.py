"""Ranks and threads change how long training takes, and not what it finds."""

import inspect
import json
import os
import sys

import pytest
from cluster_support import BRIEF, MPIEXEC, NO_SEARCH, run, script_command, small_rows, train_command
from running import PISIGMA, write_table

from pisigma.model import Model
from pisigma.trainer.settings import Settings
from pisigma.trainer.setup import effort_for

# From a random start, the integers have much to gain.
FIXED = {"orders": 2, "decay": 2.0, "jitter": 0.0, "generations": 60, "start": "random", "interval": 10}
# Whole models evolve, but only their decays and rates, which makes each a quick fit.
RECIPES = {"orders": 2, "jitter": 0.0, "generations": 0, "epochs": 30, "population": 4, "interval": 1}
THESIS = {"orders": 2, "method": "thesis", "generations": 60, "population": 8, "phi": 0.2, "interval": 3}
POLICIES = [
    {},
    {"migrate": "never"},
    {"migrate": "periodic", "interval": 7},
    {"migrate": "chance", "phi": 0.4},
    {"migrate": "stagnation"},
    {"topology": "hypercube"},
    {"topology": "torus"},
    {"topology": "random"},
    {"migrants": 3},
    {"emigrants": "random"},
    {"replace": "random"},
    {"strategy": "best/1,rand/1,current-to-rand/1"},
]
CASES = [
    *(
        {"islands": 5, "topology": "ring"} | method | policy
        for method in (FIXED, THESIS)
        for policy in POLICIES
    ),
    BRIEF,
    BRIEF | {"max_weights": 8, "effort": 2, "interval": 1, "regress": True, "orders": 2},
    BRIEF | {"max_luts": 40, "orders": 1, "emigrants": "random"},
    BRIEF | {"max_cells": 30, "islands": 3},
    RECIPES | {"islands": 3, "topology": "random", "migrants": 2, "emigrants": "random", "replace": "random"},
    FIXED | {"islands": 1},
    FIXED | {"islands": 2, "master_worker": True, "links": 3},
    FIXED | {"islands": 2, "master_worker": True, "class_weight": "balanced", "jitter": 0.1},
    FIXED | {"islands": 2, "master_worker": True, "regress": True},
    THESIS | {"islands": 2, "master_worker": True},
    THESIS | {"islands": 3, "target_error": 0.5, "generations": 2000},
    {"islands": 3, "orders": 2, "method": "gradient", "rule": "asynchronous", "epochs": 5},
]


def digests(cases, **workers):
    """A digest of each case's model, but for its settings. Ranks get this function as source text."""
    import hashlib

    from pisigma.trainer import PiSigmaClassifier, PiSigmaRegressor

    x, y = small_rows()
    found = []
    for case in map(dict, cases):
        kind = PiSigmaRegressor if case.pop("regress", False) else PiSigmaClassifier
        model = kind(**case, **workers, random_state=5).fit(x, y).model_
        seen = model.network, model.encoder, model.target, model.history.curves, model.history.attempts
        found.append(hashlib.sha256(repr(seen).encode()).hexdigest()[:12])
    return found


@pytest.fixture(scope="module")
def alone():
    return digests(CASES, n_jobs=1)


def test_every_policy_changes_the_run(alone):
    assert len(set(alone)) == len(CASES)


def test_every_policy_changes_a_search_of_whole_models():
    usual, *others = digests(
        [RECIPES | {"islands": 4, "topology": "ring"} | own for own in POLICIES], n_jobs=1
    )
    assert usual not in others


def test_threads_give_the_same_models(alone):
    assert digests(CASES, n_jobs=3) == alone


@pytest.mark.parametrize("ranks", [2, 3])
def test_every_rank_gets_the_same_models(alone, ranks, tmp_path):
    source = (
        inspect.getsource(small_rows)
        + inspect.getsource(digests)
        + (
            "import json, os, pathlib, sys, numpy as np\n"
            "found = digests(json.loads(sys.argv[1]), mpi=True)\n"
            "pathlib.Path(os.environ['PMI_RANK']).write_text(json.dumps(found))"
        )
    )
    run(script_command(ranks, source, json.dumps(CASES)), cwd=tmp_path)
    assert [json.loads((tmp_path / str(rank)).read_text()) for rank in range(ranks)] == [alone] * ranks


@pytest.mark.thorough
def test_the_command_writes_the_same_file_after_a_search(tmp_path):
    options = "iris", "--effort", "2", "--seed", "9"
    run(train_command(0, *options, "--jobs", "2", "-o", "threads.json"), cwd=tmp_path)
    assert len(Model.load(tmp_path / "threads.json").history.attempts) > 3
    for ranks in 1, 2, 3, 4:
        done = run(train_command(ranks, *options, "--json"), cwd=tmp_path)
        assert (tmp_path / "model.json").read_bytes() == (tmp_path / "threads.json").read_bytes()
        assert json.loads(done.stdout)["accuracy"] > 0.8
        assert done.stderr.count("Read iris") == 1


HINTS = """
import logging
from pisigma.trainer import PiSigmaClassifier
from pisigma.trainer.cluster.launcher import launch

logging.disable(logging.CRITICAL if launch().rank else logging.NOTSET)
fixed = dict(orders=1, population=3, generations=1, decay=1.0, jitter=0.0, epochs=1)
thesis = dict(method="thesis", orders=1, generations=1, islands=3)
cases = dict(bare=fixed, effort=fixed | dict(effort=1), islands=fixed | dict(islands=2), thesis=thesis)
for name, options in cases.items():
    logging.getLogger("pisigma").warning(name)
    PiSigmaClassifier(**options, mpi=True).fit([[0], [1]], [0, 1])
"""


def test_many_ranks_are_told_what_would_keep_them_busy():
    bare, hint, effort, islands, thesis, advice = run(script_command(4, HINTS)).stderr.splitlines()
    assert (bare, effort, islands, thesis) == ("bare", "effort", "islands", "thesis")
    assert f"4 ranks can take --effort {effort_for(4, Settings(population=3))}." in hint
    assert "1 of the 4 ranks have no island" in advice


@pytest.mark.parametrize("threads", [16, 64, 1000])
def test_the_hinted_effort_is_the_least_with_two_trials_for_each_thread(threads):
    effort = effort_for(threads, Settings())
    less, hinted = (Settings(effort=own) for own in (effort // 2, effort))
    assert less.islands_for_effort * less.members < 2 * threads <= hinted.islands_for_effort * hinted.members


def test_only_rank_0_reads_or_writes_and_ranks_may_outnumber_rows(tmp_path):
    first, others = tmp_path / "first", tmp_path / "others"
    first.mkdir(), others.mkdir()
    write_table(first / "tiny.csv", [[1.5], [9.5]], "ab")
    command = PISIGMA, "train", "tiny.csv", *NO_SEARCH, "--master-worker", "--checkpoint", "run.ckpt"
    run([MPIEXEC, "-n", "1", "-wdir", first, *command, ":", "-n", "2", "-wdir", others, *command])
    assert sorted(os.listdir(first)) == ["model.json", "run.ckpt", "tiny.csv"]
    assert os.listdir(others) == []


ASYNCHRONOUS = """
import json, os, time
from sklearn.datasets import load_wine
from pisigma.trainer import PiSigmaClassifier
from pisigma.trainer.evolution import migration, sparse

rank, reached = int(os.environ["PMI_RANK"]), [0]
advance, admit = sparse.SparseEvolution.advance, migration.admit

def slowed(self, island, generations):
    # Rank 0 is stuck in its first step until rank 1 is well ahead, which in lockstep would be for ever.
    while rank == 0 and not os.path.exists("ahead"):
        time.sleep(0.01)
    advance(self, island, generations)
    reached[0] = island.generation
    if rank == 1 and island.generation >= 200:
        open("ahead", "w").close()
        while not os.path.exists("admitted"):
            time.sleep(0.01)

sparse.SparseEvolution.advance = slowed
migration.admit = lambda *given: (admit(*given), rank or open("admitted", "w").close())
x, y = load_wine(return_X_y=True)
options = dict(orders=2, decay=2.0, jitter=0.0, islands=2, generations=300, checkpoint="run.ckpt")
fitted = PiSigmaClassifier(**options, asynchronous=True, mpi=True, random_state=0).fit(x, y)
json.dump([reached[0], fitted.score(x, y), fitted.model_.network.weights.tolist()], open(str(rank), "w"))
"""


def test_asynchronous_islands_do_not_wait_for_a_slow_one(tmp_path):
    run(script_command(3, ASYNCHRONOUS), cwd=tmp_path)
    reached, scores, weights = zip(
        *(json.loads((tmp_path / name).read_text()) for name in "012"), strict=True
    )
    assert reached[1] >= 200 and sum(reached) >= 600 and reached[2] == 0
    assert min(scores) > 0.95
    assert weights[0] == weights[1] == weights[2]


ONE_KERNEL = """
import logging
from pisigma.trainer.cluster.mpi import joined
from pisigma.trainer.kernels.target import kernel

@kernel
def double(value):
    return 2 * value

logging.basicConfig(level=logging.INFO)
with joined(None):
    assert double(21) == 42
"""


def test_one_rank_compiles_for_all(tmp_path):
    (tmp_path / "script.py").write_text(ONE_KERNEL)
    cold = os.environ | {"NUMBA_CACHE_DIR": str(tmp_path)}
    done = run([MPIEXEC, "-n", "3", sys.executable, "script.py"], cwd=tmp_path, env=cold)
    assert done.stderr.count("Compiling") == 1


def test_a_cache_that_cannot_be_written_only_costs_time(tmp_path):
    (tmp_path / "script.py").write_text(ONE_KERNEL)
    blocked = {"NUMBA_CACHE_DIR": "", "XDG_CACHE_HOME": str(tmp_path / "script.py"), "TMPDIR": str(tmp_path)}
    done = run([sys.executable, "script.py"], cwd=tmp_path, env=os.environ | blocked)
    assert "Cannot write the cache" in done.stderr and not list(tmp_path.glob("pisigma-*"))
