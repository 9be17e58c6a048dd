"""A recipe of hyperparameters, and the float network that following it on some rows gives."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np
from msgspec.structs import replace

from ...model import DenseNetwork, Link, Shape
from ..data.examples import Examples
from .gradient import BATCH_ROWS, FLOAT_RATE, Descent, FloatNetwork, random_weights

_KEPT_EACH_ROUND = 0.55


@dataclass(frozen=True, order=True)
class Hyperparameters:
    """A network's size and regularisation.

    Of all the inputs and the best `links` links, `features` are kept. `grown` adds terms one by one.
    """

    orders: tuple[int, ...]
    links: int
    features: int
    decay: float
    jitter: float
    grown: bool = False

    def __str__(self) -> str:
        """The name under which a checkpoint holds its results."""
        return repr(self).replace(type(self).__name__, "Recipe")

    @property
    def noise(self) -> dict[str, Any]:
        """`Descent.run`'s options. A link far from its threshold would feel no noise, so it gets its own."""
        return {"jitter": self.jitter, "link_jitter": min(7 * self.jitter, 0.28)}

    def weights(self, outputs: int) -> int:
        return outputs * sum(self.orders) * (1 + self.features)


@dataclass(frozen=True, eq=False)
class Selection:
    """A shape, and which of the table's inputs it reads."""

    shape: Shape
    inputs: np.ndarray


def with_features(shape: Shape, features: np.ndarray) -> Shape:
    """The shape with only these features, numbered as inputs and then links. A link needs its source."""
    place = {int(old): new for new, old in enumerate(features[features < shape.inputs])}
    links = [shape.links[index - shape.inputs] for index in features[len(place) :]]
    return replace(
        shape,
        inputs=len(place),
        links=tuple(Link(place[link.source], link.threshold) for link in links),
        flags=tuple(place[flag] for flag in shape.flags if flag in place),
    )


def steps_for(rows: int, weights: int) -> int:
    """Steps for a trial fit: 40 epochs within bounds. A small network is cheap, so it gets up to 600."""
    batches = rows / BATCH_ROWS
    return int(np.clip(max(40 * batches, min(1e6 / weights, 600 * batches)), 600, 6000))


def select_features(
    recipe: Hyperparameters,
    template: Shape,
    links: Sequence[Link],
    examples: Examples,
    rng: np.random.Generator,
) -> Selection:
    """Drop the least useful features a share at a time, under a penalty that pushes them towards zero."""
    shape = replace(template, orders=recipe.orders, links=tuple(links[: recipe.links]))
    inputs = np.arange(shape.inputs)
    weights = random_weights(shape, rng)
    while shape.fan_in - 1 > recipe.features:
        descent, decays = Descent(shape, examples.select(inputs), rng), recipe.decay
        steps = steps_for(len(examples), shape.weights) // 12
        sizes = np.zeros(shape.fan_in)
        for _ in range(3):
            weights = descent.run(weights, steps, FLOAT_RATE, decays, **recipe.noise)
            sizes = np.sqrt((weights**2).sum(axis=(0, 1))) + 1e-4
            decays = recipe.decay + np.sqrt(len(examples)) / 6 / sizes * (np.arange(shape.fan_in) > 0)
        count = max(recipe.features, int(_KEPT_EACH_ROUND * (shape.fan_in - 1)))
        features = most_useful(shape, sizes[1:] * descent.deviations[1:], count)
        inputs, weights = inputs[features[features < shape.inputs]], weights[..., np.append(0, features + 1)]
        shape = with_features(shape, features)
    return Selection(shape, inputs)


def most_useful(shape: Shape, usefulness: np.ndarray, count: int) -> np.ndarray:
    chosen: set[int] = set()
    for feature in np.argsort(-usefulness, kind="stable").tolist():
        needed = {feature, shape.links[feature - shape.inputs].source if feature >= shape.inputs else feature}
        if len(chosen) + len(needed - chosen) <= count:
            chosen |= needed
    return np.array(sorted(chosen))


def follow(
    recipe: Hyperparameters, descent: Descent, steps: int, batch_rows: int = BATCH_ROWS
) -> FloatNetwork:
    shape = descent.shape
    options: dict[str, Any] = recipe.noise | {"batch_rows": batch_rows}
    start = random_weights(shape, descent.rng)
    weights = np.zeros_like(start) if recipe.grown else start
    # A ridge polynomial network fits each new term to what the earlier, fixed ones leave.
    for term in shape.terms if recipe.grown else ():
        free = np.isin(np.arange(shape.units), term)[:, None]
        weights = descent.run(
            weights + start * free, steps // 2, FLOAT_RATE, recipe.decay, free=free, **options
        )
    return FloatNetwork(shape, descent.run(weights, steps, FLOAT_RATE, recipe.decay, **options))


def without_unused_features(network: DenseNetwork) -> tuple[DenseNetwork, np.ndarray]:
    """The same function without the inputs and links that no weight reads, and the inputs that are left."""
    shape = network.shape
    used = np.count_nonzero(network.weights[..., 1:], axis=(0, 1)) > 0
    used[[link.source for link, on in zip(shape.links, used[shape.inputs :], strict=True) if on]] = True
    used[0] |= not used.any()
    features = np.flatnonzero(used)
    smaller = DenseNetwork(with_features(shape, features), network.weights[..., np.append(0, features + 1)])
    return smaller, features[features < shape.inputs]
