"""What evolution adds to a gradient fit, and what more islands add to that."""

import time

import numpy as np
import splits
from harness import (
    command_line,
    data_folder,
    print_heading,
    print_row,
    run_parts,
    sized,
)

from pisigma.trainer import PiSigmaClassifier

ABLATION_TABLES = sized(["car", "dry-bean", "satimage", "segment"], ["segment"])
ISLAND_TABLES = sized(["cardiotocography", "phoneme", "segment"], ["segment"])
ISLAND_RECIPE = {"orders": (1, 2, 2), "links": 16, "decay": 2.0, "jitter": 0.04}
SHORT = sized({}, {"epochs": 2, "generations": 2})
LEGEND = "Each cell is test accuracy in % (non-zero weights).\n"
CONDITIONS = {
    "6 bits": {},
    "3 bits": {"weight_bits": 3},
    "2 bits": {"weight_bits": 2},
    "A third of the weights": {"max_weights": sized(1 / 3, 1 / 2)},
}


def fit(split, **options):
    """Test accuracy, non-zero weights and CPU seconds."""
    x, x_test, y, y_test = split
    began = time.process_time()
    fitted = PiSigmaClassifier(**options).fit(x, y)
    seconds = time.process_time() - began
    return np.array([100 * fitted.score(x_test, y_test), fitted.model_.network.nonzero_weights, seconds])


def fit_in(seconds, split, effort, **options):
    """A fit whose `effort` option is set so that it takes about so long."""
    (small, first), (large, second) = (
        (count, fit(split, **options, **{effort: count})[2]) for count in sized((20, 200), (1, 2))
    )
    count = small + (seconds - first) * (large - small) / max(second - first, 1e-3)
    return fit(split, **options, **{effort: int(np.clip(count, small, sized(100, 1) * large))})


def ablation(given):
    folder, seeds = data_folder(given), given.seeds
    print(LEGEND)
    print_heading("Condition", "Table", "Gradient alone", "DE alone", "Both", "CPU seconds")
    for condition, change in list(CONDITIONS.items())[sized(0, -1) :]:
        for name in ABLATION_TABLES:
            split, runs = splits.suite(folder, name), []
            options = {"orders": (1, 2), "decay": 2.0, "jitter": 0.04, "islands": 1, "n_jobs": 1} | change
            if "max_weights" in change:
                whole = PiSigmaClassifier(orders=(1, 2), decay=2.0, jitter=0, generations=0).fit(
                    split[0], split[2]
                )
                options["max_weights"] = int(whole.model_.shape.weights * change["max_weights"])
            for seed in range(seeds):
                both = fit(split, **options, **SHORT, random_state=seed)
                gradient = fit_in(both[2], split, "epochs", **options, method="gradient", random_state=seed)
                alone = fit_in(both[2], split, "generations", **options, start="random", random_state=seed)
                runs.append([gradient, alone, both])
            means = np.mean(runs, axis=0)
            cells = [f"{accuracy:.1f} ({weights:.0f})" for accuracy, weights, _ in means]
            print_row(condition, name, *cells, " / ".join(f"{seconds:.2f}" for seconds in means[:, 2]))


def islands(given):
    folder, seeds = data_folder(given), given.seeds
    print(LEGEND)
    counts = sized((1, 4, 16, 64), (1, 2))
    print_heading("Table", *(f"{count} island{'s' * (count > 1)}" for count in counts))
    for name in ISLAND_TABLES:
        split = splits.suite(folder, name)
        runs = [
            [fit(split, **ISLAND_RECIPE, **SHORT, islands=count, random_state=seed) for seed in range(seeds)]
            for count in counts
        ]
        print_row(
            name, *(f"{accuracy:.1f} ({weights:.0f})" for accuracy, weights, _ in np.mean(runs, axis=1))
        )


def main():
    parser = command_line(__doc__, [ablation, islands])
    parser.add_argument("--seeds", type=int, default=sized(3, 1))
    run_parts(parser.parse_args())


if __name__ == "__main__":
    main()
