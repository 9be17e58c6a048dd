"""Every training option, once: the command line and the estimators are both made from this list."""

import numbers
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field, fields, replace
from os import PathLike
from typing import TYPE_CHECKING, Any

from ..support import limits
from ..support.errors import InputError, require_between
from .methods import CLASSICAL_RULES, DEFAULT, GRADIENT, METHODS, Method
from .strategies import STRATEGIES

if TYPE_CHECKING:
    from ..model import Model

WEIGHT_BITS = 6
# These say which frozen core a budget is for.
CORE_OPTIONS = "raw_inputs", "no_scores", "stages"
_MOST_DEPTH = 8
# These ask for none of what the mode lacks.
_HONOURED_ANYWAY = {"generations": 0, "jitter": 0, "migrate": "never"}


def _option(default: Any, kind: Any, help: str, low: float = 0, high: float = 2**31 - 1) -> Any:
    """`kind` is a type, or a tuple of choices. `low` and `high` bound a number."""
    return field(default=default, metadata={"kind": kind, "help": help, "low": low, "high": high})


@dataclass(kw_only=True, repr=False, eq=False)
class Options:
    """The training options. One that is None takes the value that suits the method and the table."""

    orders: str | int | Sequence[int] = _option(
        "auto", str, "The terms' orders, such as 2 or 1,2,3; auto to search; ridge to grow 1,2,3,... in turn."
    )
    links: int | None = _option(
        None,
        int,
        "At most this many thresholds, and no gates. Default: searched with auto orders, else none.",
        0,
        limits.MAX_LINKS,
    )
    weight_bits: int | None = _option(None, int, f"Width of a weight. Default: {WEIGHT_BITS}.", 2, 8)
    input_bits: int | None = _option(None, int, "Width of an input. Default: 8, or more if that pays.", 1, 16)
    max_weights: int | None = _option(None, int, "Use at most this many weights, and as many operands.", 2)
    max_luts: int | None = _option(None, int, "Train for a frozen core of at most this many LUT4s.", 1)
    max_cells: int | None = _option(
        None, int, "Train for a frozen core of at most this many packed iCE40 logic cells.", 1
    )
    raw_inputs: bool = _option(False, bool, "Count a frozen core that takes integer columns as they are.")
    no_scores: bool = _option(False, bool, "Count a frozen core that gives only the class.")
    stages: int | None = _option(
        None, int, "Count a frozen core with this pipeline; 0 is combinational.", 0, 64
    )
    effort: int | None = _option(
        None,
        int,
        "Search this many times as long. The model is the same on any number of ranks.",
        1,
        limits.MAX_EFFORT,
    )
    like: "str | PathLike[str] | Model | None" = _option(
        None,
        str,
        "Keep this model's columns, classes and encoding, and fit the core that was written for it.",
    )
    capacity: str | int | None = _option(
        None, str, "With --like, the --capacity that the core was written with."
    )
    class_weight: str | Mapping[Any, float] | None = _option(
        None, ("balanced",), "Make every class count equally."
    )
    split: str = _option(
        "auto",
        ("auto", "random", "ordered"),
        "How rows are held out and validated. auto takes stretches where neighbouring rows are alike, and "
        "else single rows. ordered takes the last rows.",
    )
    raw_range: str | Sequence[int] | None = _option(
        None, str, "What integer columns can hold, such as 0:4095. It sets the ports of --raw-inputs."
    )
    method: str = _option(
        "default",
        tuple(METHODS),
        "default: DE of gradient fits. thesis: plain DE from a random start. gradient: no DE.",
    )

    decay: float | None = _option(None, float, "Weight decay, against the total loss. Default: searched.")
    jitter: float | None = _option(
        None, float, "Noise on the inputs in the gradient fit, in deviations. Default: searched.", 0, 10
    )
    weight_cost: float = _option(1.0, float, "A factor on the price of size.", 0, 1000)
    start: str = _option("gradient", ("gradient", "random"), "Where the default method's DE starts.")
    rule: str | None = _option(
        None,
        ("adam", "randomised", "asynchronous", "simultaneous"),
        "The gradient method's rule. Default: adam, or asynchronous if --activation is given.",
    )
    activation: str | None = _option(
        None,
        ("binary", "analog"),
        "Threshold outputs (Type II error) or tanh (Type I), for the thesis method and the classical rules.",
    )
    learning_rate: float | None = _option(None, float, "The classical rules' eta.", 1e-12, 100)
    epochs: int | None = _option(None, int, "Passes over the rows in a gradient fit.", 1, 20_000)

    population: int | None = _option(None, int, "Members of each island. Default: 8; thesis: 40.", 3, 10_000)
    generations: int | None = _option(
        None, int, "Of integer weights. Default: up to 20 or 100 for each unit; thesis: 1,000."
    )
    strategy: str | Sequence[str] = _option(
        "best/1", str, f"One of {', '.join(STRATEGIES)}. Islands take turns at a list with commas."
    )
    crossover: str = _option("binomial", ("binomial", "exponential"), "How a trial takes the mutant's genes.")
    f: float | None = _option(None, float, "DE's F. Default: adapted; thesis: 0.5.", 0, 2)
    cr: float | None = _option(None, float, "DE's CR. Default: adapted; thesis: 0.7.", 0, 1)
    k: float = _option(0.5, float, "current-to-rand/1's K.", 0, 2)
    target_error: float = _option(0.0, float, "The thesis method stops at this mean error for each row.")

    islands: int | None = _option(
        None, int, "Default: 2, and more with --effort; thesis: one for each MPI rank and thread.", 1, 2**16
    )
    migrate: str | None = _option(
        None, ("periodic", "chance", "stagnation", "never"), "When. Default: periodic; thesis: chance."
    )
    interval: int | None = _option(
        None, int, "Generations between migrations. Default: 2 for whole models, 20 for integer weights.", 1
    )
    phi: float = _option(0.05, float, "The chance of migrating in a generation.", 0, 1)
    topology: str | None = _option(
        None, ("ring", "hypercube", "torus", "random"), "Where migrants go. Default: hypercube; thesis: ring."
    )
    migrants: int = _option(1, int, "Members sent to each neighbour.", 1)
    emigrants: str = _option("best", ("best", "random"), "Who leaves.")
    replace: str = _option("worst", ("worst", "random"), "Who is replaced. An island's best never is.")
    asynchronous: bool = _option(False, bool, "No rank waits for another. Runs are then not repeatable.")
    master_worker: bool = _option(False, bool, "Ranks hold shares of the rows, and add up their losses.")

    checkpoint: str | PathLike[str] | None = _option(None, str, "Save progress here, and resume from it.")
    time_limit: float | None = _option(None, float, "Stop after these seconds, and keep the best so far.")


@dataclass(kw_only=True, eq=False)
class Settings(Options):
    """The options of one run, with its seed and its threads."""

    seed: int = _option(0, int, "The same seed gives the same model.", 0, 2**63 - 1)
    jobs: int | None = _option(None, int, "Threads. Default: one for each core; under MPI, one a rank.", 1)

    def checked(self) -> "Settings":
        """These settings in one spelling, or an `InputError` that names the wrong one."""
        values = {option.name: _checked(option, getattr(self, option.name)) for option in fields(self)}
        spelled = {
            "orders": _orders(self.orders),
            "strategy": _strategies(self.strategy),
            "raw_range": _raw_range(self.raw_range),
            "capacity": None if self.capacity is None else str(self.capacity),
            "weight_bits": values["weight_bits"] or (WEIGHT_BITS if self.like is None else None),
        }
        settings = Settings(**values | spelled)
        if settings.preset is GRADIENT and settings.activation and not settings.rule:
            settings = replace(settings, rule="asynchronous")
        settings._refuse_clashes()
        settings.refuse_ignored(area=bool(settings.max_area))
        settings.topology = settings.topology or settings.preset.topology
        return settings

    @property
    def preset(self) -> Method:
        return METHODS[self.method] if self.rule in (None, "adam") else CLASSICAL_RULES

    @property
    def max_area(self) -> int | None:
        return self.max_cells or self.max_luts

    @property
    def members(self) -> int:
        return self.population or self.preset.population

    @property
    def depth(self) -> float:
        """The factor on the search's generations. The rest of the effort buys islands."""
        return min((self.effort or 1) ** 0.5, _MOST_DEPTH)

    @property
    def islands_for_effort(self) -> int:
        return round(self.preset.islands * (self.effort or 1) / self.depth)

    def ignored(self, area: bool) -> dict[str, str]:
        """The options that this way of training has no use for, each with the mode that is the reason."""
        return (
            dict.fromkeys(self.preset.ignores, self.preset.name)
            | dict.fromkeys(["epochs"] * (self.start == "random"), "a random start")
            | dict.fromkeys(["start"] * area, "--max-cells, --max-luts or --pareto")
        )

    def refuse_ignored(self, area: bool) -> None:
        """Refuse an option that would not be honoured. `area` is training for a frozen core."""
        if area and self.preset is not DEFAULT:
            raise InputError("--max-cells, --max-luts and --pareto need the default method")
        if area and self.like is not None:
            raise InputError(
                "--like trains for a flashable core, and --max-cells, --max-luts and --pareto for a frozen one"
            )
        honoured = {"strategy": ("best/1",), "topology": self.preset.topology, **_HONOURED_ANYWAY}
        for name, mode in self.ignored(area).items():
            usual = getattr(Settings, name)
            if getattr(self, name) not in (usual, honoured.get(name, usual)):
                raise InputError(f"--{name.replace('_', '-')} has no effect with {mode}; leave it out")

    def refuse_core_options(self) -> None:
        """Where no frozen core is counted."""
        for name in CORE_OPTIONS:
            if getattr(self, name) != getattr(Settings, name):
                raise InputError(
                    f"--{name.replace('_', '-')} says which core --max-cells or --max-luts counts; give one of "
                    "those, or leave it for `pisigma verilog`"
                )

    def _refuse_clashes(self) -> None:
        needed = 1 + max(STRATEGIES[name].picks for name in self.strategy)
        for clash, message in (
            (self.members < needed, f"this strategy needs a population of at least {needed}"),
            (self.migrants >= self.members, "migrants must be fewer than the population"),
            (self.rule and METHODS[self.method] is not GRADIENT, "a rule is for the gradient method"),
            (
                self.activation and not self.preset.textbook,
                "activation is for the thesis method and the classical gradient rules",
            ),
            (
                self.learning_rate and self.preset is not CLASSICAL_RULES,
                "learning_rate is for the classical gradient rules",
            ),
            (self.max_cells and self.max_luts, "give --max-cells or --max-luts, not both"),
            (self.asynchronous and self.master_worker, "master_worker has no asynchronous form"),
            (self.capacity and self.like is None, "--capacity says which core --like must fit; give both"),
        ):
            if clash:
                raise InputError(message)


def _checked(option: Any, value: Any) -> Any:
    kind: Any = option.metadata["kind"]
    if kind is str or all(part is None for part in (value, option.default)):
        return value
    if option.name == "class_weight" and isinstance(value, Mapping):
        for weight in value.values():
            require_between("a class's weight", weight, 1e-9, 1e9)
        return {str(label): float(weight) for label, weight in value.items()}
    if isinstance(kind, tuple):
        if not isinstance(value, str) or value not in kind:
            raise InputError(f"{option.name} must be one of {', '.join(kind)}, not {value!r}")
        return value
    if kind is not bool:
        if not issubclass(type(value), numbers.Integral if kind is int else numbers.Real):
            raise InputError(
                f"{option.name} must be {'an integer' if kind is int else 'a number'}, not {value!r}"
            )
        require_between(option.name, kind(value), option.metadata["low"], option.metadata["high"])
    return kind(value)


def _items(value: Any) -> list[str]:
    parts = value if hasattr(value, "__iter__") and not isinstance(value, str) else str(value).split(",")
    return [str(part).strip().lower() for part in parts]


def _orders(value: Any) -> str | tuple[int, ...]:
    items = _items(value)
    if items in (["auto"], ["ridge"]):
        return items[0]
    if not all(item.isdecimal() for item in items):
        raise InputError(f"orders must be auto, ridge, or integers such as 1,2,3, not {value!r}")
    require_between("the number of terms", len(items), 1, limits.MAX_TERMS)
    for item in items:
        require_between("a term's order", int(item), 1, limits.MAX_ORDER)
    return tuple(map(int, items))


def _strategies(value: Any) -> tuple[str, ...]:
    items = _items(value)
    if not items or not set(items) <= set(STRATEGIES):
        raise InputError(f"strategy must be among {', '.join(STRATEGIES)}, not {value!r}")
    return tuple(items)


def _raw_range(value: Any) -> tuple[int, int] | None:
    if value is None:
        return None
    try:
        low, high = (int(str(end), 0) for end in (value.split(":") if isinstance(value, str) else value))
    except (TypeError, ValueError):
        low = high = 0
    if not -(2**31) <= low < high < 2**32:
        raise InputError(f"raw_range must be LO:HI, two rising 32-bit integers such as 0:4095, not {value!r}")
    return low, high
