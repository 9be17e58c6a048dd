"""The learner's room and timing, worked out without Amaranth."""

from ...model import Shape
from ...model.learning import MAX_ROWS, MEMBERS, SPARE_ROWS
from ..flashable.capacity import ImageLayout
from ..flashable.schedule import Schedule

DEFAULT_ROWS = 512
_CYCLES_A_WEIGHT = 3
# The most that a stored row's last score waits for the row before it to be shifted.
_LEVEL_CYCLES = 18


def ring_words(inputs: int, rows: int) -> int:
    """The smallest ring for a window of `rows`. It is a power of two, so its addresses wrap for free."""
    return 1 << ((rows + SPARE_ROWS) * (inputs + 1) - 1).bit_length()


def ring_rows(words: int, shape: Shape) -> int:
    """The largest window that a ring of this size has room for."""
    return min(words // (shape.inputs + 1) - SPARE_ROWS, MAX_ROWS)


def worst_delay(schedule: Schedule) -> int:
    """The most cycles that learning adds to the answer for a row that comes to an otherwise idle core.

    The row may find the banks switching or, if not, a stored row just started.
    """
    switch = ImageLayout(schedule.capacity, schedule.lanes).weights_at + 2 if schedule.capacity else 1
    return max(switch, schedule.latency + schedule.lanes * schedule.pace + _LEVEL_CYCLES)


def estimate_cycles(schedule: Schedule, rows_scored: int, evaluations: int, passes: int) -> int:
    """About how long the chip takes for the work that the twin has counted."""
    row = max(schedule.cycles_per_row, schedule.latency // 2)
    walking = (passes + MEMBERS) * schedule.shape.weights * _CYCLES_A_WEIGHT
    return rows_scored * row + evaluations * schedule.latency + walking
