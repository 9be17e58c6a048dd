"""The emitted learner under cocotb, against its twin."""

from dataclasses import replace

import msgspec
import numpy as np
import pytest
from amaranth.sim import Simulator
from board_support import PENDIGITS, random_model
from learning_support import random_controls, random_samples
from running import pisigma, pisigma_json, plain_model, random_network, random_sparse, write_table

from pisigma.hdl import LearningCore
from pisigma.hdl.assembly import Assembly
from pisigma.hdl.lib.synthesis import synthesise
from pisigma.hdl.options import CoreOptions
from pisigma.model import CheckError, Link, Model, Shape, Term
from pisigma.sim.learning import verify_learning
from pisigma.trainer.learning.defaults import blank
from pisigma.trainer.learning.twin import Twin


def dense(*shape, **options):
    return lambda seed: random_network(Shape.create(*shape, **options), seed)


def sparse(seed):
    return random_sparse(seed, inputs=3)


CASES = [
    (dense(3, 2, [2]), {}),
    (dense(1, 2, [1], input_bits=1, weight_bits=2), {}),
    (dense(2, 3, [1, 2], links=[Link(1, 5)]), {"lanes": 3}),
    (dense(3, 0, [2, 1], input_bits=12, weight_bits=8), {"dsp": False}),
    (dense(2, 4, [1], weight_bits=4), {"bus": "axi-lite", "lanes": 2}),
    (dense(2, 2, [3], input_bits=12), {"lanes": 3, "dsp": False}),
    (sparse, {}),
    (sparse, {"lanes": 3}),
    (lambda seed: blank(plain_model(random_sparse(seed + 1, inputs=2, classes=2))).network, {"lanes": 2}),
]


def case(make, seed):
    model = plain_model(make(seed))
    samples = random_samples(model.network, 9, seed)
    controls = random_controls(model.network, samples[:6], np.random.default_rng(seed))
    nothing = samples[:0]
    return model, controls, [samples[:6], nothing, nothing, samples[6:], nothing]


@pytest.mark.parametrize("seed", range(2 * len(CASES)))
def test_the_population_equals_the_twins_after_every_generation(seed):
    make, options = CASES[seed % len(CASES)]
    model, controls, samples = case(make, seed)
    verify_learning(
        Assembly(model, CoreOptions(learn=True, **options)), Twin(model.network), controls, samples
    )


def test_a_layered_network_learns_as_its_twin_does():
    model, controls, samples = case(lambda seed: random_sparse(seed, 3, 2, layered=True), 0)
    verify_learning(Assembly(model, CoreOptions(learn=True, lanes=2)), Twin(model.network), controls, samples)


def test_a_learner_that_differs_is_caught():
    class OtherSeed(Twin):
        def start(self, controls, samples):
            super().start(msgspec.structs.replace(controls, seed=controls.seed ^ 2**20), samples)

    model, controls, samples = case(CASES[0][0], 0)
    controls = msgspec.structs.replace(controls, random_start=True)
    with pytest.raises(CheckError, match="twin"):
        verify_learning(Assembly(model, CoreOptions(learn=True)), OtherSeed(model.network), controls, samples)


def test_a_write_into_the_bank_that_stored_rows_run_on_harms_no_answer():
    model, controls, (samples, *_) = case(dense(3, 3, [2]), 0)
    core = LearningCore(model)
    learn, load, layout = core.learn, core.load, core.core.layout
    question = samples[:1, 1:]

    async def send(context, stream, words):
        for word in words:
            context.set(stream.tdata, int(word))
            context.set(stream.tvalid, 1)
            await context.tick().until(stream.tready)
        context.set(stream.tvalid, 0)

    async def bench(context):
        for name in core.controls:
            context.set(getattr(learn, name), controls.registers(model.network)[name])
        context.set(core.m_axis.tready, 1)
        await send(context, core.s_sample, samples.ravel())
        await context.tick().until(core.core.trial.use_spare)
        # This takes the end off the spare bank's program.
        context.set(load.address, layout.image.first_step + layout.program.steps - 1)
        context.set(load.write, 1)
        await context.tick()
        context.set(load.write, 0)
        context.set(load.switch, 1)
        await context.tick()
        context.set(load.switch, 0)
        await send(context, core.s_axis, core.packing.pack(question)[0])
        for _ in range(3):
            (beat,) = await context.tick().sample(core.m_axis.tdata).until(core.m_axis.tvalid)
            seen.append(beat)
        seen.extend(context.get(flag) for flag in (learn.halted, load.refused))

    seen, simulator = [], Simulator(core)
    simulator.add_clock(1e-6)
    simulator.add_testbench(bench)
    simulator.run_until(3000e-6)
    assert seen == [*core.packing.expected(model.network.scores(question))[0], 1, 1]


def test_verilog_and_sim_take_learn(tmp_path):
    model = plain_model(CASES[0][0](0))
    model.save(path := tmp_path / "model.json")
    table = write_table(tmp_path / "rows.csv", random_samples(model.network, 20)[:, 1:])
    pisigma("verilog", path, "--learn", "--out", tmp_path / "rtl")
    assert "learn_best_loss" in (tmp_path / "rtl/pisigma_core.md").read_text()
    result = pisigma_json("sim", path, table, "--rtl", tmp_path / "rtl")
    assert result["mismatches"] == 0 and result["generations"] == 6
    assert "--frozen" in pisigma("verilog", path, "--learn", "--frozen", "--out", tmp_path, status=2).stderr


def test_a_written_learner_takes_a_model_that_was_learnt_from_scratch(tmp_path):
    dense_model = random_model(Shape.create(30, 3, [2]))
    outputs = tuple((Term(({1: 1}, {2: -1})),) for _ in range(3))
    replace(dense_model, network=msgspec.structs.replace(dense_model.network, outputs=outputs)).save(
        tmp_path / "model.json"
    )
    samples = random_samples(dense_model.network, 60)
    write_table(
        tmp_path / "rows.csv", samples[:, 1:] // 4, np.array(dense_model.target.classes)[samples[:, 0]]
    )
    pisigma("verilog", "model.json", "--learn", "--out", "rtl", cwd=tmp_path)
    pisigma("learn", "model.json", "rows.csv", "--from-scratch", "-o", "new.json", cwd=tmp_path)
    assert Model.load(tmp_path / "new.json").network.nonzero_weights > 128
    write_table(tmp_path / "few.csv", samples[:3, 1:])
    assert (
        pisigma_json("sim", "new.json", "few.csv", "--rtl", "rtl", "--load", cwd=tmp_path)["mismatches"] == 0
    )


def test_the_learner_adds_at_most_a_thousand_luts():
    designs = [Assembly(random_model(PENDIGITS), CoreOptions(learn=learn)) for learn in (False, True)]
    plain, learning = (synthesise(design.verilog, dsp=True).luts for design in designs)
    assert learning - plain <= 1000
