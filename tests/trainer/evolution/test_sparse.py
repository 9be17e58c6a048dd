"""DE of sparse integer networks, against the reference model."""

from dataclasses import replace

import numpy as np
import pytest
from float_support import random_examples, random_floats, reference_of

from pisigma.model import Arithmetic
from pisigma.model.task import task_of
from pisigma.trainer.evolution.objective import row_weights
from pisigma.trainer.evolution.sparse import Prices, SparseEvolution
from pisigma.trainer.fit.gradient import Scale
from pisigma.trainer.fit.lowering import Rounded
from pisigma.trainer.kernels.descent import ABOVE
from pisigma.trainer.settings import Settings

ARITHMETIC = Arithmetic.standard(4, 8)
SCALE = Scale(ARITHMETIC, 2.0**-ARITHMETIC.product_shift)


def taught(classes, price=0.0, fits=None, blur=3, shift=0, **options):
    """An evolution and its island. They start from the labels' own network, with some errors added."""
    rng, task = np.random.default_rng(classes), task_of(classes)
    network, examples = random_floats(rng, 5, task.outputs), random_examples(rng, 2000, 5, task)
    count = len(network.weights)
    truth = network.with_values(rng.integers(-4, 5, count))
    logits = reference_of(Rounded(truth, SCALE), task).scores(examples.inputs) * SCALE.step
    labels = logits[:, 0] if not classes else logits.argmax(axis=1) if classes > 2 else (logits[:, 0] > 0) * 1
    weights, nat = row_weights(examples.weights)
    start = truth.with_values(truth.weights + rng.integers(-blur, blur + 1, count))
    start = replace(start, gates=start.gates + shift * (np.arange(3) == ABOVE).astype(np.int32))
    prices = Prices(np.full(count, price), np.array(ARITHMETIC.weight_range) != 0, np.zeros(count), 0, 0)
    examples, settings = replace(examples, labels=labels), Settings(**options).checked()
    evolution = SparseEvolution(
        Rounded(start, SCALE),
        replace(examples, weights=weights),
        examples.inputs,
        nat,
        1,
        prices,
        settings,
        fits,
    )
    island = evolution.found(0, evolution.first, rng)
    evolution.measure(island)
    return evolution, island, examples


@pytest.mark.parametrize("classes", [0, 2, 4])
def test_every_members_loss_is_the_reference_models_plus_its_price(classes):
    evolution, island, examples = taught(classes, price=0.5, shift=1)
    first = island.loss
    for _ in range(3):
        evolution.advance(island, 10)
    assert island.loss < first and len(set(island.members.losses)) > 1
    for genes, loss in zip(island.members.genes, island.members.losses, strict=True):
        network = reference_of(evolution.network(genes), examples.task)
        nats = examples.loss(network.scores(examples.inputs) * SCALE.step) * examples.weights.sum()
        assert loss / evolution.nat == pytest.approx(nats + 0.5 * network.nonzero_weights, rel=1e-3, abs=0.5)


@pytest.mark.parametrize("classes", [0, 2, 4])
def test_a_sweep_never_raises_the_whole_loss(classes):
    """The kernel's loss against cached sums is nearly exact, so a fault in either shows as a rise."""
    evolution, island, _ = taught(classes, price=0.5)
    curve = [island.loss]
    for _ in range(20):
        evolution.advance(island, 5)
        curve.append(island.loss)
    assert np.diff(curve).max() < 0.005 * curve[0] and curve[-1] < 0.7 * curve[0]
    assert len(np.unique(island.members.rates)) > 2


def test_thresholds_move_back_to_their_places():
    evolution, island, _ = taught(0, blur=0, shift=2)
    first = island.loss
    for _ in range(8):
        evolution.advance(island, 1)
    assert island.loss < first / 4
    assert np.median(island.best[len(evolution.start.integers.weights) : evolution.genes]) == -2


@pytest.mark.parametrize(("policy", "leavers"), [({}, 1), ({"migrants": 3}, 3), ({"emigrants": "random"}, 8)])
def test_every_member_that_may_migrate_is_within_the_budget(policy, leavers):
    def fits(network):
        return network.integers.weights.sum() % 2 == evolution.start.integers.weights.sum() % 2

    evolution, island, _ = taught(2, fits=fits, **policy)
    first = island.loss
    for _ in range(6):
        evolution.advance(island, 2)
        best = island.members.losses.argsort(kind="stable")[:leavers]
        assert all(fits(evolution.network(genes)) for genes in island.members.genes[best])
    assert island.loss < first


def test_a_start_that_is_over_the_budget_stays_as_it_is():
    evolution, island, _ = taught(2, fits=lambda _: False)
    evolution.advance(island, 2)
    assert (island.best[: evolution.genes] == evolution.first).all()
