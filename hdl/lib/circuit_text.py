"""A planned circuit as Verilog-2005, written so that synthesis gives just the planned cells.

ABC would remap the logic for speed, which takes more LUTs and parts them from their registers. So each cell
reads its inputs through an empty module that is not flattened, and has nothing to be merged with.
"""

import functools
from collections import Counter
from collections.abc import Iterator, Sequence
from typing import Any

from ...model.circuit import FALSE, TRUE, Chain, Circuit, Lut
from ...model.circuit.cells import Cell
from ...support.templates import templates_beside
from .streams import Packing

# A macro that lets synthesis merge the cells, for parts whose LUTs are wider.
REMAP = "PISIGMA_REMAP"


def named_cells(circuit: Circuit) -> Iterator[tuple[str, Cell, int]]:
    """Each cell with a name of its own, and its stage."""
    counts: Counter[str] = Counter()
    for cell, stage in circuit.staged:
        stem = f"{cell.name}_{'lut' if isinstance(cell, Lut) else 'add'}"
        yield f"{stem}{counts[stem]}", cell, stage
        counts[stem] += 1


def formula(table: int, inputs: Sequence[Any]) -> Any:
    """A truth table as AND, OR and XOR. Synthesis would turn a multiplexer into a reset, for another LUT."""
    *others, last = inputs
    half = 1 << len(others)
    always = (1 << half) - 1
    low, high = table & always, table >> half
    if low == high:
        return formula(low, others)
    if {low, high} == {0, always}:
        return last if high else ~last
    if low in (0, always):
        return ~last | formula(high, others) if low else last & formula(high, others)
    if high in (0, always):
        return last | formula(low, others) if high else ~last & formula(low, others)
    if low ^ high == always:
        return last ^ formula(low, others)
    return last & formula(high, others) | ~last & formula(low, others)


class _Expression(str):
    """Verilog text that `formula` can combine."""

    def __and__(self, other: str) -> "_Expression":
        return _Expression(f"({self} & {other})")

    def __or__(self, other: str) -> "_Expression":
        return _Expression(f"({self} | {other})")

    def __xor__(self, other: str) -> "_Expression":
        return _Expression(f"({self} ^ {other})")

    def __invert__(self) -> "_Expression":
        return _Expression(f"~{self}")


@functools.cache
def _formula_text(table: int, count: int) -> str:
    """With `@` for the vector of inputs."""
    text = formula(table, [_Expression(f"@[{place}]") for place in range(count)])
    return text[1:-1] if text.startswith("(") else text


def circuit_modules(circuit: Circuit, packing: Packing, name: str) -> list[str]:
    """The text of the core's module, and of the one that holds its cells apart."""
    body = _CellText(circuit, packing, f"{name}__pins")
    fields = [body.joined(score.extended(packing.score_field), circuit.stages) for score in circuit.scores]
    if packing.class_field:
        padding = [FALSE] * (packing.class_field - len(circuit.winner))
        fields.append(body.joined([*circuit.winner, *padding], circuit.stages))
    text = (
        templates_beside(__file__)
        .get_template("frozen.v.jinja")
        .render(
            name=name,
            packing=packing,
            stages=circuit.stages,
            saves_luts=circuit.form.saves_luts,
            cells="\n".join(body.lines),
            moves="\n".join(body.moves),
            fields=fields[::-1],
            remap=REMAP,
        )
    )
    return [text]


class _CellText:
    """The `lines` of the cells and their registers, and the `moves` of those registers.

    `NAME_in` is what a cell reads, and `NAME_sN` the register that holds its output in stage N.
    """

    def __init__(self, circuit: Circuit, packing: Packing, pins: str) -> None:
        self._read_in, self._pins = circuit.read_in, pins
        self._texts: list[dict[int, str]] = [{FALSE: "1'b0", TRUE: "1'b1"} for _ in range(circuit.stages + 1)]
        self.lines: list[str] = []
        self.moves: list[str] = []
        for bit, (index, place) in circuit.ports.items():
            if bit in circuit.read_in:
                text = f"s_axis_tdata[{index * packing.input_field + place}]"
                self._give(f"input{index}_{place}", bit, 0, text)
        for name, cell, stage in named_cells(circuit):
            if isinstance(cell, Lut):
                self._lut(name, cell, stage)
            else:
                self._chain(name, cell, stage)

    def joined(self, bits: Sequence[int], stage: int) -> str:
        texts = self._texts[stage]
        return "{" + ", ".join([texts[bit] for bit in reversed(bits)]) + "}"

    def _read(self, name: str, bits: Sequence[int], stage: int) -> None:
        given = self.joined(bits, stage)
        self.lines.append(
            f"  wire [{len(bits) - 1}:0] {name}_in;\n"
            f"  {self._pins} #({len(bits)}) {name}_pins (.given({given}), .kept({name}_in));"
        )

    def _lut(self, name: str, lut: Lut, stage: int) -> None:
        value = f"1'b{lut.table}"
        if lut.inputs:
            self._read(name, lut.inputs, stage)
            value = _formula_text(lut.table, len(lut.inputs)).replace("@", f"{name}_in")
        self.lines.append(f"  wire {name};\n  assign {name} = {value};")
        self._give(name, lut.output, stage, name)

    def _chain(self, name: str, chain: Chain, stage: int) -> None:
        count, is_switched = len(chain.sums), chain.enable != TRUE
        self._read(name, [*chain.left, *chain.right, *[chain.enable, chain.carry] * is_switched], stage)
        left, right = f"{name}_in[{count - 1}:0]", f"{name}_in[{2 * count - 1}:{count}]"
        top = count - 1 + bool(chain.carry_out)
        value = f"{left} + {right}"
        if is_switched:
            # If synthesis saw that the carry is constant, the first LUT would lose its place beside it.
            value = f"{name}_in[{2 * count}] ? {value} + {name}_in[{2 * count + 1}] : {left}"
        elif chain.carry:
            # A further place of two ones brings the carry in. Synthesis folds it away.
            self.lines.append(f"  wire [{top + 1}:0] {name}_fed = {{{left}, 1'b1}} + {{{right}, 1'b1}};")
            value = f"{name}_fed[{top + 1}:1]"
        if flips := sum((bit & 1) << place for place, bit in enumerate(chain.sums)):
            value = f"({value}) ^ {top + 1}'h{flips:x}"
        self.lines.append(f"  wire [{top}:0] {name};\n  assign {name} = {value};")
        for place, bit in enumerate([*chain.sums, chain.carry_out]):
            if bit != FALSE:
                self._give(f"{name}_{place}", bit, stage, f"{name}[{place}]")

    def _give(self, name: str, bit: int, stage: int, text: str) -> None:
        self._texts[stage][bit] = text
        for later in range(stage + 1, max(self._read_in[bit]) + 1):
            held = self._texts[later][bit] = f"{name}_s{later}"
            self.lines.append(f"  reg {held} = 1'b0;")
            self.moves.append(f"      {held} <= {self._texts[later - 1][bit]};")
