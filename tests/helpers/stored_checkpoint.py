"""The stored version 2 checkpoint, which is stopped among its recipes. Run this file to make it again.

Once a release has written version 2, the file stays as it is.
"""

import os
import signal
import sys
import tempfile

from running import DATA

PATH = DATA / "version-2.ckpt"
COMMAND = "train", str(DATA / "version-2.csv"), "--population=3", "--epochs=300", "--generations=20"


def remake():
    from pisigma.cli.main import main
    from pisigma.trainer.search.islands import IslandSchedule

    finished = IslandSchedule.finished

    def finished_or_stopped(schedule, trial, result):
        finished(schedule, trial, result)
        if (trial.generation, trial.island, trial.place) == (1, 1, 0):
            os.kill(os.getpid(), signal.SIGTERM)

    IslandSchedule.finished = finished_or_stopped
    PATH.unlink(missing_ok=True)
    with tempfile.TemporaryDirectory() as folder:
        sys.argv[1:] = *COMMAND, "--jobs=1", f"--checkpoint={PATH}", f"--output={folder}/model.json"
        main()


if __name__ == "__main__":
    remake()
