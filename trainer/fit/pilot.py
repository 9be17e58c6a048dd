"""From a chosen recipe to the shape and the scale that all the islands must agree on."""

from dataclasses import dataclass

import numpy as np
from msgspec.structs import replace

from ...model import Link
from ..data.thresholds import ranked_links
from ..data.training_set import TrainingSet
from ..job import Job
from .classical import fit_by_rule
from .gradient import Descent, choose_gain
from .hyperparameters import Hyperparameters, Selection, follow, select_features, steps_for, with_features

# With no fit to take a gain from, a full-scale weight on one deviation of an input is worth this logit.
_BLIND_GAIN = 2.0
# A weight must earn this share of the loss that falls to it, but never more than so many nats.
_PRICE_SHARE, _MAX_PRICE = 0.4, 2.0


@dataclass(frozen=True, eq=False)
class Pilot:
    """The outcome of a first fit on all rows. `loss` is its mean loss, and `penalty` its total weight decay.

    `noise` is a regression's typical error. Its squared errors over `noise**2` count as nats.
    """

    recipe: Hyperparameters
    selection: Selection
    gain: float
    loss: float
    penalty: float
    noise: float = 1.0

    def price(self, rows: int) -> float:
        """What a non-zero weight costs, in the units of the total loss."""
        share = _PRICE_SHARE * (self.loss * rows + self.penalty) / self.selection.shape.weights
        return min(share, _MAX_PRICE * self.noise**2)


def fit_pilot(job: Job, training_set: TrainingSet, recipe: Hyperparameters) -> Pilot:
    settings, template, examples = job.settings, training_set.template, training_set.searched

    def pilot(_: None) -> list[float]:
        rng = job.stream("pilot")
        links = ranked_links(examples, settings.seed) if recipe.links else []
        chosen = select_features(recipe, template, links, examples, rng)
        shape, own = chosen.shape, examples.select(chosen.inputs)
        gain, loss, penalty = _BLIND_GAIN, 1 / 32, 0.0
        if settings.preset.start == "rule":
            gain = choose_gain(fit_by_rule(shape, own, settings, rng), own)
        elif settings.preset.start == "adam":
            descent = Descent(shape, own, rng)
            network = follow(recipe, descent, steps_for(len(own), shape.weights))
            gain, loss = choose_gain(network, own), descent.loss(network.weights)
            penalty = recipe.decay * float((network.weights**2).sum()) / 2
        gain = training_set.gain or gain
        pairs = [number for link in shape.links for number in (chosen.inputs[link.source], link.threshold)]
        return list(map(float, [gain, loss, penalty, shape.inputs, *chosen.inputs, *pairs]))

    name = f"pilot {recipe}"
    gain, loss, penalty, count, *numbers = job.remembered(pilot, {name: None}, essential=True)[name]
    inputs, pairs = np.split(np.array(numbers, int), [int(count)])
    whole = replace(template, links=tuple(Link(*pair) for pair in pairs.reshape(-1, 2).tolist()))
    shape = with_features(whole, np.append(inputs, np.arange(whole.inputs, whole.fan_in - 1)))
    return Pilot(recipe, Selection(replace(shape, orders=recipe.orders), inputs), gain, loss, penalty)
