"""Writing files so that a failure leaves the earlier ones whole."""

import atexit
import logging
import os
import secrets
import shutil
import tempfile
from collections.abc import Iterable, Iterator, Mapping
from contextlib import contextmanager, nullcontext, suppress
from os import PathLike
from pathlib import Path

from .errors import InputError

AnyPath = str | PathLike[str]


def write_atomically(path: AnyPath, content: str | bytes) -> None:
    _replace({Path(path): content})


def write_together(files: Mapping[Path, str | bytes]) -> None:
    """Replace files of one folder as a set, and only once all of them are on the disk."""
    with reserved(next(iter(files)).parent) if files else nullcontext():
        _replace(files)


def _replace(files: Mapping[Path, str | bytes]) -> None:
    drafts: dict[Path, Path] = {}
    path = None
    try:
        for path, content in files.items():
            target = _replaceable(path)
            target.parent.mkdir(parents=True, exist_ok=True)
            drafts[target] = target.with_name(f".pisigma-{secrets.token_hex(8)}.tmp")
            with drafts[target].open("xb") as file:
                if target.exists():
                    drafts[target].chmod(target.stat().st_mode)
                file.write(content.encode() if isinstance(content, str) else content)
                file.flush()
                os.fsync(file.fileno())
        for target, draft in drafts.items():
            draft.replace(target)
    except OSError as error:
        # The name of the draft would mean nothing to the user.
        raise OSError(error.errno, error.strerror, str(path)) from None
    finally:
        for draft in drafts.values():
            with suppress(OSError):
                draft.unlink()


@contextmanager
def reserved(folder: Path) -> Iterator[None]:
    """Keep other commands from writing their own set of files into the folder. A kill frees it too."""
    from filelock import FileLock, Timeout

    new_folders = [place for place in (folder, *folder.parents) if not place.exists()]
    lock = FileLock(folder.resolve() / ".pisigma.lock", timeout=1, is_singleton=True)
    try:
        lock.acquire()
    except Timeout:
        raise InputError(
            f"another pisigma command is writing into {folder}; wait, or name another folder"
        ) from None
    try:
        yield
    finally:
        if lock.lock_counter == 1:
            with suppress(OSError):
                os.unlink(lock.lock_file)
                for place in new_folders:
                    place.rmdir()
        lock.release()


def beside(path: Path, mark: str) -> Path:
    """`model.json` as `model.MARK.json`."""
    return path.parent / f"{path.stem}.{mark}{path.suffix}"


def check_output(path: AnyPath, inputs: Iterable[AnyPath | None] = ()) -> None:
    """Refuse, before any long job, a file that cannot be written or that is one of the `inputs`."""
    try:
        target = _replaceable(Path(path))
        for source in inputs:
            if source and target.exists() and _is_same_file(target, source):
                raise InputError(f"cannot write {path}: it is an input of this command")
        tempfile.TemporaryFile(dir=next(folder for folder in target.parents if folder.exists())).close()
    except OSError as error:
        raise InputError(f"cannot write {path}: {error.strerror}") from None


def cache_folder(wanted: Path) -> Path:
    """That folder, or where it cannot be written, as on many compute nodes, one for this process alone."""
    try:
        wanted.mkdir(parents=True, exist_ok=True)
        tempfile.TemporaryFile(dir=wanted).close()
    except OSError as error:
        logging.getLogger("pisigma").warning(
            f"Cannot write the cache {wanted}: {error.strerror}. Every run will compile afresh "
            "until XDG_CACHE_HOME names a folder that can be written"
        )
        wanted = Path(tempfile.mkdtemp(prefix="pisigma-"))
        atexit.register(shutil.rmtree, wanted, ignore_errors=True)
    return wanted


def _is_same_file(target: Path, source: AnyPath) -> bool:
    try:
        return os.path.samestat(target.stat(), os.fstat(0) if source == "-" else os.stat(source))
    except OSError:
        return False


def _replaceable(path: Path) -> Path:
    target = Path(os.path.realpath(path))
    if target.exists() and not target.is_file():
        raise InputError(
            f"cannot write {path}: it is {'a folder' if target.is_dir() else 'not a plain file'}"
        )
    # A rename would replace a file that its owner has protected.
    if target.exists() and not os.access(target, os.W_OK):
        raise InputError(f"cannot write {path}: it is read-only")
    return target
