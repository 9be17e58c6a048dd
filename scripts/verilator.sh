#!/bin/sh
# Installs Verilator from conda-forge into the folder $1, unless it is there. Debian's is too old for cocotb.
set -eu

[ -x "$1/first/verilator" ] && exit 0
if ! command -v micromamba >/dev/null; then
    echo "CI needs micromamba, to install Verilator. \`make test\` runs without both." >&2
    exit 1
fi
micromamba create --yes --quiet --prefix "$1" --channel conda-forge 'verilator>=5.036,<6'
# Its bin/ also has a Python and a Perl, so only this folder may go before the system's on the path.
mkdir -p "$1/first"
printf '#!/bin/sh\nexec "%s/bin/verilator" "$@"\n' "$1" >"$1/first/verilator"
chmod +x "$1/first/verilator"
