"""A quick fit that shows how much of the label an encoding lets through."""

import itertools
import math

import numpy as np

from ...model import Encoder, Shape
from ..data.examples import Examples
from ..data.thresholds import ranked_links
from .gradient import Descent, Rows
from .plain import logits_for, plain_fit

_LINKS, _STEPS = 8, 600
_MAX_DEGREE, _MAX_MONOMIALS, _ROWS_EACH = 7, 130, 5


def probe(
    encoder: Encoder, training: Examples, held: Examples, rng: np.random.Generator, has_links: bool
) -> np.ndarray:
    """Logits for the `held` rows, from a network that has thresholds if the model may."""
    links, classes = ranked_links(training, 0)[:_LINKS] if has_links else [], training.task.classes
    inputs = training.inputs.shape[1]
    shape = Shape.create(inputs, classes, (1, 2), input_bits=encoder.input_bits, links=links)
    network = plain_fit(
        shape, Descent(Rows(training, encoder.input_bits), rng, 0.22 if classes else 0.03), _STEPS
    )
    answers = [logits_for(network, held, encoder.input_bits)]
    if not classes:
        # A short descent stops far above the error that an input's last bits make. Least squares does not.
        most = min(_MAX_MONOMIALS, len(training) // _ROWS_EACH)
        degrees = [d for d in range(1, _MAX_DEGREE + 1) if math.comb(inputs + d, d) <= most]
        answers += [_polynomial(training, held, d) for d in degrees if d <= 3 or d == degrees[-1]]
    return min(answers, key=held.risk)


def _polynomial(training: Examples, held: Examples, degree: int) -> np.ndarray:
    inputs = np.vstack([training.inputs, held.inputs]).astype(np.float64)
    factors = np.vstack([np.ones(len(inputs)), (inputs / np.abs(inputs).max(axis=0).clip(min=1)).T])
    chosen = itertools.combinations_with_replacement(range(len(factors)), degree)
    seen, unseen = np.split(np.array([factors[[*own]].prod(axis=0) for own in chosen]).T, [len(training)])
    weighted = seen.T * training.weights
    ridge = 1e-12 * len(training) * np.eye(len(weighted))
    return unseen @ np.linalg.solve(weighted @ seen + ridge, weighted @ training.labels)[:, None]
