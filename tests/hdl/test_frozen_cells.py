"""The frozen core's forms: their Verilog, their options, and the logic cells that they pack into."""

import subprocess

import numpy as np
import pytest
from amaranth import ClockDomain, Module
from amaranth.sim import Simulator
from circuit_support import gate_model
from running import DATA, pisigma, pisigma_json, random_inputs, random_sparse

from pisigma.hdl import FrozenCore, RawInputs, to_verilog
from pisigma.hdl.assembly import Assembly
from pisigma.hdl.lib.synthesis import packed_cells, synthesise
from pisigma.hdl.options import CoreOptions
from pisigma.model import Model
from pisigma.model.area import frozen_estimate, most_cells
from pisigma.model.circuit import FrozenForm
from pisigma.model.history import History

LEAN = "--frozen", "--raw-inputs", "--no-scores"


@pytest.fixture
def files(tmp_path):
    """A model that was trained for a lean core of two stages, and a table."""
    model = gate_model(1, 4, (1,) * 7)
    history = History(settings={"max_cells": 200, "raw_inputs": True, "no_scores": True, "stages": 2})
    Model(model.encoder, model.network, model.target, history=history).save(tmp_path / "model.json")
    rows = np.random.default_rng(0).integers(256, size=(40, model.network.inputs))
    np.savetxt(tmp_path / "rows.csv", rows, "%d", ",", header=",".join(model.encoder.names), comments="")
    return tmp_path / "model.json", tmp_path / "rows.csv"


@pytest.mark.parametrize("stages", [0, 3])
def test_a_core_that_gives_only_the_class_has_the_latency_asked_for(tmp_path, files, stages):
    rtl = tmp_path / "rtl"
    assert pisigma_json("verilog", files[0], "--out", rtl, *LEAN, "--stages", stages)["latency"] == stages
    assert "output [7:0] m_axis_tdata" in (rtl / "pisigma_core.v").read_text()
    sheet = (rtl / "pisigma_core.md").read_text()
    assert "| 7:0 | The class" in sheet and ("combinational" in sheet) == (stages == 0)
    result = pisigma_json("sim", *files, "--rtl", rtl)
    assert (result["rows"], result["mismatches"], result["latency"]) == (40, 0, stages)
    subprocess.run(["iverilog", "-g2005", "-o", rtl / "check", *rtl.glob("*.v")], check=True)
    assert "PASS" in subprocess.run(["vvp", rtl / "check"], capture_output=True, text=True).stdout


def test_inspect_counts_the_cells_of_the_core_that_a_model_was_trained_for(tmp_path, files):
    described = pisigma_json("inspect", files[0])
    assert (described["core"], described["latency"]) == ("frozen", 2)
    assert "trained for" not in pisigma("verilog", files[0], "--out", tmp_path, *LEAN, "--stages", 2).stderr
    found = synthesise((tmp_path / "pisigma_core.v").read_text())
    assert (described["luts"], described["frozen"]["cells"]) == (found.luts, packed_cells(found))
    assert pisigma_json("inspect", files[0], "--stages", 5)["cells"] > described["cells"]
    other = pisigma("verilog", files[0], "--out", tmp_path, "--frozen")
    assert "trained for --frozen --raw-inputs --no-scores --stages 2" in other.stderr


@pytest.mark.parametrize(
    ("model", "options", "reason"),
    [
        ("luts", ["--no-scores"], "needs --frozen"),
        ("luts", ["--stages", 1], "needs --frozen"),
        ("luts", ["--frozen", "--stages", -1], "--stages"),
        ("regression", ["--frozen", "--no-scores"], "leave out --no-scores"),
    ],
)
def test_a_form_that_cannot_be_is_refused(tmp_path, model, options, reason):
    result = pisigma("verilog", DATA / "released" / f"{model}.json", "--out", tmp_path, *options, status=2)
    assert reason in result.stderr and not list(tmp_path.iterdir())


@pytest.mark.parametrize("name", ["luts", "regression-luts"])
def test_a_stored_model_keeps_to_its_budget_of_luts(name):
    model = Model.load(DATA / "released" / f"{name}.json")
    found = synthesise(Assembly(model, CoreOptions(frozen=True)).verilog)
    assert found.luts <= model.history.settings["max_luts"]


@pytest.mark.parametrize(
    "seed", [pytest.param(n, marks=[pytest.mark.thorough] * (n not in (0, 2))) for n in range(30)]
)
def test_packing_never_takes_more_than_the_bound(seed):
    network = (
        gate_model(seed).network if seed % 3 == 0 else random_sparse(seed, inputs=3, classes=2 + seed % 2)
    )
    form = FrozenForm(
        scores=seed % 4 < 2, stages=[None, None, 0, None, 3][seed % 5], saves_luts=seed % 7 == 6
    )
    cells = packed_cells(synthesise(to_verilog(FrozenCore(network, form))))
    assert cells <= most_cells(network, form)
    assert frozen_estimate(network, form).cells == pytest.approx(cells, rel=0.1)


@pytest.mark.parametrize("seed", range(3))
def test_the_amaranth_component_gives_the_same_answers(seed):
    model = gate_model(1, 3)
    network = random_sparse(seed, inputs=3, classes=3) if seed else model.network
    core = FrozenCore(network, FrozenForm(stages=[0, 2, None][seed], saves_luts=seed == 2))
    core = core if seed else RawInputs(core, model.encoder)
    inputs, answers, top = random_inputs(network, 12, seed), [], Module()
    top.submodules.core = core
    top.domains.sync = ClockDomain()

    async def bench(context):
        context.set(core.s_axis.tvalid, 1)
        context.set(core.m_axis.tready, 1)
        for (beat,) in core.packing.pack(inputs + 128 * (not seed)):
            context.set(core.s_axis.tdata, beat)
            if context.get(core.m_axis.tvalid):
                answers.append([context.get(core.m_axis.tdata)])
            await context.tick()

    simulator = Simulator(top)
    simulator.add_clock(1e-6)
    simulator.add_testbench(bench)
    simulator.run()
    assert answers and answers == core.packing.expected(network.scores(inputs))[: 12 - core.latency]
