"""Each choice of a migration policy does what its name says."""

import itertools
from collections import Counter

import numpy as np
import pytest

from pisigma.trainer.cluster.workers import Workers
from pisigma.trainer.evolution import migration
from pisigma.trainer.evolution.island import Island
from pisigma.trainer.kernels.variation import Population
from pisigma.trainer.settings import Settings


def island_of(number, losses):
    """Each member's one gene is its loss, so that the two can be seen to travel together."""
    members = Population(np.array(losses, np.int8)[:, None], np.array(losses), np.zeros((len(losses), 2)))
    return Island(number, members, np.zeros(1, np.uint64))


def exchanged(losses, generations=(20,), **policy):
    islands = [island_of(number, own) for number, own in enumerate(losses)]
    moves = migration.Migration(Settings(**policy), len(islands), Workers(1), islands)
    for generation in generations:
        moves.exchange(generation, weights=1, wait=True)
    assert all((island.members.genes[:, 0] == island.members.losses).all() for island in islands)
    return [island.members.losses.tolist() for island in islands]


def neighbours(topology, count, island):
    return {to for source, to in migration.routes(Settings(topology=topology), count, 20) if source == island}


def test_times():
    assert list(itertools.islice(migration.times(Settings(interval=7)), 3)) == [7, 14, 21]
    assert list(migration.times(Settings(migrate="never"))) == []
    assert list(migration.times(Settings(migrate="chance", phi=0))) == []
    thousandth = list(itertools.islice(migration.times(Settings(method="thesis", phi=0.1)), 1000))[-1]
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


def test_the_best_replace_the_worst():
    assert exchanged([[3, 1, 4, 2], [8, 9, 6, 7]]) == [[3, 1, 6, 2], [8, 1, 6, 7]]
    assert exchanged([[3, 1, 4, 2], [8, 9, 6, 7]], migrants=2) == [[7, 1, 6, 2], [2, 1, 6, 7]]


def test_random_choices_vary_but_spare_the_best():
    seen = Counter(
        tuple(exchanged([[1, 2, 3], [7, 8, 9]], [when], emigrants="random", replace="random")[1])
        for when in range(100)
    )
    assert set(seen) == {members for new in (1, 2, 3) for members in [(7, new, 9), (7, 8, new)]}


def test_a_crowd_of_arrivals_leaves_the_best_in_place():
    losses = [[50, 60, 70], *([number, 90 + number, 99] for number in range(1, 9))]
    assert exchanged(losses, topology="torus", migrants=2)[0] == [50, 2, 1]


def test_only_a_stagnant_island_sends():
    losses = [[1, 2, 3], [7, 8, 9]]
    assert exchanged(losses, [20], migrate="stagnation") == losses
    assert exchanged(losses, [20, 40], migrate="stagnation") == [[1, 2, 7], [7, 8, 1]]
