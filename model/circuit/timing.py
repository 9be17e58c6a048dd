"""How long cells take on an iCE40 HX, in picoseconds, and so the stages of a pipeline that each can be in."""

from collections.abc import Sequence

from .cells import TRUE, Cell, Chain, Lut

# What is left of a cycle at 90 MHz after a register's own delay, less an allowance for a poor placement.
_PERIOD = 9800
# A circuit of more than so many cells has longer wires, and so one LUT fewer in each stage.
_LARGE, _LARGE_PERIOD = 1200, 8500
_ROUTE = 1000
_LUT_TIME = _ROUTE + 400
_INTO_CARRY, _ALONG_CARRY, _OUT_OF_CARRY = _ROUTE + 260, 150, 320


def default_period(cells: Sequence[Cell]) -> int:
    return _LARGE_PERIOD if sum(len(cell.outputs) for cell in cells) > _LARGE else _PERIOD


def arrivals(cell: Cell, times: dict[int, int]) -> list[int]:
    """When each output is ready, if the inputs that are not registers are ready at these `times`."""
    if isinstance(cell, Lut):
        return [max([times.get(bit, 0) for bit in cell.inputs], default=0) + _LUT_TIME]
    carry, ready, enabled = 0, [], times.get(cell.enable, 0)
    for a, b, total in zip(cell.left, cell.right, cell.sums, strict=True):
        operands = max(times.get(a, 0), times.get(b, 0))
        if total:
            ready.append(max(carry + _OUT_OF_CARRY, operands + _LUT_TIME, enabled + _LUT_TIME))
        carry = max(carry + _ALONG_CARRY, operands + _INTO_CARRY)
    return ready + [carry + _OUT_OF_CARRY] * bool(cell.carry_out)


def stages_after(cells: Sequence[Cell], period: int) -> list[int]:
    """The fewest stages that must follow each cell's own. Here time runs backwards from the results."""
    times: dict[int, int] = {}
    stages = []
    for cell in reversed(cells):
        latest = max([times.get(bit, 0) for bit in cell.outputs])
        stage = max(latest - 1, 0) // period
        needed = _departures(cell, times, stage * period)
        if latest > stage * period and any(time > (stage + 1) * period for _, time in needed):
            stage += 1
            needed = _departures(cell, times, stage * period)
        for bit, time in needed:
            times[bit] = max(min(time, (stage + 1) * period), times.get(bit, 0))
        stages.append(stage)
    return stages[::-1]


def _departures(cell: Cell, times: dict[int, int], start: int) -> list[tuple[int, int]]:
    """As `arrivals`, but backwards: each input, and how long before the end it is needed."""
    if not isinstance(cell, Chain):
        time = max(times.get(cell.output, 0), start) + _LUT_TIME
        return [(bit, time) for bit in cell.inputs]
    needed = []
    carry = max(times.get(cell.carry_out, 0), start) + _OUT_OF_CARRY if cell.carry_out else -_LUT_TIME
    for a, b, total in zip(cell.left[::-1], cell.right[::-1], cell.sums[::-1], strict=True):
        after = max(times.get(total, 0), start) if total else -_LUT_TIME
        time = max(carry + _INTO_CARRY, after + _LUT_TIME)
        needed += [(a, time), (b, time), (cell.enable, after + _LUT_TIME)]
        carry = max(carry + _ALONG_CARRY, after + _OUT_OF_CARRY)
    return [pair for pair in needed if pair[0] > TRUE]


def _fewest_stages(cells: Sequence[Cell], period: int) -> int:
    return max(stages_after(cells, period), default=0) + 1


def balanced_period(cells: Sequence[Cell], stages: int) -> int:
    """A period that so many stages can reach, within a few percent of the shortest."""
    short, enough = _LUT_TIME - 1, _PERIOD
    while _fewest_stages(cells, enough) > stages:
        short, enough = enough, 2 * enough
    while enough > short * 1.08:
        middle = (short + enough) // 2
        short, enough = (short, middle) if _fewest_stages(cells, middle) <= stages else (middle, enough)
    return enough
