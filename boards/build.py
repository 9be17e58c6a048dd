"""The build of a board's bitstream, with a check of timing against the board's clock."""

import json
import pkgutil
import tempfile
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from ..hdl.lib.large_rams import without_ram_contents
from ..hdl.link.device import Device
from ..hdl.link.protocol import Identity
from ..hdl.link.uart import baud_divisor
from ..model import CheckError, InputError, Model
from ..support.files import check_output, write_together
from ..support.progress import Progress, silent
from . import DEFAULT_BAUD
from .definitions import Board, find_board
from .extra import require_extra
from .toolchains import TOOLCHAINS, Toolchain, place_and_route, run_tool
from .top import BoardTop

_RESOURCES = {"luts": "logic cells", "rams": "RAM blocks", "dsps": "DSP blocks"}
_UNTESTED = "UNTESTED: pisigma has never run this through Vivado."
_VIVADO_TIMING = 'if {[get_property SLACK [get_timing_paths]] < 0} { error "timing is not met" }'


@dataclass(frozen=True)
class Build:
    """A finished build. `use` has the count used and the count on the part. Vivado gets only sources."""

    identity: Identity
    baud: int
    files: list[Path]
    use: dict[str, tuple[int, int]]
    ring_words: int
    bitstream: Path | None = None
    fmax_mhz: float | None = None

    def result(self) -> dict[str, Any]:
        return {
            "board": self.identity.name,
            "bitstream": self.bitstream and str(self.bitstream),
            **{kind: self.use[kind][0] if self.use else None for kind in _RESOURCES},
            "fmax_mhz": self.fmax_mhz,
            "clock_mhz": self.identity.clock_hz / 1e6,
            "baud": self.baud,
            "capacity": self.identity.limits,
            "learner": bool(self.ring_words),
            "files": [str(file) for file in self.files],
        }

    def summary(self) -> list[tuple[str, str]]:
        rows = [
            ("Board", f"{self.identity.name}, at {self.baud:,} baud"),
            ("Capacity", self.identity.capacity_text),
        ]
        if self.ring_words:
            rows.append(
                ("Learner", f"a ring of {self.ring_words:,} words: one for each input and label of a row")
            )
        if not self.bitstream:
            script = self.files[-1]
            return [
                *rows,
                ("Sources", ", ".join(map(str, self.files))),
                ("Next", f"in {script.parent}, run: vivado -mode batch -source {script.name}"),
                ("Warning", _UNTESTED),
            ]
        use = [f"{used:,} of {had:,} {_RESOURCES[kind]}" for kind, (used, had) in self.use.items() if had]
        return [
            *rows,
            ("Use", ", ".join(use)),
            ("Timing", f"Fmax {self.fmax_mhz:.1f} MHz, for a clock of {self.identity.clock_hz / 1e6:g} MHz"),
            ("Bitstream", str(self.bitstream)),
        ]


def check_board(name: str) -> Board:
    """The board of this name, if its tools are installed."""
    board = find_board(name)
    if toolchain := TOOLCHAINS.get(platform_of(board).toolchain):
        require_extra(*toolchain.modules)
    return board


def platform_of(board: Board) -> Any:
    require_extra("amaranth_boards")
    return pkgutil.resolve_name(board.platform)()


def file_stem(board: Board) -> str:
    return f"pisigma_{board.name.replace('-', '_')}"


def build_bitstream(
    board: Board,
    folder: Path,
    model: Model | None = None,
    *,
    lanes: int = 1,
    learn: bool = False,
    baud: int = DEFAULT_BAUD,
    progress: Progress = silent,
) -> Build:
    """Build into `folder`, with `model` there at power-up. A failure writes nothing."""
    platform, stem = platform_of(board), file_stem(board)
    clock_hz = round(platform.default_clk_frequency)
    if baud > board.max_baud:
        raise InputError(f"the {board.name}'s USB bridge goes up to {board.max_baud:,} baud")
    divisor = baud_divisor(clock_hz, baud)
    capacity, ring_words = board.capacities(learn, lanes, model and model.network)
    identity = Identity(name=board.name, capacity=capacity, clock_hz=clock_hz, lanes=lanes)
    toolchain = TOOLCHAINS.get(platform.toolchain)
    suffixes = [toolchain.suffix, "_netlist.v", ".tim"] if toolchain else [".v", ".xdc", ".tcl"]
    files = [folder / (stem + suffix) for suffix in suffixes]
    for file in files:
        check_output(file)

    top = BoardTop(Device(identity, divisor, model, board.dsp, ring_words))
    if not toolchain:
        sources = platform.prepare(top, stem, emit_src=False, script_after_route=_VIVADO_TIMING).files
        notes = f"// {_UNTESTED}\n", f"# {_UNTESTED}\n", f"# {_UNTESTED}\n"
        write_together({file: note + sources[file.name] for file, note in zip(files, notes, strict=True)})
        return Build(identity, baud, files, {}, ring_words)

    options = f"{toolchain.synth_options} {toolchain.dsp_option if board.dsp else toolchain.no_dsp_option}"
    pause, rest = (
        (" -run :map_ram", f"{toolchain.ram_script} {options}; ") if toolchain.ram_script else ("", "")
    )
    plan = platform.prepare(
        top,
        stem,
        emit_src=False,
        synth_opts=options + pause,
        # Yosys heeds a memory's `no_rw_check` only on read ports whose registers it has merged itself.
        script_after_read="proc; memory_nordff" + toolchain.large_ram_script * learn,
        script_after_synth=f"{rest}write_verilog -noattr {stem}_netlist.v",
        nextpnr_opts=[
            toolchain.place_options,
            f"--freq {clock_hz / 1e6} --timing-allow-fail --report use.json",
        ],
    )
    plan.files[f"{stem}.il"] = without_ram_contents(plan.files[f"{stem}.il"])
    with tempfile.TemporaryDirectory() as name:
        scratch = plan.extract(name)
        synthesis, placement, packing = json.loads(plan.files[f"{plan.script}.json"])["commands"]
        progress("synthesising (a tool's first start takes up to a minute)", 0, None)
        run_tool(synthesis, scratch)
        progress("placing and routing", 0, None)
        place_and_route(placement, scratch)
        use, fmax_mhz = _figures(json.loads((scratch / "use.json").read_bytes()), toolchain)
        if fmax_mhz < clock_hz / 1e6:
            raise CheckError(
                f"timing fails: the design reaches {fmax_mhz:.1f} MHz, and the {board.name}'s clock is "
                f"{clock_hz / 1e6:g} MHz. No bitstream was written; try fewer --lanes"
            )
        progress("packing the bitstream", 0, None)
        run_tool(packing, scratch)
        write_together({file: (scratch / file.name).read_bytes() for file in files})
    return Build(identity, baud, files, use, ring_words, files[0], round(fmax_mhz, 2))


def _figures(report: dict[str, Any], toolchain: Toolchain) -> tuple[dict[str, tuple[int, int]], float]:
    counts = {cell: (count["used"], count["available"]) for cell, count in report["utilization"].items()}
    use = {kind: counts.get(cell, (0, 0)) for kind, cell in toolchain.cells.items()}
    return use, min(clock["achieved"] for clock in report["fmax"].values())
