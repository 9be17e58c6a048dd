"""The frozen core's circuit: equal to the reference, proved so when small, and as large as estimated."""

import numpy as np
import pytest
from msgspec.structs import replace
from running import (
    gated_network,
    plain_columns,
    plain_model,
    random_dense,
    random_network,
    random_sparse,
)

from pisigma.hdl import AxiLite, FlashableCore, FrozenCore, RawInputs
from pisigma.hdl.assembly import Assembly
from pisigma.hdl.lib.synthesis import cell_models, run_yosys, synthesise
from pisigma.hdl.lib.verilog import to_verilog
from pisigma.hdl.options import CoreOptions
from pisigma.model import (
    Arithmetic,
    CheckError,
    DenseNetwork,
    Encoder,
    Flag,
    InputError,
    Link,
    Model,
    Network,
    Number,
    One,
    Scaled,
    Shape,
    Target,
    Term,
    Threshold,
)
from pisigma.model.area import frozen_estimate, most_luts
from pisigma.model.circuit import FrozenForm, plan
from pisigma.sim.verify import verify

NARROW = Arithmetic(weight_bits=3, feature_bits=3, unit_shift=1, unit_bits=4, product_shift=1, product_bits=5)


def thinned(shape, share, seed=0):
    kept = np.random.default_rng(seed + 1).random(shape.weight_dims) < share
    return DenseNetwork(shape, random_dense(shape, seed).weights * kept).sparse()


def every_kind(classes, **formats):
    """A small network with each kind of feature, thresholds that are finer than its features, and shifts."""
    outputs = (
        (Term(({0: 1, 1: -3, 4: 2},), 2), Term(({2: 3, 3: -1}, {1: 1, 5: -4}))),
        (Term(({1: 2, 2: -1}, {0: -1, 4: 3}), 1),),
        (Term(({3: 2, 5: 1},)), Term(({2: -4},), 1)),
    )
    return Network(
        inputs=3,
        input_bits=5,
        classes=classes,
        arithmetic=replace(NARROW, **formats),
        features=(One(), Scaled(0, 2), Scaled(1, 2), Flag(2), Threshold(0, 5), Threshold(1, -7)),
        outputs=outputs[: classes if classes > 2 else 1],
    )


def narrow_shape(inputs, classes, orders, **formats):
    shape = Shape.create(inputs, classes, orders, weight_bits=3, input_bits=3)
    return replace(
        shape, **{"unit_shift": 1, "unit_bits": 4, "product_shift": 1, "product_bits": 5} | formats
    )


@pytest.mark.parametrize("seed", range(4))
def test_the_verilog_of_a_sparse_network_equals_the_reference(seed):
    network = random_sparse(seed, inputs=5, classes=[0, 2, 3, 2][seed])
    verdict = verify(plain_model(network), plain_columns(network, 20), CoreOptions(frozen=True))
    assert (verdict.rows, verdict.mismatches, verdict.cycles_per_row) == (20, 0, 1)


@pytest.mark.parametrize("raw_range", [None, (0, 1023), (-512, 511)])
def test_a_netlist_takes_raw_columns_and_their_differences(tmp_path, raw_range):
    columns = (
        Number("before", 200.25, 5 / 64, 7.0, (0, 500)),
        Number("after", -3.5, 3 / 4, 9.0, (0, 500), flags_missing=True, minus="before"),
    )
    model = Model(Encoder(5, columns, raw_range, (3.0,)), every_kind(3), Target("y", ("a", "b", "c")))
    options, rng = CoreOptions(frozen=True, raw_inputs=True), np.random.default_rng(0)
    before = rng.integers(30, 480, 40).astype(float)
    after = before + rng.integers(-30, 30, 40)
    before[:2], after[:4] = [0, 511], [511, 0, np.nan, 3]
    found, netlist = synthesise(Assembly(model, options).verilog), tmp_path / "netlist.v"
    netlist.write_text(f"`define NO_ICE40_DEFAULT_ASSIGNMENTS\n{cell_models().read_text()}\n{found.netlist}")
    verdict = verify(model, [before, after], options, netlist, simulator="icarus")
    assert (verdict.rows, verdict.mismatches, found.dsps) == (40, 0, 0)


def test_raw_inputs_keep_a_flashable_cores_room_and_refuse_a_bus():
    model = plain_model(random_network(Shape.create(3, 3, (2,))))
    room = CoreOptions(capacity="2000").layout(model).capacity
    core = RawInputs(FlashableCore(model, capacity=room, read_back=True), model.encoder)
    assert core.capacity.steps == room.steps and core.capacity.scaler
    bus = AxiLite(core)
    assert "s_axil_wdata" in to_verilog(bus)
    with pytest.raises(InputError, match="inside AxiLite"):
        RawInputs(bus, model.encoder)


def plain_description(network, packing):
    """The model's arithmetic, written down with `*`, `>>>` and comparisons. It sets `expected`."""
    arithmetic, lines = network.arithmetic, []

    def wire(expression):
        lines.append(f"wire signed [15:0] v{len(lines)} = {expression};")
        return f"v{len(lines) - 1}"

    def narrowed(expression, shift, bounds):
        value = wire(expression)
        shifted = wire(f"{value} >>> {shift}")
        if arithmetic.keeps_sign:
            shifted = wire(f"{value} > 0 && {shifted} == 0 ? 1 : {shifted}")
        return wire(
            f"{shifted} < {bounds[0]} ? {bounds[0]} : {shifted} > {bounds[-1]} ? {bounds[-1]} : {shifted}"
        )

    def feature_of(feature):
        if isinstance(feature, One):
            return arithmetic.one
        if isinstance(feature, Flag):
            return wire(f"row[{8 * feature.input + network.input_bits - 2}] ? {arithmetic.one} : 0")
        value = wire(f"$signed(row[{8 * feature.input} +: {network.input_bits}])")
        if isinstance(feature, Scaled):
            return wire(f"{value} >>> {feature.shift}")
        return wire(f"{value} > {feature.above} ? {arithmetic.one} : 0")

    def term_of(term):
        sums = [" + ".join(f"({weight}) * {features[at]}" for at, weight in u.items()) for u in term.units]
        product, *factors = [
            narrowed(own or "0", arithmetic.unit_shift, arithmetic.unit_range) for own in sums
        ]
        for factor in factors:
            product = narrowed(f"{product} * {factor}", arithmetic.product_shift, arithmetic.product_range)
        return f"{product} * {1 << finest - term.shift}"

    features = list(map(feature_of, network.features))
    finest = max(term.shift for terms in network.outputs for term in terms)
    scores = [wire(f"{wire(' + '.join(map(term_of, terms)))} >>> {finest}") for terms in network.outputs]
    winner, best = wire(f"{scores[0]} > 0" if network.classes == 2 else "0"), scores[0]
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
        "read_verilog -DPISIGMA_REMAP design.v",
        "prep -flatten -top miter",
        f"sat -seq {latency + 2} -prove equal 1 -verify",
    ]
    run_yosys(script, {"design.v": to_verilog(core) + miter})


@pytest.mark.parametrize(
    "network",
    [
        random_network(narrow_shape(3, 3, (1, 2), links=(Link(1, 0),)), 3),
        random_network(narrow_shape(3, 2, (2,)), 3),
        random_network(narrow_shape(3, 0, (3,)), 3),
        every_kind(3),
        every_kind(2, keeps_sign=True, unit_shift=2),
    ],
    ids=["three classes", "signs", "regression", "every kind", "signs kept in two terms"],
)
def test_yosys_proves_a_small_core_equal_to_a_plain_description(network):
    prove(network, network)


@pytest.mark.parametrize(
    ("term", "threshold"),
    [(Term(({2: -3},), 1), -7), (Term(({2: -4},), 2), -7), (Term(({2: -4},), 1), -6)],
    ids=["weight", "shift", "threshold"],
)
def test_the_proof_fails_for_one_small_change(term, threshold):
    network = every_kind(3)
    outputs = *network.outputs[:2], (network.outputs[2][0], term)
    features = *network.features[:-1], Threshold(1, threshold)
    with pytest.raises(CheckError, match="proof did fail"):
        prove(network, replace(network, outputs=outputs, features=features))


@pytest.mark.parametrize(
    "network",
    [
        thinned(narrow_shape(20, 6, (1, 2), links=(Link(0, 1), Link(3, -2))), 0.25),
        thinned(Shape.create(30, 2, (1,), input_bits=2, weight_bits=2), 0.4),
        random_network(Shape.create(3, 0, (1, 2), links=[Link(2, 77)])),
        random_network(Shape.create(6, 0, (2,))),
        every_kind(3),
        gated_network(40, classes=2, share=0.9),
    ],
    ids=["sparse", "tiny", "dense", "saturated product", "every kind", "gates"],
)
def test_the_count_of_luts_holds(network):
    form = FrozenForm(saves_luts=True)
    found = synthesise(to_verilog(FrozenCore(network, form)), dsp=True)
    assert (found.dsps, found.rams) == (0, 0)
    assert frozen_estimate(network, form).luts == pytest.approx(found.luts, rel=0.02)
    assert found.luts <= most_luts(network)


def test_zero_weights_and_unused_columns_cost_nothing():
    small = random_dense(narrow_shape(4, 3, (2,)))
    weights = np.pad(small.weights, [(0, 0), (0, 2), (0, 31)])
    # A term with one unit of zeros is zero, whatever its other unit holds.
    weights[:, 2] = 3
    padded = DenseNetwork(replace(small.shape, inputs=34, orders=(2, 2), links=(Link(20, 1),)), weights)
    cells = [synthesise(to_verilog(FrozenCore(network.sparse()))) for network in (small, padded)]
    assert (cells[1].luts, cells[1].flip_flops) == pytest.approx((cells[0].luts, cells[0].flip_flops), abs=2)


def test_units_share_their_common_sums():
    shape = Shape.create(8, 0, (1,) * 6, input_bits=6)
    alike = (
        np.ones(shape.weight_dims, int) * [[1], [2], [4], [-1], [-2], [-4]] * [0, 1, -1, 2, 1, 4, -2, 1, 1]
    )
    # Unshared, a sum takes about a LUT for each bit that goes in.
    assert plan(DenseNetwork(shape, alike).sparse()).luts < 0.7 * np.count_nonzero(alike) * shape.input_bits


@pytest.mark.parametrize("layout", [(40, 30, (2, 1)), (600, 2, (2, 2, 2))])
def test_a_large_network_is_estimated_from_a_part(layout):
    network = random_network(Shape.create(*layout, input_bits=2, weight_bits=3))
    assert frozen_estimate(network).luts == pytest.approx(plan(network).luts, rel=0.15)


def test_a_large_network_that_reads_only_its_last_features_is_estimated_too():
    shape = Shape.create(600, 3, (2, 2), input_bits=2, weight_bits=3)
    network = DenseNetwork(shape, random_dense(shape).weights * (np.arange(shape.fan_in) > 300)).sparse()
    assert frozen_estimate(network).luts == pytest.approx(plan(network).luts, rel=0.15)
