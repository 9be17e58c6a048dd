"""The learner's room and timing, worked out without Amaranth."""

from collections.abc import Callable

from ...model import Network
from ...model.learning import MAX_ROWS, MEMBERS, SPARE_ROWS, learning_fill
from ...model.program import Capacity, Program
from ..flashable.layout import CoreLayout
from ..flashable.schedule import Schedule

DEFAULT_ROWS = 512
_CYCLES_A_STEP = 3
# From a stored row's start to its first input.
_LABEL_CYCLES = 2
# The most that a stored row's last score waits for the row before it to be shifted.
_LEVEL_CYCLES = 18


def ring_words(inputs: int, rows: int) -> int:
    """The smallest ring for a window of `rows`. It is a power of two, so its addresses wrap for free."""
    return 1 << ((rows + SPARE_ROWS) * (inputs + 1) - 1).bit_length()


def ring_rows(words: int, inputs: int) -> int:
    """The largest window that a ring of this size has room for."""
    return min(words // (inputs + 1) - SPARE_ROWS, MAX_ROWS)


def worst_delay(layout: CoreLayout) -> int:
    """The most cycles that learning adds to the answer for a row that comes to an otherwise idle core.

    The row may find one stored row just begun by the lanes, and the next by the front end.
    """
    return layout.latency + layout.cycles_per_row + _LABEL_CYCLES + 2 * _LEVEL_CYCLES


def cycle_estimator(network: Network) -> Callable[[int, int, int], int]:
    """About how long a board with DSP blocks and one lane takes for the work that the twin has counted."""
    # A board's pace does not depend on its room.
    board = Capacity(steps=1, classes=2)
    program = Program(network, 1, board.settings, learning_fill(network))
    schedule, feeding = Schedule.of(board, program), _LABEL_CYCLES + len(program.operands)
    alone = feeding + schedule.latency(program)
    # Two stored rows are in flight at most.
    row = max(schedule.cycles_per_row(program), feeding, alone // 2)
    walk = program.steps * _CYCLES_A_STEP
    return lambda rows, evaluations, passes: rows * row + evaluations * alone + (passes + MEMBERS) * walk
