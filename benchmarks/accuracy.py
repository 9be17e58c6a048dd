"""Test accuracy with default settings, as means over seeds, beside XGBoost and a float perceptron."""

import warnings

import numpy as np
import pandas as pd
import splits
import synthetic as synthetic_tables
from harness import (
    QUICK,
    TOY,
    command_line,
    data_folder,
    print_heading,
    print_row,
    run_parts,
    sized,
)
from sklearn.exceptions import ConvergenceWarning
from sklearn.impute import SimpleImputer
from sklearn.neural_network import MLPClassifier
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import StandardScaler
from xgboost import XGBClassifier

from pisigma.trainer import PiSigmaClassifier


def ours(split, seed, jobs):
    """Accuracy and bytes; then the accuracy without DE, and the share of weights that DE removed."""
    x, x_test, y, y_test = split
    full = PiSigmaClassifier(**QUICK, random_state=seed, n_jobs=jobs).fit(x, y)
    model = full.model_
    plain = PiSigmaClassifier(method="gradient", random_state=seed, n_jobs=jobs, **model.history.chosen).fit(
        x, y
    )
    removed = 1 - model.network.nonzero_weights / plain.model_.network.nonzero_weights
    size = model.shape.weight_bytes + 2 * len(model.shape.links)
    return 100 * full.score(x_test, y_test), size, 100 * plain.score(x_test, y_test), 100 * removed


def peers(split, seed, jobs):
    """Accuracy and bytes of each. A tree's node counts 5 bytes and a leaf 4, with nothing for pointers."""
    x, x_test, y, y_test = split
    inputs = pd.get_dummies(pd.concat([x, x_test])).to_numpy(float)
    labels = np.unique(np.concatenate([y, y_test]), return_inverse=True)[1]
    training, test = (inputs[: len(x)], labels[: len(x)]), (inputs[len(x) :], labels[len(x) :])
    trees = XGBClassifier(n_estimators=sized(100, 2), random_state=seed, n_jobs=jobs).fit(*training)
    dump = "".join(trees.get_booster().get_dump())
    perceptron = MLPClassifier(max_iter=sized(200, 2), random_state=seed)
    pipeline = make_pipeline(SimpleImputer(strategy="median"), StandardScaler(), perceptron).fit(*training)
    floats = sum(array.size for array in perceptron.coefs_ + perceptron.intercepts_)
    tree_bytes = 5 * dump.count("yes=") + 4 * dump.count("leaf=")
    return 100 * trees.score(*test), tree_bytes, 100 * pipeline.score(*test), 4 * floats


def compare(tables, given):
    seeds, jobs = given.seeds, given.jobs
    print_heading(
        "Table", "pisigma", "XGBoost", "MLP", "Our bytes", "XGBoost's", "MLP's", "Without DE", "Removed, %"
    )
    rows = []
    for name, split in tables:
        runs = [ours(split, seed, jobs) + peers(split, seed, jobs) for seed in range(seeds)]
        rows.append(np.mean(runs, axis=0)[[0, 4, 6, 1, 5, 7, 2, 3]])
        print_row(name, *rows[-1][:3], *(f"{size:,.0f}" for size in rows[-1][3:6]), *rows[-1][6:])
    table = np.array(rows)
    means = [f"{mean:.2f}" for mean in table.mean(axis=0)]
    print_row("**Mean**", *means[:3], "", "", "", *means[6:])
    print(f"\nXGBoost's bytes over ours, at the median: {np.median(table[:, 4] / table[:, 3]):.0f}")


def thesis(given):
    names = sized(["monk1", "monk2", "monk3", "sonar", "pendigits"], ["monk1"])
    compare(((name, splits.thesis(data_folder(given), name)) for name in names), given)


def suite(given):
    folder = data_folder(given)
    compare(((name, splits.suite(folder, name)) for name in splits.suite_names(folder)), given)


def synthetic(given):
    tables = {name: synthetic_tables.table(name) for name in synthetic_tables.TABLES}
    if TOY:
        tables = {name: table.iloc[:40, -3:] for name, table in tables.items()}
    compare(((name, splits.random_split(table)) for name, table in tables.items()), given)


def parity(given):
    seeds = range(sized(10, 1))
    print_heading("Bits", f"Solved of {len(seeds)}, with the order given", "With the default search")
    for bits in sized(range(2, 13), [2]):
        x = np.arange(2**bits)[:, None] >> np.arange(bits) & 1
        y = x.sum(axis=1) % 2
        fits = [
            [
                PiSigmaClassifier(**{"orders": orders} | QUICK, random_state=seed, n_jobs=given.jobs).fit(
                    x, y
                )
                for seed in seeds
            ]
            for orders in (bits, "auto")
        ]
        print_row(bits, *(sum(fit.score(x, y) == 1 for fit in runs) for runs in fits))


def main():
    parser = command_line(__doc__, [thesis, suite, synthetic, parity])
    parser.add_argument("--seeds", type=int, default=sized(3, 1))
    parser.add_argument("--jobs", type=int)
    warnings.simplefilter("ignore", ConvergenceWarning)
    run_parts(parser.parse_args())


if __name__ == "__main__":
    main()
