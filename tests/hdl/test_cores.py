"""The emitted Verilog against the reference, under cocotb."""

import re
import subprocess

import msgspec
import numpy as np
import pytest
from hardware import random_shape
from running import plain_columns, plain_model, random_inputs, random_network, random_sparse

from pisigma.hdl.assembly import Assembly
from pisigma.hdl.lib.vectors import extreme_weights
from pisigma.hdl.options import CoreOptions
from pisigma.model import (
    Category,
    Coded,
    DenseNetwork,
    Encoder,
    Flag,
    Gate,
    InputError,
    Link,
    Model,
    Number,
    Shape,
    Target,
    Threshold,
)
from pisigma.sim.simulators import is_installed
from pisigma.sim.verify import verify

needs_verilator = pytest.mark.skipif(not is_installed("verilator"), reason="needs Verilator 5.036 or later")


def check(model, options, columns=None, **how):
    """Verify, and hold the promised timing to the measured."""
    if columns is None:
        columns = plain_columns(model.network, 12)
    verdict = verify(model, columns, options, **how)
    assert verdict.first_mismatch is None, (model.network, options)
    core = Assembly(model, options).core
    assert (verdict.cycles_per_row, verdict.latency) == (core.cycles_per_row, core.latency)
    assert verdict.reloaded != options.frozen
    return verdict


@pytest.mark.parametrize("seed", range(28))
def test_random_networks_widths_and_lanes(seed):
    rng = np.random.default_rng(seed)
    network = random_sparse(seed) if seed % 4 else random_network(random_shape(rng), seed)
    network = extreme_weights(network, seed) if seed % 3 == 0 else network
    options = CoreOptions(
        lanes=int(rng.choice([1, 1, 2, 3, 4, 7])),
        dsp=seed % 2 == 0,
        bus="axi-lite" if seed % 5 == 0 else "plain",
        raw_inputs=seed % 7 == 1,
    )
    check(plain_model(network), options)


@pytest.mark.parametrize("frozen", [False, True])
@pytest.mark.parametrize(
    "shape",
    [
        Shape.create(1, 0, [1], input_bits=1, weight_bits=2),
        Shape.create(5, 2, [4], input_bits=1, links=[Link(0, 0)]),
        Shape.create(3, 3, [1, 2], input_bits=16, weight_bits=8, links=[Link(2, -32768), Link(0, 32767)]),
    ],
    ids=["smallest", "signs of single bits", "widest"],
)
def test_corners_of_the_formats(shape, frozen):
    check(plain_model(random_network(shape)), CoreOptions(frozen=frozen))


def test_nothing_wraps_and_a_tie_goes_to_the_lowest_class():
    shape = Shape.create(7, 4, [3, 1], input_bits=16, weight_bits=8)
    lowest = DenseNetwork(shape, np.full(shape.weight_dims, -128)).sparse()
    check(plain_model(lowest), CoreOptions(lanes=2, dsp=False))


def thinned(shape, share):
    """A network with about this share of its weights not zero."""
    rng = np.random.default_rng(0)
    weights = rng.integers(1, 32, shape.weight_dims) * (rng.random(shape.weight_dims) < share)
    return DenseNetwork(shape, weights).sparse()


@pytest.mark.parametrize("dsp", [True, False])
@pytest.mark.parametrize(("inputs", "share"), [(16, 1), (60, 0.3)])
def test_a_weight_costs_one_cycle_of_one_lane_and_a_zero_costs_none(inputs, share, dsp):
    model = plain_model(thinned(Shape.create(inputs, 10, [2]), share))
    one, four = (check(model, CoreOptions(lanes=n, dsp=dsp), seconds=0.3).cycles_per_row for n in (1, 4))
    assert model.network.nonzero_weights <= one <= 1.1 * model.network.nonzero_weights
    assert one >= 3 * four


def test_more_lanes_are_never_slower():
    model = plain_model(random_network(Shape.create(9, 5, [2, 1])))
    for dsp in (True, False):
        cycles = [CoreOptions(lanes=n, dsp=dsp).layout(model).cycles_per_row for n in range(1, 20)]
        assert cycles == sorted(cycles, reverse=True) and cycles[-1] < cycles[0]


def test_no_dsp_leaves_no_multiplier_to_infer():
    def multipliers(**options):
        model = plain_model(random_network(Shape.create(4, 2, [3, 1])))
        return len(re.findall(r"assign .* \* ", Assembly(model, CoreOptions(**options)).verilog))

    assert [multipliers(), multipliers(lanes=2), multipliers(raw_inputs=True)] == [2, 3, 3]
    assert multipliers(dsp=False, lanes=2, raw_inputs=True) == 0


def mixed_model(input_bits):
    columns = (
        Number("adc", 2047.5, 13 / 256, 2000.0, (0, 4095)),
        Number("volts", 0.25, 40.0, 0.0, None),
        Category("mode", ("a", "b")),
        Number("small", -3.125, 24.0, -3.0, (-6, 1)),
        Number("count", 1_000_000.0, 9 / 2**16, 5.0, (0, 3_000_000)),
    )
    shape = Shape.create(6, 3, [2], input_bits=input_bits, flags=[2, 3])
    return Model(Encoder(input_bits, columns), random_network(shape), Target("y", ("p", "q", "r")))


def mixed_columns(rows=60):
    rng = np.random.default_rng(0)
    columns = [
        rng.integers(0, 4096, rows).astype(float),
        rng.normal(size=rows),
        Coded(rng.integers(-1, 2, rows), ("a", "b")),
        rng.integers(-12, 8, rows).astype(float),
        rng.integers(0, 3_000_000, rows).astype(float),
    ]
    columns[0][:3] = np.nan, 2**23 - 1, -(2**23)
    return columns


@pytest.mark.parametrize(
    ("input_bits", "options"),
    [
        (8, {}),
        (8, {"frozen": True}),
        (1, {"dsp": False}),
        (1, {"frozen": True}),
        (12, {"bus": "axi-lite", "lanes": 2}),
    ],
)
def test_raw_inputs_are_scaled_as_in_software(input_bits, options):
    check(mixed_model(input_bits), CoreOptions(raw_inputs=True, **options), mixed_columns())


@pytest.mark.parametrize("options", [{}, {"frozen": True}, {"dsp": False, "lanes": 3}])
def test_raw_inputs_take_differences_and_flag_missing_readings(options):
    columns = (
        Number("base", 2000.0, 1 / 16, 2000.0, (0, 4095)),
        Number("gap", 100.0, 0.5, 90.0, (0, 255), flags_missing=True),
        Number("near", 3.0, 6.0, 3.0, (0, 4095), minus="base"),
        Number("wide", 5.0, 20.0, 5.0, None, logarithm=True),
    )
    encoder, rng = Encoder(8, columns), np.random.default_rng(0)
    network = random_network(Shape.create(5, 3, [2], flags=encoder.flags, links=[Link(3, 9), Link(0, 0)]))
    gate = Gate((Threshold(0, -20), Flag(2), Threshold(3, 9), Threshold(4, 30)), 0b0110_0010_1000_1011)
    network = msgspec.structs.replace(network, features=(*network.features[:-1], gate))
    base, gap = rng.integers(30, 4000, 30).astype(float), rng.integers(256, size=30).astype(float)
    gap[::4] = np.nan
    values = [base, gap, base + rng.integers(-30, 30, 30), rng.lognormal(5, 2, 30)]
    check(
        Model(encoder, network, Target("y", ("p", "q", "r"))), CoreOptions(raw_inputs=True, **options), values
    )


def test_raw_inputs_refuse_what_is_no_integer():
    columns = mixed_columns()
    columns[3][7] = 0.5
    with pytest.raises(InputError, match=r"'small' holds 0\.5"):
        verify(mixed_model(8), columns, CoreOptions(raw_inputs=True))
    model = plain_model(random_network(Shape.create(1, 2, [1])))
    floats = Model(Encoder(8, (Number("x", 0.0, 1.0, 0.0, None),)), model.network, model.target)
    with pytest.raises(InputError, match="--raw-inputs"):
        Assembly(floats, CoreOptions(raw_inputs=True))


def test_a_long_table_is_sampled_and_always_alike():
    model = plain_model(random_network(Shape.create(4, 3, [2])))
    columns = list(random_inputs(model.network, 50_000).T.astype(float))
    first, second = (verify(model, columns, CoreOptions(), seconds=0.3) for _ in range(2))
    assert first == second and 20 < first.rows < 2000 and first.table_rows == 50_000


@needs_verilator
def test_verilator_agrees(tmp_path):
    options, waves = CoreOptions(lanes=2, bus="axi-lite", raw_inputs=True), tmp_path / "w.vcd"
    assert check(mixed_model(8), options, mixed_columns(), simulator="verilator", waves=waves).rows == 60
    assert "m_axis_tdata" in waves.read_text()


@needs_verilator
@pytest.mark.parametrize("seed", range(10))
def test_lint_finds_nothing_beyond_the_stated_waivers(seed, tmp_path):
    model = plain_model(random_sparse(100 + seed, layered=seed in (2, 6)))
    options = [{"frozen": True}, {}, {"lanes": 3, "dsp": False}, {"bus": "axi-lite"}, {"lanes": 4}][seed % 5]
    (tmp_path / "pisigma_core.v").write_text(
        Assembly(model, CoreOptions(raw_inputs=seed > 4, **options)).verilog
    )
    lint = subprocess.run(
        ["verilator", "--lint-only", "-Wall", "pisigma_core.v"], cwd=tmp_path, capture_output=True, text=True
    )
    assert lint.returncode == 0, lint.stderr
