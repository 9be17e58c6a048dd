"""A self-checking Verilog testbench that holds its own vectors."""

from ...support.templates import templates_beside
from ..assembly import Assembly
from ..lib.verilog import ports_of

_MOST_ROWS, _FEWEST_ROWS, _CYCLES = 64, 4, 200_000


def testbench(assembly: Assembly) -> str:
    core, packing = assembly.core, assembly.core.packing
    rows = assembly.extreme_rows(min(max(_CYCLES // core.cycles_per_row, _FEWEST_ROWS), _MOST_ROWS))
    template = templates_beside(__file__).get_template("testbench.v.jinja")
    return template.render(
        name=assembly.options.name,
        core=core,
        ports=ports_of(core),
        sent=packing.pack(rows.sent),
        expected=packing.expected(assembly.model.network.scores(rows.encoded)),
        literal=_literal,
    )


def _literal(value: int, width: int) -> str:
    """Simulators limit the length of a number, so a wide one is a concatenation."""
    sizes = [(low, min(width - low, 256)) for low in reversed(range(0, width, 256))]
    parts = [f"{size}'h{value >> low & (1 << size) - 1:0{size // 4}x}" for low, size in sizes]
    return parts[0] if len(parts) == 1 else "{" + ", ".join(parts) + "}"
