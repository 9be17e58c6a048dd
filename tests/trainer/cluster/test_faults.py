"""Signals, failures and kills under a real mpiexec."""

import json
import os
import signal

import pytest
from cluster_support import (
    BRIEF,
    ENDLESS,
    MPIEXEC,
    NO_SEARCH,
    as_flags,
    family,
    finish,
    is_alive,
    kill,
    pid_of_rank,
    run,
    script_command,
    started,
    train_command,
    wait_for_line,
    wait_until,
    write_small_table,
)

from pisigma.model import Model

# Runs the command, after `fault` has taken the place of `target` on one rank.
FAULTY = """
import os, signal, sys
from pisigma.cli.main import main
from pisigma.trainer.fit import gradient
from pisigma.trainer.evolution import archipelago, sparse
from pisigma.trainer.cluster import checkpoint, mpi

def fault(*given, **named):
    {action}

if os.environ["PMI_RANK"] == "{rank}":
    usual, {target} = {target}, fault
{more}
main()
"""


def faulty(ranks, rank, target, action, *options, more="", table="iris"):
    source = FAULTY.format(rank=rank, target=target, action=action, more=more)
    return script_command(ranks, source, "train", table, *options)


@pytest.mark.parametrize(
    ("ranks", "receiver", "number", "options"),
    [
        (0, None, signal.SIGINT, ()),
        (2, None, signal.SIGINT, ("--async",)),
        (2, None, signal.SIGTERM, ()),
        (2, 1, signal.SIGTERM, ("--master-worker",)),
    ],
)
def test_a_signal_keeps_the_best_model_so_far(ranks, receiver, number, options, tmp_path):
    command = train_command(ranks, "iris", *NO_SEARCH, *ENDLESS, *options, "--checkpoint", "run.ckpt")
    with started(command, cwd=tmp_path) as process:
        wait_for_line(process, "Evolving")
        os.kill(process.pid if receiver is None else pid_of_rank(process, receiver), number)
        done = finish(process)
    assert done.returncode == 0 and "Stopped early" in done.stderr, done.stderr
    assert Model.load(tmp_path / "model.json").network.nonzero_weights
    assert (tmp_path / "run.ckpt").exists()


def test_a_stop_on_one_rank_in_the_middle_of_a_step_loses_nothing(tmp_path):
    options = *NO_SEARCH, "--generations", "600"
    run(train_command(0, "iris", *options, "-o", "whole.json"), cwd=tmp_path)
    options = *options, "--checkpoint", "run.ckpt"
    action = """
    if given[1].generation == 300:
        os.kill(os.getpid(), signal.SIGTERM)
        while not given[0].halt[0]:
            pass
    usual(*given)"""
    watched = "from pisigma.trainer.evolution import runner; runner._WORTH_WATCHING = 0"
    command = faulty(2, 1, "sparse.SparseEvolution.advance", action, *options, more=watched)
    assert "Stopped early" in run(command, cwd=tmp_path).stderr
    run(train_command(0, "iris", *options), cwd=tmp_path)
    assert (tmp_path / "model.json").read_bytes() == (tmp_path / "whole.json").read_bytes()


def test_a_time_limit_breaks_off_fits_that_would_take_long(tmp_path):
    options = "digits", *NO_SEARCH, "--islands", "64", "--epochs", "20000", "--time-limit", "3", "--json"
    result = json.loads(run(train_command(2, *options), cwd=tmp_path).stdout)
    assert result["stopped_early"] and result["accuracy"] > 0.9


@pytest.mark.parametrize(
    ("rank", "target", "options"),
    [
        (1, "gradient.Descent.run", ("--orders", "2")),
        (0, "sparse.SparseEvolution.advance", (*NO_SEARCH, "--async")),
        (1, "mpi.Ranks.add_up", (*NO_SEARCH, "--master-worker")),
    ],
)
def test_an_exception_on_one_rank_ends_the_job(rank, target, options, tmp_path):
    done = run(faulty(2, rank, target, "raise KeyError('planted')", *options, *ENDLESS), 1, cwd=tmp_path)
    assert done.stderr.count("KeyError: 'planted'") == 1
    assert os.listdir(tmp_path) == []


@pytest.mark.parametrize("victim", [0, 1, "mpiexec"])
def test_a_killed_process_ends_the_job(victim, tmp_path):
    with started(train_command(2, "iris", *NO_SEARCH, *ENDLESS), cwd=tmp_path) as process:
        wait_for_line(process, "Evolving")
        members = family(process.pid)
        kill([process.pid if victim == "mpiexec" else pid_of_rank(process, victim)])
        try:
            assert finish(process).returncode != 0
            wait_until(lambda: not any(map(is_alive, members)))
        finally:
            kill(filter(is_alive, members))


def test_under_slurm_a_rank_notices_that_another_was_killed(tmp_path):
    # Like srun, this wrapper keeps the launcher from acting on the death.
    shielded = ["sh", "-c", '"$@"; sleep 600', "sh", *train_command(0, "iris", *NO_SEARCH, *ENDLESS)]
    under_slurm = os.environ | {"SLURM_STEP_NUM_TASKS": "2"}
    with started([MPIEXEC, "-n", "2", *shielded], cwd=tmp_path, env=under_slurm) as process:
        wait_for_line(process, "Evolving")
        kill(family(pid_of_rank(process, 1))[1:])
        done = finish(process)
    assert done.returncode != 0 and "rank 1 was killed" in done.stderr


@pytest.mark.parametrize(
    ("options", "message"),
    [
        (["missing.csv"], "missing.csv"),
        (["iris", "--islands", "0"], "islands must be"),
        (
            [
                "iris",
                "--orders",
                "6",
                "--method",
                "gradient",
                "--activation",
                "binary",
                "--learning-rate",
                "99",
            ],
            "diverged",
        ),
    ],
)
def test_bad_input_gets_one_message(options, message, tmp_path):
    done = run(train_command(2, *options), 2, cwd=tmp_path)
    assert message in done.stderr.splitlines()[-1]
    assert done.stderr.count("error") == 1 and done.stdout == ""


@pytest.mark.parametrize(("other", "message"), [(2, "different options"), (-1, "seed must be")])
def test_one_rank_with_other_options_ends_the_job(other, message, tmp_path):
    first, second = (["-n", "1", *train_command(0, "iris", "--seed", seed)] for seed in (1, other))
    assert message in run([MPIEXEC, *first, ":", *second], 2, cwd=tmp_path).stderr


def tried(stage, count):
    """A condition on what is `saved`: that a stage of the search has judged so many candidates."""
    return (
        f"any(name.endswith('{stage}') and len(own.tried) >= {count} for name, own in saved.stages.items())"
    )


IN_LADDER, IN_INTEGERS = "len(saved.results) > 2", "saved.islands and saved.islands[0].generation == 20"
AFTER_A_BUDGET = "any(name.endswith('LUTs') for name in saved.results) and "


@pytest.mark.parametrize(
    ("options", "ends"),
    [
        (
            ["--effort=2"],
            [
                (2, signal.SIGKILL, IN_LADDER),
                (3, signal.SIGKILL, tried("recipes", 13)),
                (2, signal.SIGTERM, tried("recipes", 22)),
                (1, signal.SIGKILL, tried("leaders", 2)),
                (2, signal.SIGKILL, IN_INTEGERS),
            ],
        ),
        pytest.param(
            ["--max-weights=8", "--effort=2", "--interval=1", "--topology=random"],
            [(3, signal.SIGTERM, tried("recipes", 2)), (2, signal.SIGKILL, tried("leaders", 13))],
            marks=pytest.mark.thorough,
        ),
        pytest.param(
            ["--max-luts=60"],
            [
                (2, signal.SIGKILL, tried("recipes", 8)),
                (3, signal.SIGTERM, tried("leaders", 2)),
                (2, signal.SIGKILL, IN_INTEGERS),
            ],
            marks=pytest.mark.thorough,
        ),
        (
            ["--max-luts=30", "--orders=1", "--pareto=front"],
            [(2, signal.SIGKILL, AFTER_A_BUDGET + IN_INTEGERS)],
        ),
    ],
    ids=["default", "weights", "LUTs", "front"],
)
def test_a_run_that_is_killed_or_stopped_in_each_stage_still_gives_the_same_files(options, ends, tmp_path):
    whole, broken = tmp_path / "whole", tmp_path / "broken"
    whole.mkdir(), broken.mkdir()
    table, options = write_small_table(tmp_path), [*options, *as_flags(BRIEF)]
    run(train_command(0, table, *options), cwd=whole)
    options += "--checkpoint", tmp_path / "run.ckpt"
    always_due = "checkpoint.Checkpoint.due = property(lambda self: self.path is not None)"
    always_due += "; archipelago._SECONDS_BETWEEN_LOOKS = 0; sent = []"
    for ranks, number, when in ends:
        action = f"""
    usual(*given)
    saved = given[0].saved
    if {when} and not sent:
        sent.append(os.kill(os.getpid(), {int(number)}))"""
        command = faulty(
            ranks, 0, "checkpoint.Checkpoint.save", action, *options, more=always_due, table=table
        )
        done = run(command, None, cwd=broken)
        if number == signal.SIGTERM:
            assert done.returncode == 0 and "Stopped early" in done.stderr, done.stderr
            assert Model.load(broken / "model.json").network.nonzero_weights
            (broken / "model.json").unlink()
        else:
            assert "Killed" in done.stdout and os.listdir(broken) == [], done.stderr
    done = run(train_command(2, table, *options), cwd=broken)
    assert "Resuming" in done.stderr and "Choosing a size" not in done.stderr
    files = [{path.name: path.read_bytes() for path in own.rglob("*.json")} for own in (whole, broken)]
    assert files[0] == files[1] and "model.json" in files[0]
