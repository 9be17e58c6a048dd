"""The boosted trees that find gates, against a plain search of every split."""

import numpy as np
import pytest

from pisigma.model.task import task_of
from pisigma.trainer.data.examples import Examples
from pisigma.trainer.fit.floats import FloatNetwork
from pisigma.trainer.fit.gates import found_gates
from pisigma.trainer.fit.gradient import Descent, Rows
from pisigma.trainer.kernels import trees

ROWS, INPUTS = 300, 4


def holds(gate, inputs):
    literals = [(inputs[:, source] > above) == (sense > 0) for source, above, sense in gate if sense]
    return np.all(literals, axis=0)


def merit(slopes, bends, rows):
    return slopes[rows].sum() ** 2 / (bends[rows].sum() + trees._RIDGE)


@pytest.mark.parametrize("bits", [2, 5, 8, 12])
def test_each_node_takes_the_best_split_of_its_rows(bits):
    rng, top = np.random.default_rng(bits), 1 << bits - 1
    for depth in [1, 2, 3, 4] * 2:
        # Trees see only the eight high bits.
        inputs = rng.integers(-top, top, (ROWS, INPUTS)).astype(np.int16) | (1 << max(bits - 8, 0)) - 1
        rows = Rows(Examples(inputs, np.zeros(ROWS), np.ones(ROWS), task_of(0)), bits)
        inputs, room = rows.examples(slice(ROWS)).inputs, trees.nursery(INPUTS, ROWS)
        # No row is sure, so all that are drawn count alike.
        slopes, bends = rng.normal(0, 1, ROWS).astype(np.float32), rng.uniform(1, 2, ROWS).astype(np.float32)
        gates, merits = np.zeros((1, 1 << depth, trees.DEPTH, 3), np.int32), np.zeros((1, 1 << depth))
        given = slopes[None].copy(), bends[None], np.ones(1), INPUTS, depth, np.ones(1, np.uint64)
        trees.boost(rows.levels, 0, *given, room, trees.Forest(gates, merits, np.zeros(1, int)))
        members = {1: np.isin(np.arange(ROWS), room.rows[room.pairs != 0])}
        for node in range(1, 1 << depth):
            own = members.get(node, np.zeros(ROWS, bool))

            def gain(above, own=own, slopes=slopes, bends=bends):
                parts = own & above, own & ~above, own
                return np.dot([1, 1, -1], [merit(slopes, bends, part) for part in parts])

            best = max((gain(column > cut) for column in inputs.T for cut in set(column[own])), default=0)
            assert (merits[0, node] > 0) == (best > 1e-6)
            if merits[0, node]:
                above = inputs[:, room.inputs[node]] > room.aboves[node]
                assert gain(above) == pytest.approx(best, rel=1e-3)
                children = members[2 * node], members[2 * node + 1] = own & ~above, own & above
                better = max(children, key=lambda child: merit(slopes, bends, child))
                # A lone literal must be a plain threshold, which cores without gates can run.
                wanted = better if depth > 1 else children[1]
                assert np.array_equal(holds(gates[0, node], inputs) & members[1], wanted)


def test_a_planted_rule_is_among_the_gates():
    rng = np.random.default_rng(0)
    inputs = 16 * rng.integers(-4, 4, (2000, 6)).astype(np.int16)
    labels = (inputs[:, 1] > 0) & (inputs[:, 3] < 0) & (inputs[:, 4] > -32)
    descent = Descent(Rows(Examples(inputs, labels * 1, np.ones(2000), task_of(2)), 8), rng)
    network, units = FloatNetwork.empty(6, 1).with_terms(np.zeros(1, int), np.ones(1, int))
    gates, outputs = found_gates(descent, network.with_weights(units, units, np.array([-1.0])), 30, 3)
    assert any(np.array_equal(holds(gate, inputs), labels) for gate in gates)
    assert len(gates) <= 30 and not outputs.any() and not gates[:, 3].any()
