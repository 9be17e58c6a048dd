"""The benchmarks' tables, as (training inputs, test inputs, training labels, test labels)."""

from pathlib import Path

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
