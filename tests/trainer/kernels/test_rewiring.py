"""The annealing's own idea of a netlist, against the reference and against its limits."""

import numpy as np
import pytest

from pisigma.model import Encoder, Number, Shape, decide
from pisigma.trainer.data.examples import Examples
from pisigma.trainer.fit.budget import AreaBudget
from pisigma.trainer.kernels.netlist import PINS
from pisigma.trainer.wiring.annealing import Annealing
from pisigma.trainer.wiring.pool import Pool
from pisigma.trainer.wiring.recipe import TALLIES, Wiring
from pisigma.trainer.wiring.signals import Signals
from pisigma.trainer.wiring.source import Source


def annealed(seed):
    rng = np.random.default_rng(seed)
    classes, tally, rows = int(rng.integers(2, 6)), seed % 4, 2048
    x = rng.integers(0, 256, (4, rows))
    labels = (x[0] + x[1] // 2 + rng.integers(40, size=rows)) // 60 % classes
    encoder = Encoder(8, tuple(Number(f"x{place}", 128, 1, 0, (0, 255)) for place in range(4)))
    template = Shape.create(4, classes, (1,))
    source = Source.of(encoder, list(x), Examples(x.T, labels, np.ones(rows), template.task))
    signals, inputs = Signals(source, 0, None), source.inputs(source.values)
    labelled = np.packbits(labels == np.arange(classes)[:, None], axis=1, bitorder="little")
    pool, cells = (
        Pool(signals.columns(inputs), labelled.view(np.int64)),
        classes * int(TALLIES[tally].cells) + 8,
    )
    budget = AreaBudget(template=template, rows=rows, size=cells, counts_cells=True, scores=False)
    annealing = Annealing(Wiring(tally=tally, noise=0), signals, budget, cells, 1, rng)
    annealing.run(pool, 40, range(40))
    annealing.settle(pool)
    return annealing, pool, inputs.T, labels


@pytest.mark.parametrize("seed", range(8))
def test_the_kernel_and_the_lowered_network_agree(seed):
    annealing, pool, inputs, labels = annealed(seed)
    network, classes = annealing.network(), len(pool.labels)
    scores = network.scores(inputs)
    starts = 0.5 * np.arange(classes) / classes
    logits = annealing.voters.nats * (scores - starts if classes > 2 else np.c_[0 * scores, scores])
    chances = np.exp(logits)[np.arange(len(labels)), labels] / np.exp(logits).sum(axis=1)
    assert annealing.merit(pool) == pytest.approx(1 - chances.mean(), rel=1e-3)
    assert np.mean(decide(scores) == labels) > np.bincount(labels).max() / len(labels) + 0.1
    assert annealing.budget.area(network, annealing.signals.source.encoder) <= annealing.budget.size
    depths = {}
    for number, gate in enumerate(network.features[1:], 1):
        assert len(gate.bits) <= PINS
        depths[number] = (len(gate.bits) > 1) + max((depths[wire] for wire in gate.wires), default=0)
    assert max(depths.values()) <= annealing.depth


def test_each_comparator_is_a_threshold_on_one_input():
    signals = annealed(0)[0].signals
    values = np.arange(256)
    bits = {signal: values >> place & 1 for signal, (_, place) in enumerate(signals.bits, 1)} | {
        0: 0 * values
    }
    assert {len(gates) for gates in signals.comparators} == {1, 2, 3}
    for gates in signals.comparators:
        assert len({signals.bits[pin - 1][0] for pin in gates[:, :PINS].flat if pin > 0}) == 1
        for *pins, table in gates.tolist():
            bits[-1] = table >> sum(bits[pin] << place for place, pin in enumerate(pins)) & 1
        assert (np.diff(bits[-1]) >= 0).all() and (bits[-1][0], bits[-1][-1]) == (0, 1)
