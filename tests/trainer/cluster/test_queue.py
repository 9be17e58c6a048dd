"""The work queue, on threads and under a real mpiexec."""

import inspect
import threading
import time

import pytest
from cluster_support import run, script_command

from pisigma.model import InputError
from pisigma.trainer.cluster.stopping import Stop
from pisigma.trainer.cluster.workers import Workers


class Tree:
    """A schedule in which the result of item n releases 2n and 2n + 1. Ranks get it as source text."""

    def __init__(self, size, ballast=b""):
        self.size, self.ballast, self.released, self.results = size, ballast, [1], {}

    def ready(self):
        while self.released:
            yield self.released.pop(0), self.ballast

    def finished(self, item, result):
        assert threading.current_thread() is threading.main_thread() and item[0] not in self.results
        self.results[item[0]] = result
        self.released += [child for child in (2 * item[0], 2 * item[0] + 1) if child <= self.size]


@pytest.mark.parametrize("jobs", [1, 3])
def test_results_release_more_items(jobs):
    tree = Tree(100)
    Workers(jobs).serve(lambda item: -item[0], tree)
    assert tree.results == {number: -number for number in range(1, 101)}


def test_one_thread_is_the_callers_and_takes_the_dearest_first():
    seen = []
    found = Workers(1).map(
        lambda item: (item, threading.current_thread()),
        "abc",
        costs=[1, 3, 2],
        progress=lambda place, result: seen.append((place, result[0])),
    )
    assert found == [(item, threading.current_thread()) for item in "abc"]
    assert seen == [(1, "b"), (2, "c"), (0, "a")]


@pytest.mark.parametrize("error", [InputError, KeyError])
def test_a_failure_does_not_wait_for_other_threads_and_tells_them_to_stop(error):
    stop, stopped = Stop(30), threading.Event()

    def work(item):
        if item:
            raise error("planted")
        while not stop:
            time.sleep(0.001)
        stopped.set()

    with pytest.raises(error, match="planted"):
        Workers(2).map(work, [0, 1], stop=stop)
    assert stopped.wait(5)


ON_RANKS = """
import os, threading, time
from pisigma.model import InputError
from pisigma.trainer.cluster import mpi
from pisigma.trainer.cluster.stopping import Stop

def wait_for(condition):
    deadline = time.monotonic() + 30
    while not condition():
        assert time.monotonic() < deadline
        time.sleep(0.002)

def all_begin(name, count):
    open(f"{name} {workers.rank} {threading.get_ident()}", "w").close()
    wait_for(lambda: sum(file.startswith(name) for file in os.listdir()) == count)

def long_letters():
    ballast = os.urandom(300_000)
    tree = None if workers.rank else Tree(60, ballast)
    workers.serve(lambda item: (workers.rank, *item), tree)
    if tree:
        assert {key: result[1:] for key, result in tree.results.items()} == {
            number: (number, ballast) for number in range(1, 61)
        }
        assert tree.results[1][0] == 0 and {result[0] for result in tree.results.values()} == {0, 1, 2}

def a_stop_reaches_every_busy_thread(stopper):
    stop = Stop()
    def work(item):
        if item < workers.threads:
            all_begin(f"stop {stopper}", workers.threads)
            if workers.rank == stopper:
                stop.request()
        wait_for(lambda: stop)
        return item
    assert workers.map(work, range(20), stop=stop) == list(range(20))

def a_refusal_reaches_every_rank(refuser):
    def work(item):
        if workers.rank == refuser:
            raise InputError("planted")
        time.sleep(0.01)
        return bytes(300_000)
    try:
        workers.map(work, range(50))
    except InputError as error:
        assert str(error) == "planted"
    else:
        raise AssertionError
    assert workers.map(abs, range(-9, 0)) == list(range(9, 0, -1))

def waiting_holds_no_core():
    began = time.process_time()
    workers.map(time.sleep, [0.5])
    assert time.process_time() - began < 0.125

# Ranks with one, two and one threads, whatever the machine has.
mpi.joblib.cpu_count = lambda: 64
with mpi.joined(1 + int(os.environ["PMI_RANK"]) % 2) as workers:
    assert workers.threads == 4
    long_letters()
    assert workers.map(abs, range(3000)) == list(range(3000))
    for rank in 0, 2:
        a_stop_reaches_every_busy_thread(rank)
        a_refusal_reaches_every_rank(rank)
    waiting_holds_no_core()
"""


def test_ranks_share_items_stops_and_refusals(tmp_path):
    run(script_command(3, inspect.getsource(Tree) + ON_RANKS), cwd=tmp_path)


REMEMBERING = """
import time
from pisigma.trainer.cluster.mpi import joined
from pisigma.trainer.cluster.stopping import must_stop
from pisigma.trainer.job import Job
from pisigma.trainer.settings import Settings

def fit(item):
    if item == "endless":
        if workers.rank:
            job.stop.request()
        while not must_stop():
            time.sleep(0.002)
    return [1.0]

with joined(None) as workers:
    job = Job(Settings(), workers)
    assert list(job.remembered(fit, dict(a=0, b=0, c=0))) == ["a", "b", "c"] and not job.cut_short
    items = dict(hurried="endless", a="endless", abandoned="endless", skipped=0)
    assert list(job.remembered(fit, items, essential=True)) == ["hurried", "a"] and job.cut_short
    assert sorted(job.checkpoint.saved.results) == ["a", "b", "c"]
"""


def test_every_rank_remembers_the_same_after_a_stop_on_one():
    run(script_command(2, REMEMBERING))


def test_an_exception_in_an_item_ends_the_job():
    source = (
        "from pisigma.trainer.cluster.mpi import joined\n"
        "with joined(None) as workers: workers.map(lambda item: 1 / (workers.rank - 1), range(2))"
    )
    assert run(script_command(2, source), 1).stderr.count("ZeroDivisionError") == 1


MANY_FITS = """
import threading, time
from mpi4py import MPI
from pisigma.trainer import PiSigmaClassifier
from pisigma.trainer.cluster.mpi import joined

# MPICH has 2,048 communicators.
for _ in range(800):
    with joined(None) as workers:
        assert workers.map(abs, [-1, -2, -3]) == [1, 2, 3]
x, y = [[0, 1], [1, 1], [2, 0], [3, 2]], [0, 0, 1, 1]
model = PiSigmaClassifier(orders=1, decay=1.0, jitter=0.0, mpi=True).fit(x, y).model_
assert len(set(MPI.COMM_WORLD.allgather(model.history.settings["seed"]))) == 1
for thread in threading.enumerate()[1:]:
    thread.join(60)
assert threading.active_count() == 1
"""


def test_fits_leave_nothing_behind_and_agree_on_a_random_seed():
    run(script_command(2, MANY_FITS))


TAKING_OVER = """
import os, time
from pisigma.trainer.cluster.mpi import joined

def work(item):
    while workers.rank == 0 and len(os.listdir()) < 9:
        time.sleep(0.01)
    open(str(item), "w").close()
    return workers.rank

with joined(64) as workers:
    assert workers.threads <= max(len(os.sched_getaffinity(0)), 2)
with joined(1) as workers:
    assert workers.map(work, range(10)).count(1) >= 9
    with workers.first(1) as part:
        assert (part and part.everyone("in")) == [["in"], None][workers.rank]
"""


def test_a_free_rank_gets_the_work_and_cores_are_not_oversubscribed(tmp_path):
    run(script_command(2, TAKING_OVER), cwd=tmp_path)
