"""What delay and one slow host cost the integer stage's synchronous and asynchronous modes, on four hosts.

The hosts are network namespaces, joined by a bridge in a fifth that has no way out. It needs root, and
Debian's iproute2, vde-switch and vde-wirefilter. Four hosts must fit on two cores without slowing one
another, so each rests after a step until it has taken four times its CPU time, and the slow one eight.
"""

import argparse
import json
import os
import shutil
import signal
import subprocess
import sys
import tempfile
import time
from contextlib import ExitStack, contextmanager, suppress
from pathlib import Path

os.environ.setdefault("OPENBLAS_NUM_THREADS", "1")

from harness import TOY, command_line, data_folder, print_heading, print_row, sized
from splits import thesis

HOSTS = [f"10.77.0.{number}" for number in sized((1, 2, 3, 4), (1, 2))]
ONE_WAY_MS = 5
SLOWNESS = 4
OPTIONS = {"orders": "1,2", "decay": 2.0, "jitter": 0.0, "islands": 4, "random_state": 0, "mpi": True}
OPTIONS |= sized({}, {"epochs": 20})
# mpiexec calls this in place of rsh, with a host and a command.
ENTER = '#!/bin/sh\nhost=$1; shift\nexec ip netns exec "{prefix}$host" sh -c "$*"\n'


def ip(namespace, *commands):
    subprocess.run(["ip", "-n", namespace, "-batch", "-"], input="\n".join(commands), text=True, check=True)


@contextmanager
def namespace(name):
    subprocess.run(["ip", "netns", "add", name], check=True)
    try:
        ip(name, "link set lo up")
        yield name
    finally:
        for pid in subprocess.check_output(["ip", "netns", "pids", name]).split():
            with suppress(ProcessLookupError):
                os.kill(int(pid), signal.SIGKILL)
        subprocess.run(["ip", "netns", "delete", name], check=True)


def delay(switch, number, folder):
    """Put a filter between a host's link and the bridge. A packet passes two, so each has half the delay."""
    near, far, side, socket = f"near{number}", f"far{number}", f"side{number}", folder / f"vde{number}"
    ip(
        switch,
        f"link add {side} up type bridge",
        f"link set link{number} master {side}",
        *(f"tuntap add {tap} mode tap" for tap in (near, far)),
        f"link set {near} master {side} up",
        f"link set {far} master hub up",
    )
    inside, quiet = ["ip", "netns", "exec", switch], {"stdout": subprocess.DEVNULL}
    hub = ["vde_switch", "--daemon", "--hub", "--tap", near, "--sock", socket]
    subprocess.run([*inside, *hub], stdin=subprocess.DEVNULL, check=True, **quiet)
    # The filter ends with its standard input.
    wire = ["wirefilter", "-v", f"{socket}:tap://{far}", "-d", str(ONE_WAY_MS / 2)]
    return subprocess.Popen([*inside, *wire], stdin=subprocess.PIPE, **quiet)


def on_hosts(delayed, *arguments):
    prefix, filters = f"pisigma{os.getpid()}-", []
    with ExitStack() as stack:
        folder = Path(stack.enter_context(tempfile.TemporaryDirectory()))
        switch = stack.enter_context(namespace(prefix + "switch"))
        ip(switch, "link add hub up type bridge")
        for number, address in enumerate(HOSTS):
            host = stack.enter_context(namespace(prefix + address))
            ip(switch, f"link add link{number} master hub up type veth peer name wire netns {host}")
            ip(host, f"address add {address}/24 dev wire", "link set wire up")
            if delayed:
                filters.append(delay(switch, number, folder))
        enter = folder / "enter"
        enter.write_text(ENTER.format(prefix=prefix))
        enter.chmod(0o755)
        mpiexec = [Path(sys.executable).with_name("mpiexec"), "-launcher", "rsh", "-launcher-exec", enter]
        places = ["-hosts", ",".join(HOSTS), "-localhost", HOSTS[0], "-n", str(len(HOSTS))]
        command = ["ip", "netns", "exec", prefix + HOSTS[0], *mpiexec, *places, sys.executable, __file__]
        # Left alone, the library would see that the hosts share memory, and use that.
        over_tcp = os.environ | {"UCX_TLS": "tcp,self", "UCX_NET_DEVICES": "wire", "FI_TCP_IFACE": "wire"}
        printed = subprocess.check_output([*command, *arguments], env=over_tcp, timeout=150)
    for wire in filters:
        wire.communicate()
    return [json.loads(line) for line in printed.splitlines()]


def be_a_rank(data, generations, slow_hosts):
    from pisigma.trainer import PiSigmaClassifier
    from pisigma.trainer.cluster.mpi import joined
    from pisigma.trainer.evolution.archipelago import Archipelago
    from pisigma.trainer.evolution.sparse import SparseEvolution

    x, test_x, y, test_y = thesis(data, "pendigits")
    PiSigmaClassifier(**OPTIONS, generations=20).fit(x, y)
    with joined(1) as workers:
        trips = []
        for _ in range(sized(21, 3)):
            began = time.perf_counter()
            for sender in 0, 1:
                if workers.rank < 2:
                    workers.send(1 - sender, "ping") if workers.rank == sender else workers.receive([sender])
            trips.append(time.perf_counter() - began)
        workers.settle()
    advance, run, found = (
        SparseEvolution.advance,
        Archipelago.run,
        {"trip": sorted(trips)[len(trips) // 2] * 1000},
    )

    def paced(*given):
        began, worked = time.perf_counter(), time.thread_time()
        advance(*given)
        slowness = SLOWNESS * (2 if workers.rank >= len(HOSTS) - found["slow"] else 1)
        time.sleep(max(began + slowness * (time.thread_time() - worked) - time.perf_counter(), 0))

    def timed(*given):
        given[0].hosts.everyone(None)
        began, outcome = time.perf_counter(), run(*given)
        found["seconds"] = time.perf_counter() - began
        return outcome

    SparseEvolution.advance, Archipelago.run = paced, timed
    for slow in slow_hosts:
        for asynchronous in False, True:
            found |= {"slow": slow, "asynchronous": asynchronous}
            fit = PiSigmaClassifier(**OPTIONS, generations=generations, asynchronous=asynchronous).fit(x, y)
            found["accuracy"], found["trials"] = fit.score(test_x, test_y), fit.n_evaluations_
            found["weights"] = fit.model_.network.nonzero_weights
            if workers.rank == 0:
                print(json.dumps(found), flush=True)


def cannot_run():
    """The reason why this machine cannot make the network, if there is one."""
    if missing := [tool for tool in ("ip", "vde_switch", "wirefilter") if not shutil.which(tool)]:
        return f"it needs {', '.join(missing)}"
    try:
        with namespace(f"pisigma{os.getpid()}-trial") as name:
            ip(
                name,
                "link add hub type bridge",
                "link add near type veth peer name far",
                "tuntap add tap mode tap",
            )
    except subprocess.CalledProcessError:
        return "it needs root, and a kernel with network namespaces, bridges and taps"


def main():
    parser = command_line(__doc__)
    parser.add_argument("--generations", type=int, default=sized(2000, 40))
    parser.add_argument("--slow-hosts", type=int, nargs="+", help=argparse.SUPPRESS)
    given = parser.parse_args()
    if given.slow_hosts:
        be_a_rank(given.data, given.generations, given.slow_hosts)
        return
    if reason := cannot_run():
        sys.exit(f"Cannot run here: {reason}.")
    arguments = *sys.argv[1:], "--data", data_folder(given), "--slow-hosts", "0"
    runs = [] if TOY else on_hosts(False, *arguments)
    runs += on_hosts(True, *arguments, "1")
    print_heading(
        "Round trip, ms",
        "Slow hosts",
        "Mode",
        "Evolving, s",
        "Trials a second",
        "Lost",
        "Accuracy",
        "Not zero",
    )
    for run in runs:
        rate = run["trials"] / run["seconds"]
        undisturbed = runs[run["asynchronous"]]
        lost = 1 - rate * undisturbed["seconds"] / undisturbed["trials"]
        mode = "asynchronous" if run["asynchronous"] else "synchronous"
        figures = f"{rate:,.0f}", f"{lost:.0%}", 100 * run["accuracy"], run["weights"]
        print_row(f"{run['trip']:.2f}", run["slow"], mode, run["seconds"], *figures)


if __name__ == "__main__":
    main()
