#!/bin/sh
# Installs the system packages that are missing for $1: demo, test or ci.
set -eu

missing=""
need() {
    package=$1
    shift
    "$@" >/dev/null 2>&1 || missing="$missing $package"
}

if ! "$PYTHON" -c 'import sys; sys.exit(sys.version_info < (3, 11))' 2>/dev/null; then
    echo "pisigma needs Python 3.11 or later. Install it, or name it: make $1 PYTHON=python3.11" >&2
    exit 1
fi
version=$("$PYTHON" -c 'import sys; print("%d.%d" % sys.version_info[:2])')

need "python$version-venv" "$PYTHON" -c 'import ensurepip'
# cocotb embeds Python in the simulator. Debian ships the library for that apart from the interpreter.
need "libpython$version" "$PYTHON" -c '
import os, sys, sysconfig
get = sysconfig.get_config_var
folders = get("LIBDIR"), os.path.join(get("LIBDIR"), get("MULTIARCH") or "")
found = any(os.path.exists(os.path.join(folder, get("INSTSONAME"))) for folder in folders)
sys.exit(sys.platform == "linux" and not found)'
need iverilog command -v iverilog
# The virtual board is compiled C++. Away from x86-64, so is cocotb.
if [ "$1" != demo ] || [ "$(uname -m)" != x86_64 ]; then
    need g++ command -v c++
fi
if [ "$(uname -m)" != x86_64 ]; then
    need "python$version-dev" "$PYTHON" -c '
import os, sysconfig
os.stat(os.path.join(sysconfig.get_path("include"), "Python.h"))'
fi
if [ "$1" = ci ]; then
    need openmpi-bin command -v mpiexec.openmpi
    need openfpgaloader command -v openFPGALoader
    # For the network of benchmarks/cluster_hosts.py.
    need iproute2 command -v ip
    need vde-switch command -v vde_switch
    need vde-wirefilter command -v wirefilter
fi
[ -n "$missing" ] || exit 0

as_root=""
[ "$(id -u)" = 0 ] || as_root=sudo
if ! command -v apt-get >/dev/null || ! command -v "${as_root:-true}" >/dev/null; then
    echo "Install these (the names are Debian's), then run make $1 again:$missing" >&2
    exit 1
fi
echo "Installing:$missing" >&2
$as_root apt-get update -qq
$as_root env DEBIAN_FRONTEND=noninteractive apt-get install -y -qq --no-install-recommends $missing
