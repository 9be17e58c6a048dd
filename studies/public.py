"""The public tables that some studies read from `--data DIR`, as the archive gives them or as CSV."""

import re
from collections.abc import Callable
from dataclasses import replace
from pathlib import Path
from typing import NamedTuple

import numpy as np

from ..model import Coded, InputError
from ..trainer.tables import ReadOptions, read_like, read_training
from . import synthetic
from .experiment import Experiment
from .synthetic import TrainTest

_ARCHIVE = "https://archive.ics.uci.edu/dataset/"
_SONAR_PATTERN = re.compile(r"(\*?)C[MR]\d+:\s*\{([^}]*)\}")
_SONAR_BANDS = 60


class _PublicTable(NamedTuple):
    """A table of the UCI archive, and how to read it.

    `files` are the archive's, for `read`. The same rows may come as `stem`-train.csv and -test.csv.
    """

    stem: str
    page: int
    files: tuple[str, str]
    read: Callable[[Path, Path], TrainTest]
    options: ReadOptions


def sonar(experiment: Experiment) -> TrainTest:
    return _load(experiment, _SONAR)


def pendigits(experiment: Experiment) -> TrainTest:
    return _load(experiment, _PENDIGITS)


def monks(experiment: Experiment) -> tuple[dict[str, TrainTest], str]:
    """The three problems, and a note on where they come from: `--data`, or without it their rules."""
    if experiment.data:
        splits = {f"MONK {problem}": _load(experiment, _monk(problem)) for problem in synthetic.MONK_SIZES}
        return (
            splits,
            "The MONK rows are the files' own. The original 432 test rows include the training rows.",
        )
    return {
        f"MONK {problem}": synthetic.monk(problem, experiment.seed) for problem in synthetic.MONK_SIZES
    }, (
        "The MONK rows are made from the three rules. As in the original, all 432 robots are the test "
        "rows, and 124, 169 and 122 of them train, with 6 wrong labels in MONK 3. Unlike it, those are our "
        "own random draw. For the original split, give --data DIR with monks-1.train and its kin from "
        f"{_ARCHIVE}{_monk(1).page}."
    )


def where_to_get_sonar() -> str:
    return _advice(_SONAR)


def _load(experiment: Experiment, source: _PublicTable) -> TrainTest:
    def find() -> TrainTest:
        for folder in (experiment.data, experiment.data / "thesis") if experiment.data else ():
            training, test = (folder / f"{source.stem}-{part}.csv" for part in ("train", "test"))
            if training.exists() and test.exists():
                return _tables(source.options)(training, test)
            if all((folder / name).exists() for name in source.files):
                return source.read(*(folder / name for name in source.files))
        cause = (
            f"{experiment.data} lacks the {source.stem} files"
            if experiment.data
            else "this study needs --data DIR"
        )
        raise InputError(f"{cause}.\n{_advice(source)}")

    split = experiment.workers.share(experiment.workers.on_root(find))
    assert split
    return split


def _advice(source: _PublicTable) -> str:
    return (
        f"Get {' and '.join(source.files)} from {_ARCHIVE}{source.page} and put them in DIR, "
        f"or give the same split as {source.stem}-train.csv and {source.stem}-test.csv, with the label last."
    )


def _tables(options: ReadOptions) -> Callable[[Path, Path], TrainTest]:
    def read(training: Path, test: Path) -> TrainTest:
        table = read_training(str(training), options)
        return TrainTest(table.data, read_like(table, str(test), options).data)

    return read


def _sonar_files(*paths: Path) -> TrainTest:
    """Each file has one class. A star marks a training pattern of the aspect-angle dependent split."""
    rows, starred, labels = [], [], []
    for label, path in enumerate(paths):
        found = _SONAR_PATTERN.findall(path.read_text(errors="replace"))
        try:
            rows.append(
                np.array([bands.split() for _, bands in found], float).reshape(len(found), _SONAR_BANDS)
            )
        except ValueError:
            found = []
        if len({star for star, _ in found}) < 2:
            raise InputError(
                f"{path} is not the archive's file: it needs starred and plain patterns of 60 numbers"
            )
        starred += [bool(star) for star, _ in found]
        labels += [label] * len(found)
    data = synthetic.table(np.concatenate(rows), np.array(labels))
    data = replace(data, labels=Coded(np.array(labels, np.int32), ("M", "R")))
    return TrainTest(data.take(np.flatnonzero(starred)), data.take(np.flatnonzero(np.logical_not(starred))))


def _monk(problem: int) -> _PublicTable:
    options = replace(_CLASSES, categorical=("all",))
    files = f"monks-{problem}.train", f"monks-{problem}.test"
    return _PublicTable(
        f"monk{problem}", 70, files, _tables(replace(options, label="1", drop=("8",))), options
    )


_CLASSES = ReadOptions(task="classify")
_SONAR = _PublicTable("sonar", 151, ("sonar.mines", "sonar.rocks"), _sonar_files, _CLASSES)
_PENDIGITS = _PublicTable("pendigits", 81, ("pendigits.tra", "pendigits.tes"), _tables(_CLASSES), _CLASSES)
