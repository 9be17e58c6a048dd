"""Trials a second on one core: `method="thesis"` through `fit`, beside SciPy and pygmo.

All three run best/1 with binomial crossover, F = 0.5 and CR = 0.7, and count wrong rows. Each gets
the better of two population sizes. Run it on an idle machine, with OPENBLAS_CORETYPE unset.
"""

import time

import numba
import numpy as np
import pygmo
from harness import (
    command_line,
    print_heading,
    print_row,
    sized,
)
from scipy.optimize import differential_evolution
from threadpoolctl import threadpool_info, threadpool_limits

from pisigma.trainer import PiSigmaClassifier
from pisigma.trainer.kernels.lanes import BLOCK, dot4, splat, total
from pisigma.trainer.kernels.packing import aligned_zeros
from pisigma.trainer.kernels.target import ISA

NETWORKS = sized([(15, 2), (30, 3), (60, 3)], [(3, 2)])
CASES = [(rows, *network) for rows in sized([200, 6_000, 100_000], [50]) for network in NETWORKS]
POPULATIONS = 40, 128
SECONDS = sized(1.0, 0.0)


def table(rows, inputs):
    """A curved boundary with a fifth of the labels flipped, so that no run ends early."""
    rng = np.random.default_rng(rows + inputs)
    x = rng.standard_normal((rows, inputs))
    y = (x @ rng.standard_normal(inputs)) * (x @ rng.standard_normal(inputs)) > 0
    y ^= rng.random(rows) < 0.2
    x[1], y[1] = x[0], ~y[0]
    return x, y


def rate(run):
    """Trials a second of one whole call of `run(generations)` that is long enough to time."""
    generations = 2
    while True:
        began = time.perf_counter()
        trials = run(generations)
        seconds = time.perf_counter() - began
        if seconds > SECONDS:
            return trials / seconds
        generations = int(generations * min(max(1.3 * SECONDS / seconds, 2), 30))


def blas_errors(x, y, order):
    """Wrong rows of [candidate, gene] weights. Rows go in blocks, so the sums stay in the cache."""
    inputs = np.hstack([np.ones((len(x), 1)), x]).astype(np.float32)
    blocks = [(inputs[at : at + 512].T.copy(), y[at : at + 512]) for at in range(0, len(x), 512)]

    def errors(candidates):
        units = candidates.reshape(len(candidates), order, -1).swapaxes(0, 1).reshape(-1, inputs.shape[1])
        units, wrong = units.astype(np.float32), np.zeros(len(candidates))
        for block, labels in blocks:
            product, *factors = (units @ block).reshape(order, len(candidates), -1)
            for factor in factors:
                product *= factor
            wrong += ((product > 0) != labels).view(np.uint8).sum(axis=1, dtype=np.uint16)
        return wrong

    return errors


def ours(x, y, order, population):
    def run(generations):
        options = {"population": population, "generations": generations, "n_jobs": 1, "random_state": 0}
        return PiSigmaClassifier(method="thesis", orders=(order,), **options).fit(x, y).n_evaluations_

    run(1)
    return rate(run)


def scipy_de(x, y, order, population):
    errors, genes = blas_errors(x, y, order), order * (x.shape[1] + 1)

    def run(generations):
        result = differential_evolution(
            lambda candidates: errors(np.rint(candidates.T)),
            [(-31, 31)] * genes,
            init=np.random.default_rng(0).uniform(-31, 31, (population, genes)),
            maxiter=generations,
            mutation=0.5,
            recombination=0.7,
            atol=-np.inf,
            polish=False,
            vectorized=True,
            updating="deferred",
            rng=0,
        )
        return (result.nit + 1) * population

    return rate(run)


class PygmoProblem:
    def __init__(self, errors, genes):
        self.errors, self.genes = errors, genes

    def fitness(self, genes):
        return self.errors(np.rint(genes)[None])

    def get_bounds(self):
        return [-31] * self.genes, [31] * self.genes


def pygmo_de(x, y, order, population):
    inputs = np.hstack([np.ones((len(x), 1)), x]).astype(np.float32).T.copy()

    def errors(genes):
        # pygmo asks for one candidate at a time, and then one product over all rows is quicker.
        sums = genes.reshape(order, -1).astype(np.float32) @ inputs
        return [np.count_nonzero((sums.prod(axis=0) > 0) != y)]

    def run(generations):
        members = pygmo.population(PygmoProblem(errors, order * len(inputs)), population, seed=0)
        method = pygmo.de(generations, F=0.5, CR=0.7, variant=6, ftol=0, xtol=0, seed=0)
        return pygmo.algorithm(method).evolve(members).problem.get_fevals()

    return rate(run)


@numba.njit
def dot_products(rows, weights, rounds):
    first, second = splat(0), splat(1)
    for index in range(rounds):
        first = dot4(first, rows, 0, weights, index & 31)
        second = dot4(second, rows, 0, weights, 32 + (index & 31))
    return total(first) + total(second)


def peak():
    """Multiply-adds a second of the dot-product instruction alone, with its inputs in registers."""
    rows, weights = aligned_zeros((BLOCK,), np.uint32), np.ones(128, np.int8)
    dot_products(rows, weights, 1)
    return rate(lambda rounds: (dot_products(rows, weights, rounds), rounds * 8 * BLOCK)[1])


def main():
    command_line(__doc__, data=False).parse_args()
    with threadpool_limits(1):
        most = peak()
        blas = {library.get("architecture") for library in threadpool_info() if library["user_api"] == "blas"}
        print(
            f"Kernel: {ISA}, peak {most / 1e9:.0f} billion multiply-adds a second. BLAS: {', '.join(blas)}.\n"
        )
        print_heading("Rows", "Inputs", "Order", "pisigma", "SciPy", "pygmo", "Over SciPy", "Share of peak")
        for rows, inputs, order in CASES:
            x, y = table(rows, inputs)
            own, scipy = (max(run(x, y, order, size) for size in POPULATIONS) for run in (ours, scipy_de))
            cells = [
                f"{value:,.0f}" for value in (rows, inputs, order, own, scipy, pygmo_de(x, y, order, 40))
            ]
            share = own * rows * inputs * order / most
            print_row(*cells, f"{own / scipy:.1f}x", f"{share:.0%}")


if __name__ == "__main__":
    main()
