"""An estimate of how much can be simulated in a given time.

The costs are estimates, not readings of a clock, so the same job always takes the same rows.
"""

from dataclasses import dataclass
from typing import Self

from ..hdl.assembly import Assembly
from .simulators import Simulator, is_installed

_BEAT_SECONDS = 70e-6
_ROW_SECONDS = 400e-6
_ICARUS_CYCLE_SECONDS = 5e-6
_ICARUS_LANE_SECONDS = {True: 1.5e-6, False: 8e-6}
_ICARUS_FROZEN_ASSIGNMENT_SECONDS = 1e-6
_VERILATOR_SPEED_UP = 5
_VERILATOR_BUILD_SECONDS = 15
_WAVES_SLOW_DOWN = 4
_START_UP_SECONDS = 30

_FEWEST_EXTREMES, _MOST_EXTREMES = 5, 48
# The reset and the load take rows of their own.
_OTHER_ROWS = 8
_MOST_RELOADED_WORDS = 50_000


@dataclass(frozen=True)
class SimulationBudget:
    """The size of a simulation. After `quiet_seconds` with no answer, the simulator is stuck."""

    simulator: Simulator
    rows: int
    extreme_rows: int
    reloads: bool
    quiet_seconds: float

    @classmethod
    def of(
        cls,
        assembly: Assembly,
        verilog: bytes,
        rows: int,
        seconds: float | None,
        simulator: Simulator | None,
        waves: bool,
    ) -> Self:
        core, packing, assignments = assembly.core, assembly.core.packing, verilog.count(b"assign ")
        if assembly.flashable:
            schedule = assembly.flashable.layout.schedule
            logic = core.cycles_per_row * (
                _ICARUS_CYCLE_SECONDS + schedule.lanes * _ICARUS_LANE_SECONDS[schedule.dsp]
            )
        else:
            logic = assignments * _ICARUS_FROZEN_ASSIGNMENT_SECONDS
        logic *= _WAVES_SLOW_DOWN if waves else 1
        if simulator is None:
            # Icarus starts at once and shows unknown values, so Verilator must earn its build.
            pays = logic * (rows + _MOST_EXTREMES) > 1.5 * _VERILATOR_BUILD_SECONDS
            pays &= seconds is None or seconds > 2 * _VERILATOR_BUILD_SECONDS
            simulator = (
                "verilator"
                if (pays or not is_installed("icarus")) and is_installed("verilator")
                else "icarus"
            )
        if simulator == "verilator":
            logic /= _VERILATOR_SPEED_UP
            seconds = seconds and max(seconds - _VERILATOR_BUILD_SECONDS, seconds / 2)
        beats = packing.inputs // packing.inputs_a_beat + packing.outputs // packing.scores_a_beat
        row_seconds = logic + _ROW_SECONDS + beats * _BEAT_SECONDS

        extremes = _MOST_EXTREMES
        if seconds is not None:
            affordable = int(seconds / row_seconds)
            extremes = min(max(affordable // 10, _FEWEST_EXTREMES), _MOST_EXTREMES)
            rows = min(rows, max(affordable - extremes * 3 // 2 - _OTHER_ROWS, 1))
        reloads = assembly.flashable is not None and assembly.flashable.addresses <= _MOST_RELOADED_WORDS
        return cls(
            simulator, rows, extremes, reloads, _START_UP_SECONDS + 50 * row_seconds + len(verilog) / 50_000
        )
