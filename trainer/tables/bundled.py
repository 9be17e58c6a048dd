"""The tables that come with scikit-learn."""

from contextlib import suppress
from importlib.metadata import version
from typing import Any

import numpy as np
import polars as pl
from platformdirs import user_cache_path

from ...model import InputError
from ...support.files import write_atomically
from .grid import Grid

BUNDLED = ("digits", "wine", "breast_cancer", "iris", "diabetes")


def read_bundled(name: str) -> Grid:
    # Importing scikit-learn takes longer than a whole prediction does, so the table is kept in the cache.
    cached = user_cache_path("pisigma") / "tables" / f"{name}-{version('scikit-learn')}.arrow"
    try:
        frame = pl.read_ipc(cached.read_bytes())
    except (OSError, pl.exceptions.PolarsError):
        frame = _load(name)
        with suppress(OSError, InputError):
            write_atomically(cached, frame.write_ipc(None).getvalue())
    return Grid(name, frame.columns, frame.get_columns(), np.arange(1, len(frame) + 1), "row")


def _load(name: str) -> pl.DataFrame:
    from sklearn import datasets

    bunch: Any = getattr(datasets, f"load_{name}")()
    labels = (
        np.asarray(bunch.target_names).astype(str)[bunch.target] if "target_names" in bunch else bunch.target
    )
    return pl.DataFrame(
        dict(zip(map(str, bunch.feature_names), bunch.data.T, strict=True)) | {"target": labels}
    )
