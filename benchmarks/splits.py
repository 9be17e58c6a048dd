"""The benchmarks' tables, as (training inputs, test inputs, training labels, test labels)."""

from pathlib import Path

import numpy as np
import pandas as pd
from sklearn.datasets import load_digits
from sklearn.model_selection import train_test_split


def random_split(table, seed=0):
    labels = table["class"]
    return train_test_split(
        table.drop(columns="class"), labels, test_size=0.3, stratify=labels, random_state=seed
    )


def suite_names(folder):
    return sorted(path.stem for path in Path(folder, "suite").glob("*.csv"))


def suite(folder, name, seed=0):
    return random_split(pd.read_csv(Path(folder, "suite", f"{name}.csv"), na_values="?"), seed)


def named(folder, name, seed=0):
    """A table of the suite or of the thesis, or scikit-learn's digits. A published split has no seed."""
    if name == "digits":
        x, y = load_digits(return_X_y=True, as_frame=True)
        return random_split(x.assign(**{"class": y}), seed)
    return suite(folder, name, seed) if name in suite_names(folder) else thesis(folder, name)


def thesis(folder, name):
    """The published split. MONK's columns are codes."""
    kind = str if name.startswith("monk") else None
    parts = [
        pd.read_csv(Path(folder, "thesis", f"{name}-{part}.csv"), dtype=kind) for part in ("train", "test")
    ]
    return [part.drop(columns="class") for part in parts] + [part["class"] for part in parts]


def mnist(folder):
    """The published split."""
    parts = [np.load(Path(folder, "other", f"mnist-{part}.npz")) for part in ("train", "test")]
    return [part[key] for key in ("X", "y") for part in parts]


def in_bytes(split):
    """Arrays, with each column's range in the training rows scaled to 0..255, and the classes numbered."""
    x, x_test, y, y_test = map(np.asarray, split)
    low, classes = x.min(axis=0).astype(float), np.unique(y)
    spread = np.where(x.max(axis=0) > low, x.max(axis=0) - low, 1)

    def scaled(rows):
        # In pieces, since MNIST in floats would be the peak of the memory.
        pieces = np.array_split(rows, 16)
        return np.vstack(
            [np.rint((part - low) / spread * 255).clip(0, 255).astype(np.uint8) for part in pieces]
        )

    return scaled(x), scaled(x_test), np.searchsorted(classes, y), np.searchsorted(classes, y_test)
