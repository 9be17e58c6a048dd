"""Every benchmark runs at its toy size, and each of its parts prints a table."""

import os
import re
import subprocess
import sys

import pytest
from running import ROOT

SOURCES = {path: path.read_text() for path in sorted((ROOT / "benchmarks").glob("*.py"))}
SCRIPTS = [path for path, source in SOURCES.items() if '__name__ == "__main__"' in source]
TABLE = re.compile(r"^\| .* \|\n(\|---)+\|\n\| .* \|$", re.MULTILINE)


@pytest.fixture(scope="module")
def environment(tmp_path_factory):
    """Where bytecode is turned off, keep it aside: compiling the imports takes longer than a toy run."""
    variables = dict(os.environ)
    if variables.pop("PYTHONDONTWRITEBYTECODE", None):
        variables["PYTHONPYCACHEPREFIX"] = str(tmp_path_factory.mktemp("bytecode"))
    return variables


@pytest.mark.parametrize("script", SCRIPTS, ids=lambda script: script.stem)
def test_each_part_prints_its_table(script, environment, tmp_path):
    command = [sys.executable, script, "--toy"]
    done = subprocess.run(command, capture_output=True, text=True, timeout=600, cwd=tmp_path, env=environment)
    if reason := re.search("^Cannot run here: .*", done.stderr, re.MULTILINE):
        pytest.skip(reason[0])
    assert done.returncode == 0, done.stdout + done.stderr
    # With no part named, a script runs them all, each under a heading.
    for part in done.stdout.split("\n## ")[1:] or [done.stdout]:
        assert TABLE.search(part), part
    assert not list(tmp_path.iterdir())


def test_every_other_file_is_imported():
    for path in SOURCES.keys() - SCRIPTS:
        imported = re.compile(rf"^ *(from|import) {path.stem}\b", re.MULTILINE)
        assert any(imported.search(source) for source in SOURCES.values()), path
