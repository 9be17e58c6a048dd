"""When members migrate, where to, who leaves and who is replaced."""

import functools
import itertools
import math
from collections.abc import Iterator, Sequence
from typing import NamedTuple

import numpy as np

from ...support.seeds import stream
from ..cluster.workers import Workers
from ..settings import Settings
from .island import Island


class Party(NamedTuple):
    """The migrants on one route."""

    source: int
    destination: int
    losses: list[int]
    genes: list[bytes]


class Migration:
    """Moves members between `count` islands, of which this rank holds `islands`."""

    def __init__(self, settings: Settings, count: int, hosts: Workers, islands: Sequence[Island]) -> None:
        self.settings, self.count, self.hosts = settings, count, hosts
        self.islands = {island.number: island for island in islands}
        self.routes: list[tuple[int, int]] = []

    def exchange(self, generation: int, weights: int, wait: bool) -> None:
        """Without `wait`, admit the newest party that has already arrived on each route."""
        settings, hosts, own = self.settings, self.hosts, self.islands
        if settings.topology == "random" or not self.routes:
            every = routes(settings, self.count, generation)
            self.routes = [route for route in every if route[0] in own or route[1] in own]
        leaving = {}
        for number, island in own.items():
            chosen = emigrants(
                settings, island.members.losses, island.loss_at_last_migration, number, generation
            )
            island.loss_at_last_migration = island.loss
            genes = [island.members.genes[member, :weights].tobytes() for member in chosen]
            leaving[number] = island.members.losses[chosen].tolist(), genes
        letters: dict[int, list[Party]] = {}
        senders: set[int] = set()
        for source, destination in self.routes:
            if source in own:
                party = Party(source, destination, *leaving[source])
                letters.setdefault(destination % hosts.size, []).append(party)
            else:
                senders.add(source % hosts.size)
        at_home = letters.pop(hosts.rank, [])
        for rank, letter in letters.items():
            hosts.send(rank, letter)
        arrived: dict[int, dict[int, Party]] = {}
        for party in itertools.chain(at_home, *hosts.receive(sorted(senders) if wait else None)):
            if party.losses:
                arrived.setdefault(party.destination, {})[party.source] = party
        for destination, parties in arrived.items():
            admit(settings, own[destination], list(parties.values()), generation)


def times(settings: Settings, usual_interval: int) -> Iterator[int]:
    """The generations after which islands may send migrants. They are the same for every island."""
    when = settings.migrate or settings.preset.migrate
    if when == "never" or (when == "chance" and not settings.phi):
        return iter(())
    if when == "chance":
        rng = stream(settings.seed, "migration times")
        return itertools.accumulate(int(rng.geometric(settings.phi)) for _ in itertools.count())
    interval = settings.interval or usual_interval
    return itertools.count(interval, interval)


def routes(settings: Settings, islands: int, generation: int) -> list[tuple[int, int]]:
    """Each (source, destination) of the migration after this generation."""
    if settings.topology != "random":
        return _fixed_routes(settings.topology, islands)
    cycle = stream(settings.seed, "routes", generation).permutation(islands).tolist()
    return [(cycle[source], cycle[destination]) for source, destination in _fixed_routes("ring", islands)]


@functools.cache
def _fixed_routes(topology: str | None, islands: int) -> list[tuple[int, int]]:
    rows = max(side for side in range(1, math.isqrt(islands) + 1) if islands % side == 0)
    width = islands // rows

    def neighbours(island: int) -> list[int]:
        if topology == "ring":
            return [(island + 1) % islands]
        if topology == "hypercube":
            return [island ^ 1 << bit for bit in range(islands.bit_length())]
        row, column = divmod(island, width)
        steps = (0, 1), (0, -1), (1, 0), (-1, 0)
        return [(row + down) % rows * width + (column + right) % width for down, right in steps]

    return sorted(
        {(one, other) for one in range(islands) for other in neighbours(one) if one != other < islands}
    )


def emigrants(
    settings: Settings, losses: np.ndarray, earlier: float, island: int, generation: int
) -> np.ndarray:
    """The members of which copies leave now. `earlier` was the best loss at the last migration."""
    ranking = losses.argsort(kind="stable")
    if settings.migrate == "stagnation" and losses.min() < earlier:
        return ranking[:0]
    if settings.emigrants == "random":
        ranking = stream(settings.seed, "emigrants", island, generation).permutation(len(losses))
    return ranking[: settings.migrants]


def displaced(settings: Settings, losses: np.ndarray, island: int, generation: int) -> list[int]:
    """The members that arrivals replace, in turn. The best never is."""
    places = losses.argsort(kind="stable")[:0:-1]
    if settings.replace == "random":
        places = stream(settings.seed, "replaced", island, generation).permutation(places)
    return places.tolist()


def admit(settings: Settings, island: Island, parties: list[Party], generation: int) -> None:
    """If there are too many arrivals, the best of them get in."""
    members = island.members
    arrivals = sorted(
        (loss, party.source, genes)
        for party in parties
        for loss, genes in zip(party.losses, party.genes, strict=True)
    )
    places = displaced(settings, members.losses, island.number, generation)
    for place, (loss, _, genes) in zip(places, arrivals, strict=False):
        members.genes[place, : len(genes)], members.losses[place] = np.frombuffer(genes, np.int8), loss
