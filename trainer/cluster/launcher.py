"""Finding out, without starting MPI, whether a launcher started this process, and which library suits it."""

import os
import sys
from pathlib import Path
from typing import NamedTuple

OPEN_MPI, MPICH = "libmpi.so.40", "libmpi.so.12"


class Launch(NamedTuple):
    """This process as an MPI launcher describes it.

    `library` is the one that speaks this launcher's protocol, where that is known.
    """

    rank: int
    size: int | None
    library: str | None


# In each list the launcher that may itself run under the others comes first.
_RANKS = {
    "OMPI_COMM_WORLD_RANK": OPEN_MPI,
    "PMI_RANK": MPICH,
    "PMIX_RANK": OPEN_MPI,
    "PALS_RANKID": None,
    "SLURM_PROCID": None,
}
_SIZES = "OMPI_COMM_WORLD_SIZE", "PMI_SIZE", "SLURM_STEP_NUM_TASKS"
# Set by the mpiexec of Open MPI, MPICH and Cray, and never by srun.
_MPIEXEC_MARKS = "OMPI_COMM_WORLD_RANK", "MPI_LOCALRANKID", "PALS_RANKID"


def launch() -> Launch | None:
    name = next((name for name in _RANKS if name in os.environ), None)
    size = next((int(os.environ[name]) for name in _SIZES if name in os.environ), None)
    # A batch script is Slurm's process 0 without being one of several.
    if name is None or (name == "SLURM_PROCID" and size in (None, 1)) or _typed_in_slurm_shell():
        return None
    return Launch(int(os.environ[name]), size, _RANKS[name])


def _typed_in_slurm_shell() -> bool:
    """Whether this is a command of the shell of `srun --pty`, and has only inherited a task's variables.

    A launcher that is run from that shell passes them on too. But an mpiexec leaves its mark, and srun's
    tasks are in the process group of SLURM_TASK_PID, while a shell gives each command its own.
    """
    found = os.environ
    if "SLURM_PTY_PORT" not in found or found.get("SLURM_PROCID") != "0" or found.keys() & _MPIEXEC_MARKS:
        return False
    try:
        return os.getpgid(int(found["SLURM_TASK_PID"])) != os.getpgrp()
    except (KeyError, ValueError, OSError):
        # A container may hide the task. Only a shell's command has a terminal to read from.
        return os.isatty(0)


def prefer_library(started: Launch) -> None:
    """Have mpi4py try the launcher's library before its usual places, unless the user has chosen one."""
    if started.library and sys.platform == "linux" and "MPI4PY_MPIABI" not in os.environ:
        wheels = Path(sys.prefix, "lib")
        places = wheels / started.library, started.library, wheels, ""
        os.environ.setdefault("MPI4PY_LIBMPI", os.pathsep.join(map(str, places)))
