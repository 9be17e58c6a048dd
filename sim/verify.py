"""The check of a core's Verilog against the reference arithmetic."""

import pickle
import re
import tempfile
from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np

from ..hdl.assembly import Assembly, Stimulus
from ..hdl.flashable import axi_lite
from ..hdl.lib.vectors import extreme_weights
from ..hdl.lib.verilog import ports_of
from ..hdl.options import CoreOptions
from ..model import CheckError, InputError, Model, Network, Values
from ..model.program import Capacity, Program
from ..support.files import write_atomically
from ..support.progress import Progress, silent
from .bench_setup import RECORD_FILE, SETUP_FILE, Beats, BenchSetup, Reload
from .budget import SimulationBudget
from .simulators import BuildError, Simulation, Simulator

_TIMED_ROWS = 3
_SHOWN_SCORES = 40


@dataclass(frozen=True)
class Verdict:
    """The result of simulating `rows` of the `table_rows`, and `extreme_rows`. Both can mismatch."""

    rows: int
    table_rows: int
    extreme_rows: int
    mismatches: int
    first_mismatch: str | None
    cycles_per_row: int
    latency: int
    reloaded: bool
    simulator: Simulator

    def require_match(self) -> None:
        if self.mismatches:
            total = self.rows + self.extreme_rows
            count = f"{self.mismatches:,} of {total:,} rows"
            raise CheckError(f"the Verilog differs from the model on {count}\n{self.first_mismatch}")


class _Case(NamedTuple):
    name: str
    sent: Beats
    expected: Beats


def assemble_for(
    model: Model, options: CoreOptions, verilog: Path | None, capacity: Capacity | None = None
) -> Assembly:
    """The core to compare `verilog` with. If the model can have no such core, the file fails its check."""
    try:
        return Assembly(model, options, capacity)
    except InputError as error:
        if verilog:
            raise CheckError(f"{verilog} was not written for this model: {error}") from None
        raise


def verify(
    model: Model, columns: Sequence[Values], options: CoreOptions, verilog: Path | None = None, **how: Any
) -> Verdict:
    """`verify_assembly`, for a core that is not yet assembled."""
    return verify_assembly(assemble_for(model, options, verilog), columns, verilog, **how)


def verify_assembly(
    assembly: Assembly,
    columns: Sequence[Values],
    verilog: Path | None = None,
    *,
    seconds: float | None = 60,
    simulator: Simulator | None = None,
    waves: Path | None = None,
    progress: Progress = silent,
    load: bool = False,
) -> Verdict:
    """Simulate the file `verilog`, or a fresh one, on the values of the encoder's `columns`.

    A table that would take more than about `seconds` is sampled evenly. Wrong answers are counted in the
    verdict. Verilog that does not compile, has other ports or hangs is a `CheckError`. With `load`, the
    file was written for another model, and this one is first loaded through its port.
    """
    model, options = assembly.model, assembly.options
    try:
        source = verilog.read_bytes() if verilog else assembly.verilog.encode()
    except OSError as error:
        raise InputError(f"cannot read {verilog}: {error.strerror}") from None
    if assembly.raw:
        # Rows that the sample leaves out must fit the port too.
        assembly.raw.check(columns)
    budget = SimulationBudget.of(assembly, source, len(columns[0]), seconds, simulator, waves is not None)
    chosen = np.linspace(0, len(columns[0]) - 1, budget.rows).round().astype(int)
    table = assembly.table_rows([column[chosen] for column in columns])
    setup, cases = _plan(
        assembly, budget, _cases(assembly, model.network, table, [f"row {row + 1:,}" for row in chosen]), load
    )

    with tempfile.TemporaryDirectory(prefix="pisigma-") as name:
        folder, file = Path(name), f"{options.name}.v"
        (folder / file).write_bytes(source)
        (folder / SETUP_FILE).write_bytes(pickle.dumps(setup))
        dump = waves and ("waves.fst" if waves.suffix == ".fst" else "waves.vcd")
        simulation = Simulation(budget.simulator, folder, [file], options.name, dump)
        try:
            record = _simulate(simulation, len(cases), budget.quiet_seconds, progress)
        except CheckError as error:
            if isinstance(error, BuildError) and budget.simulator == "verilator" and not simulator:
                # Verilator's makefiles fail on a path with a space, and nobody asked for Verilator.
                how = {"seconds": seconds, "waves": waves, "progress": progress, "load": load}
                return verify_assembly(assembly, columns, verilog, simulator="icarus", **how)
            raise CheckError(f"{verilog or file}: {error}") from None
        finally:
            if waves and dump and (folder / dump).exists():
                write_atomically(waves, (folder / dump).read_bytes())

    answers = [[int(beat, 16) for beat in line[1:]] for line in record if line[0] == "answer"]
    cycles_per_row, latency = next(map(int, line[1:]) for line in record if line[0] == "timing")
    wrong = [(case, answer) for case, answer in zip(cases, answers, strict=True) if answer != case.expected]
    wrong.sort(key=lambda pair: not pair[0].name.startswith("row"))
    return Verdict(
        rows=budget.rows,
        table_rows=len(columns[0]),
        extreme_rows=len(cases) - budget.rows,
        mismatches=len(wrong),
        first_mismatch=_difference(assembly, *wrong[0]) if wrong else None,
        cycles_per_row=cycles_per_row,
        latency=latency,
        reloaded=setup.reload is not None,
        simulator=budget.simulator,
    )


def _cases(assembly: Assembly, network: Network, rows: Stimulus, names: Sequence[str]) -> list[_Case]:
    packing = assembly.core.packing
    expected = packing.expected(network.scores(rows.encoded))
    return list(map(_Case, names, packing.pack(rows.sent), expected))


def _plan(
    assembly: Assembly, budget: SimulationBudget, table: list[_Case], load: bool
) -> tuple[BenchSetup, list[_Case]]:
    """The bench's setup, and the cases in the order of their answers."""
    core, network, layout = (
        assembly.core,
        assembly.model.network,
        assembly.flashable and assembly.flashable.layout,
    )
    rows = assembly.extreme_rows(budget.extreme_rows)

    def extremes(weights: Network, occasion: str = "") -> list[_Case]:
        names = [f"extreme row {row + 1}{occasion}" for row in range(budget.extreme_rows)]
        return _cases(assembly, weights, rows, names)

    def beats(cases: Sequence[_Case]) -> list[Beats]:
        return [case.sent for case in cases]

    plain = extremes(network)
    timed, stalled = plain[:_TIMED_ROWS], table + plain[_TIMED_ROWS:]
    after_reset = extremes(network, " after a reset")[-2:]
    cases, reload = timed + stalled + after_reset, None
    if budget.reloads and layout:
        other = extreme_weights(network)
        if layout.capacity.faults(
            Program(other, layout.image.lanes, layout.capacity.settings, layout.fill), layout.raw
        ):
            other = network
        old, new = extremes(network, " during a load")[-5:], extremes(other, " after a load")[::-2]
        reload = Reload(
            layout.image.bursts(layout.program_of(other, layout.raw), layout.raw), beats(old), beats(new)
        )
        cases += old + new
    setup = BenchSetup(
        ports=ports_of(core),
        cycles_per_row=core.cycles_per_row,
        latency=core.latency,
        answer_beats=len(plain[0].expected),
        timed=beats(timed),
        stalled=beats(stalled),
        after_reset=beats(after_reset),
        reload=reload,
        first_image=[(0, layout.words)] if load and layout else None,
        spare_bank=assembly.bus.spare_bank if assembly.bus else 0,
        control=axi_lite.CONTROL,
    )
    return setup, cases


def _simulate(simulation: Simulation, rows: int, quiet_seconds: float, progress: Progress) -> list[list[str]]:
    """The words of each line of a complete record."""
    progress(f"Compiling for {simulation.simulator.title()}", 0, None)
    simulation.build()
    path, answered = simulation.folder / RECORD_FILE, 0
    path.touch()
    with path.open() as growing:

        def follow() -> int:
            nonlocal answered
            answered += growing.read().count("answer")
            progress("Simulating", answered, rows)
            return growing.tell()

        log = simulation.run(f"{__package__}.bench", follow, quiet_seconds)
    return read_record(simulation, log)


def read_record(simulation: Simulation, log: str) -> list[list[str]]:
    """What a bench wrote, or a `CheckError` with the reason that it did not finish."""
    record = [line.split() for line in (simulation.folder / RECORD_FILE).read_text().splitlines()]
    # The simulator's exit status says nothing: only the bench's own last word shows that it ran to the end.
    match record[-1:]:
        case [["end"]]:
            return record
        case [["fault", *words]]:
            raise CheckError(" ".join(words))
    errors = re.findall(r"^\s*(\w*(?:Error|Failure)\b.*)", log, re.MULTILINE)
    cause = errors[-1] if errors else log.strip().rpartition("\n")[2].strip()
    if re.search("ValueError.*Logic", cause):
        cause = "an output of the core is unknown (X or Z)"
    raise CheckError(f"the simulation stopped early: {cause[:200] or 'no reason was given'}")


def _difference(assembly: Assembly, case: _Case, answer: Beats) -> str:
    def describe(beats: Beats) -> str:
        packing, classes = assembly.core.packing, assembly.model.target.classes
        winner, scores = packing.unpack(beats)
        listed = [*map(str, scores[:_SHOWN_SCORES]), *["..."] * (len(scores) > _SHOWN_SCORES)]
        shown = f"{'sign' if packing.signs_only else 'scores'} {' '.join(listed)}"
        if not assembly.model.task.classifies:
            return shown
        named = f"class {classes[winner] if winner < len(classes) else winner!r}"
        return f"{named}, {shown}" if scores else named

    return (
        f"first at {case.name}: the model gives {describe(case.expected)}; the core gives {describe(answer)}"
    )
