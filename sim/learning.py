"""The check of a learner's Verilog against its twin, a generation at a time."""

import pickle
import tempfile
from collections.abc import Sequence
from pathlib import Path

import numpy as np

from ..hdl.assembly import Assembly
from ..hdl.learner.axi_lite import LearningAxiLite
from ..hdl.learner.sizes import worst_delay
from ..hdl.lib.verilog import ports_of
from ..model import CheckError, Network
from ..model.learning import MEMBERS, Controls, Learner
from .bench_setup import RECORD_FILE, SETUP_FILE, Generation, LearningSetup
from .simulators import Simulation, Simulator
from .verify import read_record

_QUIET_SECONDS = 120


def verify_learning(
    assembly: Assembly,
    twin: Learner,
    controls: Controls,
    samples: Sequence[np.ndarray],
    verilog: Path | None = None,
    simulator: Simulator = "icarus",
) -> int:
    """Raise `CheckError` unless the whole population equals the `twin`'s after every generation.

    `samples` has the rows to start with, and then those to add before each generation. All along, the core
    must answer a row as weights that it has served would, and in time. Gives the longest delay seen.
    """
    assert assembly.learner
    core, network, layout = assembly.core, assembly.model.network, assembly.learner.core.layout
    program, image = layout.program, layout.image
    question = samples[0][:1, 1:]

    def answer(served: Network) -> list[int]:
        return core.packing.expected(served.scores(question))[0]

    twin.start(controls, samples[0])
    generations = []
    for index, added in enumerate(samples):
        # A refresh may serve any member for a moment, on its way to the best.
        members = [
            program.with_weights(twin.member(at).tolist()) for at in range(MEMBERS if len(added) else 0)
        ]
        answers = [answer(served) for served in (twin.serving(), *members)]
        if index and len(added):
            twin.add_samples(added)
        for budget in range(max(index - 1, 0) * MEMBERS, index * MEMBERS + 1):
            twin.allow(budget)
            while twin.status().working:
                twin.wait()
            answers.append(answer(twin.serving()))
        status = twin.status()
        population = [twin.member(member) for member in range(MEMBERS)]
        generations.append(
            Generation(
                words=(
                    added.ravel().astype(int) % (1 << ports_of(assembly.learner)["s_sample_tdata"][1])
                ).tolist(),
                budget=index * MEMBERS,
                status={name: getattr(status, name) for name in ("trials", "best", "best_loss")},
                population=(np.array(population, int) % (1 << image.capacity.weight_bits)).tolist(),
                answers=answers,
            )
        )
    work = (
        (controls.window + 2) * (core.cycles_per_row + core.latency + 20)
        + 20 * program.steps
        + image.first_step
    )
    setup = LearningSetup(
        ports=ports_of(core),
        registers=assembly.bus.registers if isinstance(assembly.bus, LearningAxiLite) else None,
        controls={
            name: value
            for name, value in controls.registers(network).items()
            if name in assembly.learner.controls
        },
        addresses=[image.first_step + offset for offset in image.weighted_offsets(program)],
        generations=generations,
        question=core.packing.pack(question)[0],
        answer_cycles=len(program.operands) + core.latency,
        worst_delay=worst_delay(layout),
        evaluation_cycles=work,
    )
    with tempfile.TemporaryDirectory(prefix="pisigma-") as name:
        folder, file = Path(name), f"{assembly.options.name}.v"
        (folder / file).write_bytes(verilog.read_bytes() if verilog else assembly.verilog.encode())
        (folder / SETUP_FILE).write_bytes(pickle.dumps(setup))
        (folder / RECORD_FILE).touch()
        simulation = Simulation(simulator, folder, [file], assembly.options.name)
        try:
            simulation.build()
            log = simulation.run(
                f"{__package__}.learning_bench", lambda: (folder / RECORD_FILE).stat().st_size, _QUIET_SECONDS
            )
            record = read_record(simulation, log)
        except CheckError as error:
            raise CheckError(f"{verilog or file}: {error}") from None
    return max(int(line[1]) for line in record if line[0] == "delay")
