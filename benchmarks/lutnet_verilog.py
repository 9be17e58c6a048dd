"""The LUT network as Verilog: gates only, with no `+` and no handshake.

Registers follow the LUTs, the sums and the argmax. `x` has a byte for each column, the first one lowest.
"""

from collections import defaultdict

import numpy as np
from lutnet_kernels import UNUSED

TOP = "lutnet"
LATENCY = 3
_ZERO, _ONE = "1'b0", "1'b1"


def to_verilog(network):
    body = _Body()
    heaps, constants = _lut_layer(body, network)
    extras = constants - constants.min()
    winner = _argmax(body, [_sum(body, heap, int(extra)) for heap, extra in zip(heaps, extras, strict=True)])
    answer = ", ".join(body.register(bit) for bit in winner[::-1])
    ports = f"input clk, input [{8 * len(network.thresholds) - 1}:0] x, output [{len(winner) - 1}:0] y"
    return "\n".join([f"module {TOP}({ports});", *body.lines, f"assign y = {{{answer}}};", "endmodule", ""])


class _Body:
    """A module's statements. Each method adds one bit, and gives its name."""

    def __init__(self):
        self.lines, self._comparators = [], {}

    def wire(self, value):
        name = f"n{len(self.lines)}"
        self.lines.append(f"wire {name} = {value};")
        return name

    def register(self, value):
        name = f"n{len(self.lines)}"
        self.lines.append(f"reg {name}; always @(posedge clk) {name} <= {value};")
        return name

    def at_least(self, column, threshold):
        if (column, threshold) not in self._comparators:
            value = _ONE
            for place in range(8):
                value = f"(x[{8 * column + place}] {'&' if threshold >> place & 1 else '|'} {value})"
            self._comparators[column, threshold] = self.wire(value)
        return self._comparators[column, threshold]


def _lut_layer(body, network):
    """For each class, the bits to add by their place, and a constant."""
    *luts, biases = network.luts
    heaps, constants = [defaultdict(list) for _ in biases], biases.copy()
    for columns, cuts, table, weights in zip(*luts, strict=True):
        if len(set(table)) == 1:
            constants += weights * int(table[0])
            continue
        inputs = [
            _ZERO if cut == UNUSED else body.at_least(column, network.thresholds[column][cut])
            for column, cut in zip(columns, cuts, strict=True)
        ]
        name = body.register(_formula(list(table), inputs))
        for c in np.flatnonzero(weights):
            heaps[c][int(abs(weights[c])).bit_length() - 1].append(name if weights[c] > 0 else f"~{name}")
            constants[c] += min(weights[c], 0)
    return heaps, constants


def _formula(table, inputs):
    if len(set(table)) == 1:
        return f"1'b{table[0]}"
    half, last = len(table) // 2, inputs[-1]
    low, high = _formula(table[:half], inputs[:-1]), _formula(table[half:], inputs[:-1])
    return low if low == high else f"({last} & {high} | ~{last} & {low})"


def _sum(body, heap, constant):
    """The bits of the sum, lowest first, from full adders."""
    most, bits = constant + sum(len(column) << place for place, column in heap.items()), []
    for place in range(most.bit_length()):
        column = heap[place] + [_ONE] * (constant >> place & 1)
        while len(column) > 1:
            (a, b, c), column = [*column, _ZERO][:3], column[3:]
            column.append(body.wire(f"{a} ^ {b} ^ {c}"))
            heap[place + 1].append(body.wire(f"{a} & {b} | {c} & ({a} | {b})"))
        bits.append(body.register(column[0]) if column else _ZERO)
    return bits


def _argmax(body, sums):
    """The bits of the number of the first of the largest sums, from a knockout."""
    width, index_bits = max(map(len, sums)), (len(sums) - 1).bit_length()
    entries = [
        bits + [_ZERO] * (width - len(bits)) + [f"1'b{index >> place & 1}" for place in range(index_bits)]
        for index, bits in enumerate(sums)
    ]
    while len(entries) > 1:
        winners = []
        for first, second in zip(entries[::2], entries[1::2], strict=False):
            pairs, wins = list(zip(first, second, strict=True)), _ZERO
            for a, b in pairs[:width]:
                wins = body.wire(f"{b} & ~{a} | {wins} & ({b} | ~{a})")
            winners.append([body.wire(f"{wins} & {b} | ~{wins} & {a}") for a, b in pairs])
        entries = winners + entries[2 * len(winners) :]
    return entries[0][width:]
