"""The frozen core's circuit: equal to the reference, proved so when small, and as large as estimated."""

import numpy as np
import pytest
from hardware import random_shape
from msgspec.structs import replace
from running import random_inputs, random_network

from pisigma.hdl import Capacity, FrozenCore
from pisigma.hdl.lib.synthesis import run_yosys, synthesise
from pisigma.hdl.lib.verilog import to_verilog
from pisigma.model import CheckError, Link, Network, Shape, decide
from pisigma.model.area import frozen_estimate, most_luts
from pisigma.model.circuit import FALSE, TRUE, Gate, plan


def thinned(shape, share, seed=0):
    kept = np.random.default_rng(seed + 1).random(shape.weight_dims) < share
    return Network(shape, random_network(shape, seed).weights * kept)


def narrow_shape(inputs, classes, orders, **formats):
    shape = Shape.create(inputs, classes, orders, weight_bits=3, input_bits=3)
    return replace(
        shape, **{"unit_shift": 1, "unit_bits": 4, "product_shift": 1, "product_bits": 5} | formats
    )


def evaluate(circuit, inputs):
    """The plan's scores and classes, one cell at a time."""
    wires = {FALSE: np.zeros(len(inputs), np.int64)}

    def number(bits):
        return sum(((wires[bit & ~1] ^ bit & 1) << place for place, bit in enumerate(bits)), wires[FALSE])

    for word, values in zip(circuit.inputs, inputs.T.astype(np.int64), strict=True):
        wires |= {bit: values >> place & 1 for place, bit in enumerate(word.bits) if bit > TRUE}
    for cell in circuit.graph.cells:
        if isinstance(cell, Gate):
            wires[cell.output] = cell.table >> number(cell.inputs) & 1
        else:
            total = number(cell.left) + number([cell.enable]) * (number(cell.right) + number([cell.carry]))
            wires |= {bit: total >> place & 1 for place, bit in enumerate(cell.outputs)}
    scores = [number(score.bits) - (number(score.bits[-1:]) << len(score.bits)) for score in circuit.scores]
    return np.column_stack(scores), number(circuit.winner)


@pytest.mark.parametrize("input_bits", [2, 4, 16])
def test_plans_equal_the_reference(input_bits):
    capacity = Capacity(inputs=9, weights=2000, classes=12, order=3, terms=3, links=3, input_bits=input_bits)
    for seed in range(70):
        rng = np.random.default_rng([input_bits, seed])
        shape = random_shape(rng, capacity)
        shape = replace(shape, flags=tuple(np.flatnonzero(rng.random(shape.inputs) < 0.2).tolist()))
        network, inputs = thinned(shape, [0.1, 0.4, 1][seed % 3], seed), random_inputs(shape, 600, seed)
        numbers = np.setdiff1d(np.arange(shape.inputs), shape.flags)
        inputs[:300, numbers] = rng.choice([shape.input_range[0], shape.input_range[-1]], (300, len(numbers)))
        (scores, winners), expected = evaluate(plan(network), inputs), network.scores(inputs)
        assert np.array_equal(scores, np.sign(expected) if shape.keeps_sign else expected), shape
        assert not shape.classes or np.array_equal(winners, decide(expected)), shape


def plain_description(network, packing):
    """The model's arithmetic, written down with `*`, `>>>` and comparisons. It sets `expected`."""
    shape, lines = network.shape, []

    def wire(expression):
        lines.append(f"wire signed [15:0] v{len(lines)} = {expression};")
        return f"v{len(lines) - 1}"

    def narrowed(expression, shift, bounds):
        value = wire(expression)
        shifted = wire(f"{value} >>> {shift}")
        if shape.keeps_sign:
            shifted = wire(f"{value} > 0 && {shifted} == 0 ? 1 : {shifted}")
        return wire(
            f"{shifted} < {bounds[0]} ? {bounds[0]} : {shifted} > {bounds[-1]} ? {bounds[-1]} : {shifted}"
        )

    inputs = [wire(f"$signed(row[{8 * index} +: {shape.input_bits}])") for index in range(shape.inputs)]
    links = [wire(f"{inputs[link.source]} > {link.threshold} ? {shape.one} : 0") for link in shape.links]
    scores = []
    for units in network.weights.tolist():
        sums = [" + ".join(map("({}) * {}".format, unit, [shape.one, *inputs, *links])) for unit in units]
        terms = []
        for term in shape.terms:
            product, *factors = [narrowed(sums[unit], shape.unit_shift, shape.unit_range) for unit in term]
            for factor in factors:
                product = narrowed(f"{product} * {factor}", shape.product_shift, shape.product_range)
            terms.append(product)
        scores.append(wire(" + ".join(terms)))
    winner, best = wire(f"{scores[0]} > 0" if shape.classes == 2 else "0"), scores[0]
    for index, score in enumerate(scores[1:], 1):
        winner, best = (
            wire(f"{score} > {best} ? {index} : {winner}"),
            wire(f"{score} > {best} ? {score} : {best}"),
        )
    if packing.signs_only:
        scores = [wire(f"{score} > 0 ? 1 : {score} < 0 ? -1 : 0") for score in scores]
    fields = ", ".join(f"{score}[{packing.score_field - 1}:0]" for score in reversed(scores))
    return "\n".join([*lines, f"wire [{packing.result_width - 1}:0] expected = {{{winner}, {fields}}};"])


def prove(network, described):
    """For all rows, and any gaps and stalls as the pipeline fills, the answers are those of `described`."""
    core = FrozenCore(network)
    packing, latency = core.packing, core.latency
    width = packing.result_width + 1
    miter = f"""
        module miter(input clk, input valid, input ready, output equal,
                     input [{packing.input_width - 1}:0] row);
          {plain_description(described, packing)}
          wire taken, answered;
          wire [{width - 2}:0] answer;
          pisigma_core core(.clk(clk), .rst(1'b0), .s_axis_tdata(row), .s_axis_tvalid(valid),
            .s_axis_tready(taken), .m_axis_tdata(answer), .m_axis_tvalid(answered),
            .m_axis_tready(ready));
          reg [{width * latency - 1}:0] waiting = 0;
          always @(posedge clk) if (taken) waiting <= {{waiting, expected, valid}};
          wire [{width - 1}:0] due = waiting[{width * (latency - 1)} +: {width}];
          assign equal = answered == due[0] && (!answered || answer == due[{width - 1}:1]);
        endmodule"""
    script = [
        "read_verilog design.v",
        "prep -flatten -top miter",
        f"sat -seq {latency + 2} -prove equal 1 -verify",
    ]
    run_yosys(script, {"design.v": to_verilog(core) + miter})


@pytest.mark.parametrize(
    "shape",
    [
        narrow_shape(3, 3, (1, 2), links=(Link(1, 0),)),
        narrow_shape(3, 2, (2,)),
        narrow_shape(3, 0, (3,)),
    ],
    ids=["three classes", "signs", "regression"],
)
def test_yosys_proves_a_small_core_equal_to_a_plain_description(shape):
    network = random_network(shape, 3)
    prove(network, network)


def test_the_proof_fails_for_one_changed_weight():
    network = random_network(narrow_shape(3, 3, (1, 2)), 3)
    weights = network.weights.copy()
    weights[2, 1, 3] ^= 1
    with pytest.raises(CheckError, match="proof did fail"):
        prove(network, Network(network.shape, weights))


@pytest.mark.parametrize(
    "network",
    [
        thinned(narrow_shape(20, 6, (1, 2), links=(Link(0, 1), Link(3, -2))), 0.25),
        thinned(Shape.create(30, 2, (1,), input_bits=2, weight_bits=2), 0.4),
        random_network(Shape.create(3, 0, (1, 2), links=[Link(2, 77)])),
        random_network(Shape.create(6, 0, (2,))),
    ],
    ids=["sparse", "tiny", "dense", "saturated product"],
)
def test_the_estimate_and_its_margin_hold(network):
    found = synthesise(to_verilog(FrozenCore(network)), dsp=True)
    assert (found.dsps, found.rams) == (0, 0)
    assert frozen_estimate(network).luts == pytest.approx(found.luts, rel=0.15)
    assert found.luts <= most_luts(network)


def test_zero_weights_and_unused_columns_cost_nothing():
    small = random_network(narrow_shape(4, 3, (2,)))
    weights = np.pad(small.weights, [(0, 0), (0, 2), (0, 31)])
    # A term with one unit of zeros is zero, whatever its other unit holds.
    weights[:, 2] = 3
    padded = Network(replace(small.shape, inputs=34, orders=(2, 2), links=(Link(20, 1),)), weights)
    cells = [synthesise(to_verilog(FrozenCore(network))) for network in (small, padded)]
    assert (cells[1].luts, cells[1].flip_flops) == pytest.approx((cells[0].luts, cells[0].flip_flops), abs=2)


def test_units_share_their_common_sums():
    shape = Shape.create(8, 0, (1,) * 6, input_bits=6)
    alike = (
        np.ones(shape.weight_dims, int) * [[1], [2], [4], [-1], [-2], [-4]] * [0, 1, -1, 2, 1, 4, -2, 1, 1]
    )
    # Unshared, a sum takes about a LUT for each bit that goes in.
    assert plan(Network(shape, alike)).luts < 0.7 * np.count_nonzero(alike) * shape.input_bits


@pytest.mark.parametrize("layout", [(40, 30, (2, 1)), (600, 2, (2, 2, 2))])
def test_a_large_network_is_estimated_from_a_part(layout):
    network = random_network(Shape.create(*layout, input_bits=2, weight_bits=3))
    assert frozen_estimate(network).luts == pytest.approx(plan(network).luts, rel=0.15)
