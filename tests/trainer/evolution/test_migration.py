"""Each choice of a migration policy does what its name says, to whole models and to integer weights."""

import itertools
import math
from collections import Counter

import numpy as np
import pytest

from pisigma.trainer.cluster.workers import Workers
from pisigma.trainer.evolution import migration
from pisigma.trainer.evolution.island import Island
from pisigma.trainer.job import Job
from pisigma.trainer.kernels.variation import Population
from pisigma.trainer.search.islands import IslandSchedule, Stage, evolved
from pisigma.trainer.settings import Settings


def island_of(number, losses):
    """Each member's one gene is its loss, so that the two can be seen to travel together."""
    members = Population(np.array(losses, np.int8)[:, None], np.array(losses), np.zeros((len(losses), 2)))
    return Island(number, members, np.zeros(1, np.uint64))


def of_integers(losses, times=1, **policy):
    settings = Settings(**policy, population=len(losses[0])).checked()
    islands = [island_of(number, own) for number, own in enumerate(losses)]
    moves = migration.Migration(settings, len(islands), Workers(1), islands)
    for generation in range(1, times + 1):
        moves.exchange(generation, weights=1, wait=True)
    assert all((island.members.genes[:, 0] == island.members.losses).all() for island in islands)
    return [island.members.losses.tolist() for island in islands]


def still_islands(losses, generations, **policy):
    """A job and a stage whose islands only migrants change. A member's fit is its loss."""
    job = Job(Settings(**policy, population=len(losses[0])).checked(), Workers(1))
    job.checkpoint.saved.island_count = len(losses)

    def judge(trial, _):
        loss = losses[trial.island][trial.place]
        return loss, math.inf if trial.generation else loss

    return job, Stage("still", "", int, judge, int, None, len(losses[0]), generations)


def fits_in(state):
    assert all(member.fit == member.loss for colony in state.colonies for member in colony.members)
    return [[member.fit for member in colony.members] for colony in state.colonies]


def of_whole_models(losses, times=1, **policy):
    return evolved(*still_islands(losses, times + 1, **{"interval": 1} | policy), fits_in)


@pytest.fixture(params=[of_integers, of_whole_models])
def exchanged(request):
    """Each island's losses after so many migrations."""
    return request.param


def neighbours(topology, count, island):
    return {to for source, to in migration.routes(Settings(topology=topology), count, 20) if source == island}


def test_times():
    assert list(itertools.islice(migration.times(Settings(interval=7), 20), 3)) == [7, 14, 21]
    assert list(itertools.islice(migration.times(Settings(), 2), 3)) == [2, 4, 6]
    assert list(migration.times(Settings(migrate="never"), 20)) == []
    assert list(migration.times(Settings(migrate="chance", phi=0), 20)) == []
    thousandth = list(itertools.islice(migration.times(Settings(method="thesis", phi=0.1), 20), 1000))[-1]
    assert 9000 < thousandth < 11_000


def test_neighbours():
    assert neighbours("ring", 5, 4) == {0}
    assert neighbours("hypercube", 8, 5) == {1, 4, 7}
    assert neighbours("torus", 12, 0) == {1, 3, 4, 8}


@pytest.mark.parametrize("topology", ["ring", "hypercube", "torus", "random"])
def test_every_island_reaches_every_other(topology):
    for count in range(2, 34):
        routes, reached = migration.routes(Settings(topology=topology), count, 20), {0}
        assert all(source != to for source, to in routes) and len(set(routes)) == len(routes)
        for _ in range(count):
            reached |= {to for source, to in routes if source in reached}
        assert reached == set(range(count))


def test_random_routes_change():
    assert len({tuple(migration.routes(Settings(topology="random"), 16, when)) for when in range(5)}) == 5


@pytest.mark.parametrize("topology", ["ring", "hypercube", "torus", "random"])
def test_migrants_take_the_routes(exchanged, topology):
    after = exchanged([[number, 91, 92, 93, 94] for number in range(6)], topology=topology)
    taken = {(source, to) for to, own in enumerate(after) for source in own[1:] if source < 6}
    assert taken == set(migration.routes(Settings(topology=topology), 6, 1))


def test_the_best_replace_the_worst(exchanged):
    assert exchanged([[3, 1, 4, 2], [8, 9, 6, 7]]) == [[3, 1, 6, 2], [8, 1, 6, 7]]
    assert exchanged([[3, 1, 4, 2], [8, 9, 6, 7]], migrants=2) == [[7, 1, 6, 2], [2, 1, 6, 7]]


def test_random_choices_vary_but_spare_the_best(exchanged):
    seen = Counter(
        tuple(exchanged([[1, 2, 3], [7, 8, 9]], seed=seed, emigrants="random", replace="random")[1])
        for seed in range(60)
    )
    assert set(seen) == {members for new in (1, 2, 3) for members in [(7, new, 9), (7, 8, new)]}


def test_a_crowd_of_arrivals_leaves_the_best_in_place(exchanged):
    losses = [[50, 60, 70], *([number, 90 + number, 99] for number in range(1, 9))]
    assert exchanged(losses, topology="torus", migrants=2)[0] == [50, 2, 1]


def test_only_a_stagnant_island_sends(exchanged):
    losses = [[1, 2, 3], [7, 8, 9]]
    assert exchanged(losses, 1, migrate="stagnation") == losses
    assert exchanged(losses, 2, migrate="stagnation") == [[1, 2, 7], [7, 8, 1]]


def test_whole_models_leave_at_their_times():
    """On a ring, the best gets one island further with each migration."""
    losses = [[number, 98, 99] for number in range(8)]

    def hops(**policy):
        return sum(0 in own for own in of_whole_models(losses, 6, topology="ring", **policy)) - 1

    assert [hops(interval=interval) for interval in (1, 2, 3, 7)] == [6, 3, 2, 0]
    assert hops(migrate="never") == 0 and hops(migrate="chance", phi=1) == 6
    by_chance = itertools.islice(migration.times(Settings(migrate="chance", phi=0.5), 1), 6)
    assert hops(migrate="chance", phi=0.5) == sum(when <= 6 for when in by_chance)
    assert hops(migrate="stagnation", interval=6) == 1


@pytest.mark.parametrize("asynchronous", [False, True])
def test_only_a_synchronous_island_of_whole_models_waits_for_a_slow_one(asynchronous):
    job, stage = still_islands([[1, 2, 3], [7, 8, 9]], 5, interval=2, asynchronous=asynchronous)
    schedule = IslandSchedule(job, stage)
    waiting = list(schedule.ready())

    def work_on(islands):
        while trial := next((trial for trial in waiting if trial.island in islands), None):
            waiting.remove(trial)
            schedule.finished(trial, stage.judge(trial, None))
            waiting.extend(schedule.ready())

    work_on([0])
    assert [colony.generation for colony in schedule.state.colonies] == [5 if asynchronous else 2, 0]
    work_on([0, 1])
    assert schedule.is_done
    # Of two parties that have come by one route, only the newer is let in.
    assert fits_in(schedule.state) == ([[1, 2, 3], [7, 8, 1]] if asynchronous else [[1, 2, 1], [7, 1, 1]])
