"""Running an outside tool, so that however it fails, one line says why."""

import errno
import os
import re
import signal
import subprocess
import sys
import tempfile
import time
from collections.abc import Callable, Mapping, Sequence
from contextlib import suppress
from pathlib import Path

from .errors import CheckError

_POLL_SECONDS = 0.05
_LONGEST_CAUSE = 200
_SHORTAGES = "|".join(map(os.strerror, (errno.ENOSPC, errno.EDQUOT, errno.EFBIG, errno.ENOMEM)))
# Where to look for the cause in a tool's output, the most telling first.
_CAUSES = (
    rf"({_SHORTAGES})",
    r"^Traceback .*\n(?:[ \t].*\n)+(.+)",
    r"ERROR: (.+)",
    r"(?i)^(.*error.*)",
    r"(\S.*)\s*\Z",
)


class ToolError(CheckError):
    """A tool did not do its work. `status` is None unless it exited by itself, with room for its files."""

    def __init__(self, message: str, status: int | None = None, output: str = "") -> None:
        super().__init__(message)
        self.status, self.output = status, output


def run_tool(
    name: str,
    command: Sequence[str],
    folder: Path | None = None,
    *,
    given: str | None = None,
    environment: Mapping[str, str] | None = None,
    seconds: float | None = None,
    watch: Callable[[], None] | None = None,
    shown: bool = False,
) -> subprocess.CompletedProcess[str]:
    """Run `command` in `folder`, for at most `seconds`. A failure is a `ToolError` about `name`.

    `given` is its standard input. A tool with none can have a `watch`, which is called often and may stop
    it by raising. What a `shown` tool prints goes to standard error as it comes, and is not kept.
    """
    try:
        process = subprocess.Popen(
            command,
            cwd=folder,
            env=environment,
            stdin=subprocess.DEVNULL if given is None else subprocess.PIPE,
            stdout=sys.stderr if shown else subprocess.PIPE,
            stderr=None if shown else subprocess.PIPE,
            text=True,
            errors="replace",
        )
    except OSError as error:
        raise ToolError(f"{name} could not start: {error.strerror}") from None
    with process:
        try:
            stdout, stderr = _wait(name, process, given, seconds, watch)
        finally:
            process.kill()
    status, output = process.returncode, f"{stdout or ''}\n{stderr or ''}"
    if folder and (shortage := _shortage(folder)):
        raise ToolError(f"{name} could not write its files in {folder.parent}: {shortage}")
    if status < 0:
        raise ToolError(f"{name} was killed by signal {-status} ({signal.strsignal(-status)})")
    if status:
        message = f"{name} failed with status {status}: {cause_in(output)}"
        raise ToolError(message.removesuffix(": "), status, output)
    return subprocess.CompletedProcess(command, status, stdout, stderr)


def cause_in(output: str) -> str:
    """The one line of a tool's output that says best why it failed. It is empty if the tool said nothing."""
    found = (re.search(pattern, output, re.MULTILINE) for pattern in _CAUSES)
    return next((match[1].strip()[:_LONGEST_CAUSE] for match in found if match), "")


def _wait(
    name: str,
    process: subprocess.Popen[str],
    given: str | None,
    seconds: float | None,
    watch: Callable[[], None] | None,
) -> tuple[str, str]:
    start = time.monotonic()
    while True:
        with suppress(subprocess.TimeoutExpired):
            return process.communicate(given, _POLL_SECONDS if watch else seconds)
        if seconds is not None and time.monotonic() - start >= seconds:
            raise ToolError(f"{name} did not finish in {seconds:g} seconds")
        if watch:
            watch()


def _shortage(folder: Path) -> str | None:
    """Why files in `folder` may be cut short. Some tools miss a failed write, and exit with status 0."""
    try:
        with tempfile.TemporaryFile(dir=folder) as probe:
            probe.write(b"\0")
    except OSError as error:
        return error.strerror
    if sys.platform != "win32":
        import resource

        limit = resource.getrlimit(resource.RLIMIT_FSIZE)[0]
        if any(file.is_file() and file.stat().st_size == limit for file in folder.rglob("*")):
            return os.strerror(errno.EFBIG)
    return None
