"""Made-up tables of the kinds on which polynomials usually lose to trees."""

import numpy as np
import pandas as pd


def spirals(rng):
    turn, label = 4 * np.pi * np.sqrt(rng.random(4000)), rng.integers(2, size=4000)
    points = np.stack([turn * np.cos(turn + np.pi * label), turn * np.sin(turn + np.pi * label)], axis=1)
    return points + rng.normal(0, 0.6, points.shape), label


def checkerboard(rng):
    x = rng.random((5000, 4))
    return x, (np.floor(4 * x[:, 0]) + np.floor(4 * x[:, 1])).astype(int) % 2


def waves(rng):
    x = rng.uniform(-1, 1, (5000, 6))
    return x, (np.sin(7 * x[:, 0]) + np.sin(5 * x[:, 1] * x[:, 2]) + x[:, 3] > 0).astype(int)


def spread(rng):
    label = rng.integers(3, size=5000)
    return rng.standard_normal((5000, 20)) * np.array([1, 1.5, 2.2])[label, None], label


def categories(rng):
    sizes = 60, 40, 25, 12, 8, 100
    codes = np.stack([rng.integers(size, size=6000) for size in sizes], axis=1)
    effects = [rng.standard_normal(size)[column] for size, column in zip(sizes, codes.T, strict=True)]
    margin = effects[0] + effects[1] + 1.5 * effects[3] * effects[4] + rng.normal(0, 0.4, 6000)
    return np.char.add("c", codes.astype(str)), (margin > 0).astype(int)


def wide(rng):
    x = rng.standard_normal((400, 1000))
    return x, (x[:, :5].sum(axis=1) + rng.normal(0, 0.5, 400) > 0).astype(int)


def wide_rules(rng):
    x = rng.standard_normal((400, 600))
    return x, ((np.abs(x[:, 0]) > 0.9) | ((x[:, 1] > 0) & (x[:, 2] > 0.3))).astype(int)


def skewed(rng):
    z = rng.standard_normal((4000, 8))
    x = np.exp(2 * z)
    x[rng.random(x.shape) < 0.005] = 1e9
    return x, (z[:, 0] - z[:, 1] + z[:, 2] * z[:, 3] + rng.normal(0, 0.3, 4000) > 0).astype(int)


TABLES = {
    make.__name__: make
    for make in (spirals, checkerboard, waves, spread, categories, wide, wide_rules, skewed)
}


def table(name, seed=0):
    x, y = TABLES[name](np.random.default_rng(seed))
    return pd.DataFrame(x).add_prefix("x").assign(**{"class": y})


def write_toy_data(folder):
    """Tiny tables under the names of the public ones that the toy runs read."""
    rng = np.random.default_rng(0)
    thesis = [f"thesis/{name}-{part}" for name in ("monk1", "pendigits") for part in ("train", "test")]
    for name in [*thesis, "suite/letter", "suite/segment"]:
        x = rng.integers(3, size=(60, 3)) if "monk" in name else rng.normal(1, 1, (60, 3)).round(3)
        path = folder / f"{name}.csv"
        path.parent.mkdir(exist_ok=True)
        # A few wrong labels, since learning stops when there is no loss.
        labels = (x[:, 0] > x[:, 1]) ^ (rng.random(len(x)) < 0.1)
        frame = pd.DataFrame(x).add_prefix("x").assign(**{"class": labels.astype(int)})
        frame.to_csv(path, index=False)
    return folder
