"""Tables whose columns have types: Parquet, NumPy's .npz, and those that come with scikit-learn."""

from collections.abc import Iterator
from contextlib import contextmanager, suppress
from importlib.metadata import version
from typing import Any, BinaryIO

import numpy as np
import polars as pl
from platformdirs import user_cache_path

from ...model import InputError
from ...support.files import write_atomically
from ...support.wording import listed, quoted
from .grid import Grid, check_size

BUNDLED = ("digits", "wine", "breast_cancer", "iris", "diabetes")
_LABEL_ARRAYS = ("y", "label", "labels", "target", "targets", "class", "y_train", "y_test")
_NAME_ARRAYS = ("feature_names", "columns", "names")


def read_bundled(name: str) -> Grid:
    # Importing scikit-learn takes longer than a whole prediction does, so the table is kept in the cache.
    cached = user_cache_path("pisigma") / "tables" / f"{name}-{version('scikit-learn')}.arrow"
    try:
        frame = pl.read_ipc(cached.read_bytes())
    except (OSError, pl.exceptions.PolarsError):
        frame = _load_bundled(name)
        with suppress(OSError, InputError):
            write_atomically(cached, frame.write_ipc(None).getvalue())
    return _frame_grid(name, frame)


def _load_bundled(name: str) -> pl.DataFrame:
    from sklearn import datasets

    bunch: Any = getattr(datasets, f"load_{name}")()
    columns = dict(zip(map(str, bunch.feature_names), bunch.data.T, strict=True))
    classes = np.asarray(bunch.get("target_names", ()), str)
    return pl.DataFrame(columns | {"target": classes[bunch.target] if len(classes) else bunch.target})


@contextmanager
def refusing_damage(source: str, kind: str) -> Iterator[None]:
    """Decoders of binary formats fail on a damaged file in more ways than they document."""
    try:
        yield
    except (InputError, KeyboardInterrupt, SystemExit):
        raise
    except BaseException as error:  # A panic in a Rust library is not an Exception.
        cause = (str(error).splitlines() or [type(error).__name__])[0][:200]
        raise InputError(f"cannot read {source} as {kind}: {cause}") from None


def read_parquet(source: str, file: BinaryIO) -> Grid:
    with refusing_damage(source, "Parquet"):
        scan = pl.scan_parquet(file.read())
        check_size(source, scan.select(pl.len()).collect().item(), len(scan.collect_schema()))
        # pandas stores its index last, where it would be taken for the label.
        frame = scan.select(pl.exclude(r"^__index_level_\d+__$")).collect()
    return _frame_grid(source, frame)


def _frame_grid(source: str, frame: pl.DataFrame) -> Grid:
    for name, kind in frame.schema.items():
        if kind.is_nested() or kind in (pl.Binary, pl.Object):
            raise InputError(f"{source}: column {quoted(name)} holds {kind}, not one value in each cell")
    nominal = frozenset(at for at, kind in enumerate(frame.dtypes) if kind in (pl.Categorical, pl.Enum))
    columns = [column.cast(pl.String) if at in nominal else column for at, column in enumerate(frame)]
    return Grid(source, frame.columns, columns, np.arange(1, len(frame) + 1), "row", nominal=nominal)


def read_npz(source: str, file: BinaryIO) -> Grid:
    """A matrix gives the columns x0, x1 and so on. Any other array is a column under its own name."""
    file.seek(0)
    with refusing_damage(source, ".npz"), np.load(file, allow_pickle=False) as archive:
        arrays = {name: array for name in archive.files if (array := archive[name]).ndim}
        given = next((arrays.pop(name) for name in _NAME_ARRAYS if name in arrays), [])
        matrices = [name for name, array in arrays.items() if array.size > len(array)]
        if len(matrices) > 1 or len({len(array) for array in arrays.values()}) != 1:
            shapes = listed([f"{name} {array.shape}" for name, array in arrays.items()], 6)
            raise InputError(
                f"{source} must hold one matrix X and labels y, or arrays of equal length, not {shapes}"
            )
        rows = len(next(iter(arrays.values())))
        check_size(source, rows, sum(array.size for array in arrays.values()) // max(rows, 1))
        names, columns = [], []
        for name in sorted(arrays, key=lambda name: (name.lower() in _LABEL_ARRAYS, name not in matrices)):
            block = arrays[name].reshape(rows, -1).T
            if name in matrices or (arrays[name].ndim > 1 and name.lower() not in _LABEL_ARRAYS):
                names += map(str, given) if len(given) == len(block) else (f"x{i}" for i in range(len(block)))
            else:
                names.append(name)
            columns += map(_series, block)
    return Grid(source, names, columns, np.arange(1, rows + 1), "row")


def _series(values: np.ndarray) -> pl.Series:
    if values.dtype.kind not in "biufUSM":
        raise ValueError(f"an array holds {values.dtype}, not real numbers or text")
    return pl.Series(values.astype(str if values.dtype.kind in "SM" else values.dtype.newbyteorder("=")))
