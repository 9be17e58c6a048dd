"""The benchmarks' tables, as (training inputs, test inputs, training labels, test labels)."""

from pathlib import Path

import pandas as pd
from sklearn.model_selection import train_test_split


def random_split(table):
    labels = table["class"]
    return train_test_split(
        table.drop(columns="class"), labels, test_size=0.3, stratify=labels, random_state=0
    )


def suite_names(folder):
    return sorted(path.stem for path in Path(folder, "suite").glob("*.csv"))


def suite(folder, name):
    return random_split(pd.read_csv(Path(folder, "suite", f"{name}.csv"), na_values="?"))


def thesis(folder, name):
    """The published split. MONK's columns are codes."""
    kind = str if name.startswith("monk") else None
    parts = [
        pd.read_csv(Path(folder, "thesis", f"{name}-{part}.csv"), dtype=kind) for part in ("train", "test")
    ]
    return [part.drop(columns="class") for part in parts] + [part["class"] for part in parts]
