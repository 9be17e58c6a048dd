"""Test accuracy and size with default settings, beside XGBoost and three other peers."""

import itertools
import warnings

import numpy as np
import pandas as pd
import splits
import synthetic as synthetic_tables
from harness import QUICK, TOY, command_line, data_folder, print_heading, print_row, run_parts, sized
from sklearn.ensemble import RandomForestClassifier
from sklearn.exceptions import ConvergenceWarning
from sklearn.impute import SimpleImputer
from sklearn.model_selection import GridSearchCV
from sklearn.neural_network import MLPClassifier
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import StandardScaler
from sklearn.svm import SVC
from trials import side_by_side, trial
from xgboost import XGBClassifier

PEERS = "XGBoost", "Forest", "RBF SVM", "MLP"
TUNING_ROWS = 3000
BUDGETS = sized({"digits": 1200, "pendigits": 500, "segment": 1000}, {"segment": 20})


def tuned_svm(x, y):
    """C and gamma are chosen by three-fold validation on a sample of the training rows."""
    grid = {"C": sized([1, 10, 100, 1000], [1]), "gamma": sized(4.0 ** np.arange(-2, 3) / x.shape[1], [1])}
    sample = np.random.default_rng(0).permutation(len(x))[:TUNING_ROWS]
    return SVC(**GridSearchCV(SVC(), grid, cv=3, refit=False).fit(x[sample], y[sample]).best_params_)


def peers(split, seed):
    warnings.simplefilter("ignore", ConvergenceWarning)
    x, x_test, y, y_test = split
    inputs = pd.get_dummies(pd.concat([x, x_test])).to_numpy(float)
    y, y_test = np.split(np.unique(np.concatenate([y, y_test]), return_inverse=True)[1], [len(y)])
    scaler = make_pipeline(SimpleImputer(strategy="median"), StandardScaler()).fit(inputs[: len(y)])
    raw, scaled = np.split(inputs, [len(y)]), np.split(scaler.transform(inputs), [len(y)])
    trees = {"n_estimators": sized(100, 2), "random_state": seed, "n_jobs": 1}
    models = (
        (XGBClassifier(**trees), raw),
        (RandomForestClassifier(**trees), raw),
        (tuned_svm(scaled[0], y), scaled),
        (MLPClassifier(max_iter=sized(200, 2), random_state=seed), scaled),
    )
    return [100 * model.fit(seen, y).score(unseen, y_test) for model, (seen, unseen) in models]


def contest(split, seed):
    ours = trial(split, seed, QUICK)
    return ours.accuracy, *peers(split, seed), ours.cycles, ours.seconds


def compare(split_of, counts, jobs):
    """`counts` has each table's number of runs, and `split_of` gives a table's split for a seed."""
    calls = [(split_of(name, seed), seed) for name, count in counts.items() for seed in range(count)]
    results, rows = side_by_side(contest, calls, jobs), []
    print_heading("Table", "pisigma", *PEERS, "Cycles", "CPU seconds")
    for name, count in counts.items():
        rows.append(np.mean(list(itertools.islice(results, count)), axis=0))
        print_row(name, *(f"{value:.2f}" for value in rows[-1][:-2]), f"{rows[-1][-2]:,.0f}", rows[-1][-1])
    print_row("**Mean**", *(f"{mean:.2f}" for mean in np.mean(rows, axis=0)[:-2]), "", "")


def suite(given):
    folder = data_folder(given)
    counts = dict.fromkeys(splits.suite_names(folder), given.seeds)
    compare(lambda name, seed: splits.suite(folder, name, seed), counts, given.jobs)


def thesis(given):
    folder, few = data_folder(given), given.seeds
    counts = {"monk1": 5, "monk2": 5, "monk3": 5, "sonar": 10, "pendigits": few, "digits": few}
    compare(lambda name, seed: splits.named(folder, name, seed), sized(counts, {"monk1": 1}), given.jobs)


def synthetic(given):
    tables = {name: synthetic_tables.table(name) for name in synthetic_tables.TABLES}
    if TOY:
        tables = {name: table.iloc[:40, -3:] for name, table in tables.items()}
    compare(lambda name, _: splits.random_split(tables[name]), dict.fromkeys(tables, given.seeds), given.jobs)


def budgets(given):
    print_heading("Table", "--max-weights", "Accuracy", "Most cycles")
    for name, budget in BUDGETS.items():
        options = QUICK | {"max_weights": budget}
        calls = [(splits.named(data_folder(given), name, seed), seed, options) for seed in range(given.seeds)]
        accuracies, cycles, _ = np.transpose(list(side_by_side(trial, calls, given.jobs)))
        print_row(name, f"{budget:,}", f"{accuracies.mean():.2f}", f"{cycles.max():,.0f}")


def sizes(given):
    folder, seeds = data_folder(given), range(sized(5, 2))
    names = splits.suite_names(folder)
    calls = [(splits.suite(folder, name), seed, QUICK) for name in names for seed in seeds]
    results = side_by_side(trial, calls, given.jobs)
    print_heading("Table", f"Fewest cycles of {len(seeds)} seeds", "Most", "Factor")
    for name in names:
        cycles = [result.cycles for result in itertools.islice(results, len(seeds))]
        print_row(name, f"{min(cycles):,}", f"{max(cycles):,}", f"{max(cycles) / min(cycles):.2f}")


def parity(given):
    seeds = range(sized(10, 1))
    print_heading("Bits", f"Solved of {len(seeds)}, with the order given", "With the default search")
    for bits in sized(range(2, 13), [2]):
        x = np.arange(2**bits)[:, None] >> np.arange(bits) & 1
        split = x, x, *[x.sum(axis=1) % 2] * 2
        runs = [[(split, seed, {"orders": orders} | QUICK) for seed in seeds] for orders in (bits, "auto")]
        results = [list(side_by_side(trial, calls, given.jobs)) for calls in runs]
        print_row(bits, *(sum(result.accuracy == 100 for result in own) for own in results))


def main():
    parser = command_line(__doc__, [suite, thesis, synthetic, budgets, sizes, parity])
    parser.add_argument("--seeds", type=int, default=sized(3, 1), help="each has its own split of the suite")
    parser.add_argument("--jobs", type=int, default=sized(-1, 1), help="runs at a time")
    run_parts(parser.parse_args())


if __name__ == "__main__":
    main()
