"""Differential evolution of whole networks."""

from typing import NamedTuple

import numpy as np

from .forward import find_starts
from .lanes import call_back
from .losses import Objective, add_network_losses
from .target import kernel
from .variation import Population, Rule, best_of, propose, select


class Workspace(NamedTuple):
    """One thread's scratch arrays.

    `add_up` is 0, or the address of a function that sums `trials.losses` over the ranks.
    """

    trials: Population
    starts: np.ndarray
    bounds: np.ndarray
    roles: np.ndarray
    scratch: np.ndarray
    add_up: int


@kernel
def evolve(
    objective: Objective,
    rule: Rule,
    members: Population,
    random: np.ndarray,
    work: Workspace,
    generations: int,
    goal: int,
) -> int:
    """Run until `generations` are done or a member's loss is down to `goal`, and give the number done.

    With 0 generations, measure the members, whose losses must be `NO_BOUND`, into `work.trials.losses`.
    """
    layout, trials = objective.layout, work.trials
    measured = trials.genes if generations else members.genes
    for generation in range(max(generations, 1)):
        if generations:
            if members.losses[best_of(members.losses)] <= goal:
                return generation
            propose(rule, layout.outputs * layout.units * layout.fan_in, members, trials, work.roles, random)
        for index in range(len(measured)):
            find_starts(layout, measured[index], work.starts[index])
            trials.losses[index] = 0
        add_network_losses(objective, measured, work.starts, members.losses, trials.losses, work.scratch)
        if work.add_up:
            call_back(work.add_up)
        if generations:
            select(members, trials)
    return generations
