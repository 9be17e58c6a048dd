"""The training methods, as presets of the one trainer."""

from dataclasses import dataclass, replace
from typing import Literal

MIGRATION_OPTIONS = (
    "migrate",
    "interval",
    "phi",
    "topology",
    "migrants",
    "emigrants",
    "replace",
    "asynchronous",
)
_EVOLUTION_OPTIONS = "population", "generations", "strategy", "crossover", "f", "cr", "k", "master_worker"


@dataclass(frozen=True, kw_only=True)
class Method:
    """A way to train: where weights start, how they evolve, and the defaults that suit that.

    A `textbook` method trains one term on the thesis's loss, with no regularisation to search for.
    `ignores` lists the options that the method has no use for.
    """

    name: str
    start: Literal["adam", "rule", "random"] = "adam"
    evolves: Literal["units", "networks"] | None = None
    textbook: bool = False
    population: int = 8
    islands: int = 2
    migrate: str = "periodic"
    topology: str = "hypercube"
    ignores: tuple[str, ...] = ()


DEFAULT = Method(name="the default method", evolves="units", ignores=("target_error",))
THESIS = Method(
    name="the thesis method",
    start="random",
    evolves="networks",
    textbook=True,
    population=40,
    islands=1,
    migrate="chance",
    topology="ring",
    ignores=("decay", "jitter", "epochs", "weight_cost", "start", "effort"),
)
GRADIENT = Method(
    name="the gradient method",
    ignores=("start", "target_error", *_EVOLUTION_OPTIONS, *MIGRATION_OPTIONS),
)
CLASSICAL_RULES = replace(
    GRADIENT,
    name="a classical rule",
    start="rule",
    textbook=True,
    ignores=(*GRADIENT.ignores, "decay", "jitter", "weight_cost", "effort"),
    islands=4,
)
METHODS = {"default": DEFAULT, "thesis": THESIS, "gradient": GRADIENT}
