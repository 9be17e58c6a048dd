"""DE's settings as the kernels read them, for genes of any meaning."""

import numpy as np

from ..kernels import variation
from ..kernels.packing import gene_rows
from ..kernels.variation import Population, Rule
from ..settings import Settings
from ..strategies import STRATEGIES


def rule_for(settings: Settings, island: int, limit: int) -> Rule:
    """An island's strategy, for genes from `-limit` to `limit - 1`. Islands take turns at the strategies."""
    strategy, textbook = (
        STRATEGIES[settings.strategy[island % len(settings.strategy)]],
        settings.preset.textbook,
    )
    crossover = variation.BINOMIAL if settings.crossover == "binomial" else variation.EXPONENTIAL
    return Rule(
        base=strategy.base,
        differences=np.array(strategy.differences, np.int64),
        picks=strategy.picks,
        crossover=crossover if strategy.crosses else variation.NO_CROSSOVER,
        k=round(settings.k * variation.MILLE),
        limit=limit,
        wraps=textbook,
        adapts_f=not textbook and settings.f is None,
        adapts_cr=not textbook and settings.cr is None,
    )


def first_rates(settings: Settings) -> tuple[float, float]:
    """F and CR."""
    return 0.5 if settings.f is None else settings.f, 0.7 if settings.cr is None else settings.cr


def blank_population(settings: Settings, genes: int) -> Population:
    size = settings.members
    return Population(
        gene_rows(size, genes), np.zeros(size, np.int64), np.tile(first_rates(settings), (size, 1))
    )


def trials_for(
    settings: Settings, rule: Rule, members: Population, genes: int, random: np.ndarray
) -> Population:
    """One trial for each member, by mutation and crossover."""
    trials = blank_population(settings, genes)
    variation.make_trials(rule, genes, members, trials, np.zeros(variation.ROLES, np.int64), random)
    return trials
