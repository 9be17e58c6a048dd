"""What a process makes of its launcher, its MPI library and its machine."""

import builtins
import io
import os
import shutil
import signal
import subprocess
import sys

import pytest
from cluster_support import (
    ENDLESS,
    NO_SEARCH,
    finish,
    run,
    script_command,
    started,
    train_command,
    wait_for_line,
)

from pisigma.model import Model
from pisigma.trainer.cluster.launcher import launch
from pisigma.trainer.cluster.workers import Workers

OPEN_MPI = shutil.which("mpiexec.openmpi")
JOIN = "from pisigma.trainer.cluster import mpi\n{}\nwith mpi.joined(None) as workers:\n    {}"


def test_without_a_launcher_mpi_is_never_started():
    source = (
        "import sys; from pisigma.trainer import PiSigmaClassifier\n"
        "PiSigmaClassifier(orders=1, decay=1.0, jitter=0.0, mpi=True).fit([[0], [1]], [0, 1])\n"
        "assert 'mpi4py' not in sys.modules"
    )
    run([sys.executable, "-c", source])


@pytest.mark.parametrize(
    ("variables", "expected"),
    [
        ({"SLURM_PROCID": "0", "SLURM_NTASKS": "64"}, None),
        ({"SLURM_PROCID": "0", "SLURM_STEP_NUM_TASKS": "1"}, None),
        ({"SLURM_PROCID": "5", "SLURM_STEP_NUM_TASKS": "64"}, (5, 64)),
        ({"SLURM_PROCID": "5", "SLURM_STEP_NUM_TASKS": "64", "PMIX_RANK": "5"}, (5, 64)),
        ({"SLURM_PROCID": "1", "SLURM_STEP_NUM_TASKS": "2", "PMI_RANK": "40", "PMI_SIZE": "64"}, (40, 64)),
    ],
)
def test_a_slurm_script_is_no_rank_but_its_tasks_are(variables, expected, monkeypatch):
    for name, value in variables.items():
        monkeypatch.setenv(name, value)
    found = launch()
    assert (found and found[:2]) == expected


@pytest.mark.skipif(not OPEN_MPI, reason="Open MPI is not installed")
def test_open_mpi_gets_its_own_library_or_a_clear_refusal(tmp_path):
    options = "iris", *NO_SEARCH
    command = [OPEN_MPI, "--allow-run-as-root", "--oversubscribe", "-n", "2", *train_command(0, *options)]
    wheel = os.environ | {"MPI4PY_LIBMPI": os.path.join(sys.prefix, "lib")}
    assert run(command, 2, cwd=tmp_path, env=wheel).stderr.count("does not match the MPI library") == 1
    assert os.listdir(tmp_path) == []
    assert run(command, cwd=tmp_path).stdout.count("Accuracy") == 1
    run(train_command(0, *options, "-o", "alone.json"), cwd=tmp_path)
    assert (tmp_path / "model.json").read_bytes() == (tmp_path / "alone.json").read_bytes()


def test_a_launcher_that_the_library_does_not_hear_is_caught(tmp_path):
    srun_without_pmi = os.environ | {"SLURM_PROCID": "0", "SLURM_STEP_NUM_TASKS": "2"}
    done = run(train_command(0, "iris"), 2, cwd=tmp_path, env=srun_without_pmi)
    assert "every process thinks that it is rank 0" in done.stderr and "--mpi=pmi2" in done.stderr


def test_a_missing_library_is_named_once(tmp_path):
    nowhere = os.environ | {"MPI4PY_LIBMPI": str(tmp_path)}
    done = run(train_command(2, "iris"), 2, cwd=tmp_path, env=nowhere)
    assert done.stderr.count("no MPI library loads") == 1 and "Traceback" not in done.stderr


@pytest.fixture
def slurm_shell(monkeypatch):
    """The variables of `srun -n 4 --pty bash`. Like a shell's command, we are not in its process group."""
    with subprocess.Popen(["cat"], stdin=subprocess.PIPE, start_new_session=True) as shell:
        variables = {"PROCID": 0, "STEP_NUM_TASKS": 4, "PTY_PORT": 40000, "TASK_PID": shell.pid}
        for name, value in variables.items():
            monkeypatch.setenv(f"SLURM_{name}", str(value))
        yield


@pytest.mark.parametrize(
    ("variables", "expected"),
    [
        ({}, None),
        ({"PMIX_RANK": 0, "SLURM_STEP_NUM_TASKS": 1}, None),
        ({"PMI_RANK": 0, "PMI_SIZE": 4}, None),
        ({"SLURM_TASK_PID": os.getpid()}, (0, 4)),
        ({"SLURM_PROCID": 3}, (3, 4)),
        ({"OMPI_COMM_WORLD_RANK": 1, "OMPI_COMM_WORLD_SIZE": 2}, (1, 2)),
    ],
    ids=["typed", "typed with PMIx", "typed with PMI", "srun's first", "srun's last", "Open MPI's"],
)
def test_a_command_in_an_interactive_slurm_shell_is_no_rank(variables, expected, slurm_shell, monkeypatch):
    for name, value in variables.items():
        monkeypatch.setenv(name, str(value))
    found = launch()
    assert (found and found[:2]) == expected


def test_mpiexec_in_an_interactive_slurm_shell_starts_ranks(slurm_shell):
    run(script_command(2, JOIN.format("", "assert workers.size == 2")))


def test_a_library_without_thread_support_is_refused():
    single = "import mpi4py; mpi4py.rc(thread_level='single'); from mpi4py import MPI"
    assert "without MPI_THREAD_SERIALIZED" in run(script_command(2, JOIN.format(single, "pass")), 1).stderr


def test_ranks_need_no_call_that_only_posix_has():
    bare = "import os, signal; del os.sched_yield, os.sched_getaffinity, signal.alarm"
    run(script_command(2, JOIN.format(bare, "assert workers.map(abs, [-1, -2]) == [1, 2]")))


def test_a_rank_gives_up_on_one_that_never_starts():
    absent = "import os, time; mpi._SECONDS_TO_START = 0.3; os.environ['PMI_RANK'] == '1' and time.sleep(60)"
    done = run(script_command(2, JOIN.format(absent, "pass")), None)
    assert done.returncode != 0 and "Timeout" in done.stderr


def test_threads_keep_within_a_containers_quota(monkeypatch):
    quota, exists, usual_open = "/sys/fs/cgroup/cpu.max", os.path.exists, open

    def one_core(path, *given, **named):
        return io.StringIO("100000 100000") if path == quota else usual_open(path, *given, **named)

    monkeypatch.setattr(os.path, "exists", lambda path: path == quota or exists(path))
    monkeypatch.setattr(builtins, "open", one_core)
    assert Workers().threads == 1


def test_sigusr1_to_the_launcher_keeps_the_best_model_so_far(tmp_path):
    command = train_command(2, "iris", *NO_SEARCH, *ENDLESS)
    with started(command, cwd=tmp_path) as process:
        wait_for_line(process, "Evolving")
        process.send_signal(signal.SIGUSR1)
        done = finish(process)
    assert done.returncode == 0 and "Stopped early" in done.stderr, done.stderr
    assert Model.load(tmp_path / "model.json").network.nonzero_weights
