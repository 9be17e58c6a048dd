"""The bits of the inputs that gates may read, and comparators made of such gates."""

import numpy as np

from ...model import Bit, Flag, Number
from ...model.arithmetic import input_range
from ...model.raw import RawPort
from ..kernels.netlist import PINS
from ..kernels.votes import GRAIN
from .source import Source

# A bit is offered if its step is at least this share of the noise, and of its column's range.
_NOISE_SHARE, _RANGE_SHARE = 0.6, 2**-11
_QUANTILES, _SAMPLED = (np.arange(24) + 0.5) / 24, 4000


def padded(count: float) -> int:
    return -(-int(count) // GRAIN) * GRAIN


class Signals:
    """The constant zero, and then the offered `bits`, each column's highest first.

    A bit's value is that of its input less the lowest. The first `favoured` signals hold each input's best
    bit, and gates start at `first`. A signal takes `cells` of its own if a `raw` column must saturate.
    """

    def __init__(self, source: Source, noise: float, raw: RawPort | None) -> None:
        self.source, encoder, ranked = source, source.encoder, []
        for place, (column, reach) in enumerate(
            zip(encoder.input_columns, source.ranges.tolist(), strict=True)
        ):
            if not isinstance(column, Number):
                ranked.append((0, place, max(encoder.input_bits - 2, 0)))
                continue
            step = max(reach * max(noise * _NOISE_SHARE, _RANGE_SHARE), column.scale * bool(column.integers))
            places = [
                at for at in range(encoder.input_bits) if 2**at >= min(step, 2 ** (encoder.input_bits - 1))
            ]
            ranked += [(rank, place, at) for rank, at in enumerate(reversed(places))]
        self.bits = [(place, at) for _, place, at in sorted(ranked)]
        self.first = padded(1 + len(self.bits))
        self.favoured = min(padded(1 + len(source.ranges)), self.first)
        self.cells = np.zeros(self.first, np.float32)
        for signal, (place, _) in enumerate(self.bits, 1):
            if raw and place in raw.columns:
                self.cells[signal] = len(raw.values) * raw.columns[place].scale > 2**encoder.input_bits
        self.comparators = self._comparators()

    def columns(self, inputs: np.ndarray) -> np.ndarray:
        """[signal, word] bits of [input, row] integers."""
        columns = np.zeros((self.first, inputs.shape[1] // 8), np.uint8)
        unsigned = inputs.view(np.uint16) - np.uint16(
            input_range(self.source.encoder.input_bits).start % 2**16
        )
        places, ats = np.transpose(self.bits)
        for at in np.unique(ats).tolist():
            own = np.flatnonzero(ats == at)
            columns[1 + own] = np.packbits(unsigned[places[own]] & 1 << at > 0, axis=1, bitorder="little")
        return columns.view(np.int64)

    def feature(self, signal: int) -> tuple[Bit | Flag, bool]:
        """The model's form of a signal, and whether that is its complement, as a sign bit is."""
        (place, at), encoder = self.bits[signal - 1], self.source.encoder
        if not isinstance(self._owners[place], Number):
            return Flag(place), False
        return Bit(place, at), at == encoder.input_bits - 1 > 0

    def _comparators(self) -> list[np.ndarray]:
        """Thresholds at quantiles, and the nearest that take fewer gates. Each is its gates, as offers."""
        source, by_input, found = self.source, {}, []
        self._owners = source.encoder.input_columns
        for signal, (place, at) in enumerate(self.bits, 1):
            by_input.setdefault(place, []).append((signal, at))
        sample = source.inputs(source.values[:, :: len(source) // _SAMPLED + 1]).astype(int)
        quantiles = np.quantile(sample, _QUANTILES, axis=1).T - input_range(source.encoder.input_bits).start
        for place, bits in by_input.items():
            widths = {min(width, len(bits)) for width in (2, *range(PINS, len(bits) + PINS, PINS - 1))}
            shifts = [bits[width - 1][1] for width in widths]
            leasts = {
                round(value / 2**shift) << shift for shift in shifts for value in quantiles[place].tolist()
            }
            for least in sorted(leasts):
                read = [(signal, least >> at & 1) for signal, at in bits if least % 2 ** (at + 1)]
                if len(read) > 1:
                    found.append(_at_least(read[::-1]))
        return found


def _at_least(bits: list[tuple[int, int]]) -> np.ndarray:
    """Gates that hold where a number is at least a constant, from each signal with that constant's bit."""
    gates = []
    while bits:
        own, bits = bits[:PINS], bits[PINS:] and [(-1, 1), *bits[PINS:]]
        least = sum(bit << pin for pin, (_, bit) in enumerate(own))
        table = sum((case % 2 ** len(own) >= least) << case for case in range(2**PINS))
        gates.append([signal for signal, _ in own] + [0] * (PINS - len(own)) + [table])
    return np.array(gates, np.int32)
