"""Training runs on one thread each, side by side, and what they gave."""

import time
from typing import NamedTuple

from joblib import Parallel, delayed

from pisigma.hdl.options import CoreOptions
from pisigma.trainer import PiSigmaClassifier


class Trial(NamedTuple):
    """Test accuracy in percent, the default flashable core's cycles a row, and CPU seconds."""

    accuracy: float
    cycles: float
    seconds: float


def trial(split, seed, options):
    x, x_test, y, y_test = split
    began = time.process_time()
    fitted = PiSigmaClassifier(**options, random_state=seed, n_jobs=1).fit(x, y)
    seconds = time.process_time() - began
    cycles = CoreOptions().layout(fitted.model_).cycles_per_row
    return Trial(100 * fitted.score(x_test, y_test), cycles, seconds)


def side_by_side(function, calls, jobs):
    """The results of `function` for each tuple of arguments, in order and as they come."""
    return Parallel(jobs, return_as="generator", batch_size=1)(delayed(function)(*call) for call in calls)
