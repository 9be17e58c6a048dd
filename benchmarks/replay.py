"""A record of one training command's items of work, and its replay on simulated ranks."""

import functools
import heapq
import itertools
import math
import pickle
import time
from collections import Counter, deque
from dataclasses import replace
from typing import Any, NamedTuple

from numba.core.dispatcher import Dispatcher

from pisigma.support.progress import silent
from pisigma.trainer.cluster.checkpoint import Checkpoint, SavedRun
from pisigma.trainer.cluster.workers import Workers
from pisigma.trainer.evolution.runner import IslandRunner
from pisigma.trainer.fit.gradient import Rows
from pisigma.trainer.search import leaders, recipes
from pisigma.trainer.search.islands import IslandSchedule
from pisigma.trainer.search.rows import SearchRows

PARTS = SERIAL, LADDER, RECIPES, LEADERS, INTEGERS = "Serial", "Ladder", "Recipes", "Leaders", "Integers"
# A rank that waits looks for messages at least this often, in a queue and in a collective.
QUEUE_NAP, COLLECTIVE_NAP = 0.001, 0.002
clock = time.process_time


class Network(NamedTuple):
    """The seconds that a message takes, and each of its bytes."""

    latency: float
    per_byte: float

    def message(self, size):
        return self.latency + size * self.per_byte

    def collective(self, ranks, size=0):
        """A barrier, and then a tree of messages."""
        return (ranks > 1) * (COLLECTIVE_NAP + math.log2(ranks) * (self.latency + self.message(size)))


class Work(NamedTuple):
    """An item's seconds and result. `warm` is the seconds of loading that a rank must have done for it."""

    seconds: float
    warm: float
    result: Any


class Batch:
    """The schedule of items that are all known at the start."""

    def __init__(self, count):
        self.items = range(count)

    def ready(self):
        items, self.items = self.items, []
        return items

    def finished(self, item, result):
        pass


class Recording:
    """The CPU seconds of everything that one thread does in `command`.

    Only the first `generations` of each stage are run, if that is given. A replay then goes round and round
    those that follow the founders. In the same way, the command's islands stand for a replay's `islands`.
    """

    def __init__(self, command, islands, generations=None):
        self.islands = islands
        self.steps, self.collectives, self.generations, self.stage = [], [], generations, None
        self.warm = self.shared_out = 0.0
        self.is_warming = False
        hooks = [(Workers, "serve", self._serve), (IslandRunner, "_work", self._round)]
        hooks += [(stage, "evolved", self._evolved) for stage in (recipes, leaders)]
        hooks += [(Workers, "share", self._share)]
        # Each rank loads the kernels, and lays out the rows, for itself.
        for owner, name in (Dispatcher, "compile"), (SearchRows, "_lay_out"), (Rows.levels, "func"):
            hooks.append((owner, name, self._warm_up))
        for owner, name, hook in hooks:
            setattr(owner, name, around(getattr(owner, name), hook))
        began = clock()
        command()
        self.seconds = clock() - began
        assert self.warm and {RECIPES, LEADERS, INTEGERS} <= {part for part, _ in self.steps}, (
            "a hook is idle"
        )

    def replayed(self, ranks, network):
        """The seconds of each part on so many ranks, and those that rank 0 spends on the queue's messages."""
        cluster, parts = Cluster(ranks, network), Counter({SERIAL: self.seconds - self.shared_out})
        parts[SERIAL] += sum(network.collective(ranks, size) for size in self.collectives)
        for part, step in self.steps:
            parts[part] += step(cluster)
        return parts, cluster.handling

    def _timed(self, function, item):
        began, warm = clock(), self.warm
        result = function(item)
        return Work(clock() - began - (self.warm - warm), self.warm, result)

    def _step(self, part, run, replay):
        began, warm = clock(), self.warm
        run()
        self.shared_out += clock() - began
        self.steps.append((part(), lambda cluster: cluster.warmed_to(warm) or replay(cluster)))

    def _serve(self, usual, workers, function, schedule, stop=None):
        done, stage = {}, self.stage

        def recorded(item):
            done[item[:3] if stage else len(done)] = work = self._timed(function, item)
            return work.result

        def repeated(trial):
            later, islands = schedule.stage.generations - 1, len(schedule.state.colonies)
            generation = trial.generation and 1 + (trial.generation - 1) % later
            return done[generation, trial.island % islands, trial.place]

        def replay(cluster):
            if not stage:
                return cluster.queue(Batch(len(done)), done.get)
            empty = Checkpoint(SavedRun("", {}, self.islands))
            job = replace(schedule.job, checkpoint=empty, progress=silent)
            return cluster.queue(IslandSchedule(job, stage), repeated)

        def part():
            return (RECIPES if stage.space else LEADERS) if stage else LADDER if len(done) > 1 else SERIAL

        self._step(part, lambda: usual(workers, recorded, schedule, stop), replay)

    def _round(self, usual, runner, function, *rest):
        done = []
        self._step(
            lambda: INTEGERS,
            lambda: usual(runner, lambda island: done.append(self._timed(function, island)), *rest),
            lambda cluster: cluster.lockstep(itertools.islice(itertools.cycle(done), self.islands)),
        )

    def _evolved(self, usual, job, stage, finish):
        self.stage = stage
        outcome = usual(
            job, stage._replace(generations=min(stage.generations, self.generations or 2**31)), finish
        )
        self.stage = None
        return outcome

    def _share(self, usual, workers, value, *rest):
        self.collectives.append(len(pickle.dumps(value)))
        return usual(workers, value, *rest)

    def _warm_up(self, usual, *given):
        began, nested, self.is_warming = clock(), self.is_warming, True
        result = usual(*given)
        self.warm, self.is_warming = self.warm + (clock() - began) * (not nested), nested
        return result


def around(usual, hook):
    return functools.wraps(usual)(lambda *given: hook(usual, *given))


class Cluster:
    """Simulated ranks with one core each. Rank 0's also runs the queue, for `handling` seconds in all."""

    def __init__(self, ranks, network):
        self.ranks, self.network = ranks, network
        self.warm, self.handling = [0.0] * ranks, 0.0

    def warmed_to(self, warm):
        """Rank 0 has done this much loading in the serial parts."""
        self.warm[0] = max(self.warm[0], warm)

    def seconds(self, rank, work):
        loading, self.warm[rank] = max(work.warm - self.warm[rank], 0), max(work.warm, self.warm[rank])
        return loading + work.seconds

    def lockstep(self, islands):
        """Island i lives on rank i % ranks, and every rank waits for the slowest."""
        loads = Counter()
        for number, work in enumerate(islands):
            loads[number % self.ranks] += self.seconds(number % self.ranks, work)
        return max(loads.values()) + self.network.collective(self.ranks)

    def queue(self, schedule, work_of):
        """The seconds until `schedule` is done. Its own calls, and the pickling, are run and timed."""
        now, tickets = 0.0, itertools.count()
        free, waiting, running = list(reversed(range(self.ranks))), deque(), []

        def on_rank_0(function, *given):
            nonlocal now
            began = clock()
            seconds = function(*given) or 0
            seconds += clock() - began
            now, self.handling = now + seconds, self.handling + seconds

        def post(letter):
            packed = pickle.dumps(letter)
            pickle.loads(packed)
            return self.network.message(len(packed))

        def hand_out():
            while free and waiting:
                rank, item = free.pop(), waiting.popleft()
                if rank:
                    on_rank_0(post, item)
                end = now + self.seconds(rank, work_of(item)) + QUEUE_NAP * bool(rank)
                heapq.heappush(running, (end, next(tickets), rank, item, self.handling))

        on_rank_0(lambda: waiting.extend(schedule.ready()))
        hand_out()
        while running:
            end, ticket, rank, item, handled = heapq.heappop(running)
            if not rank and handled < self.handling:
                # The queue has taken this much of the core from rank 0's own item.
                heapq.heappush(running, (end + self.handling - handled, ticket, rank, item, self.handling))
                continue
            now = max(now, end)
            if rank:
                on_rank_0(post, work_of(item).result)
            free.append(rank)
            hand_out()
            on_rank_0(schedule.finished, item, work_of(item).result)
            on_rank_0(lambda: waiting.extend(schedule.ready()))
            hand_out()
        assert getattr(schedule, "is_done", True)
        return now + 2 * self.network.collective(self.ranks)
