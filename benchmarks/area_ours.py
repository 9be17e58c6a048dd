"""Our side of the area benchmark: models from `--max-cells`, as frozen cores on raw bytes."""

import multiprocessing
import os
import resource
import sys
import time
from concurrent.futures import ProcessPoolExecutor
from typing import NamedTuple

import numpy as np
import pandas as pd
from area_tools import Design
from harness import sized

from pisigma.hdl.assembly import Assembly
from pisigma.hdl.options import CoreOptions
from pisigma.model import Model
from pisigma.model.area import frozen_estimate
from pisigma.sim.verify import verify
from pisigma.trainer import PiSigmaClassifier

_SEARCH = sized(
    {}, {"orders": 1, "input_bits": 2, "jitter": 0, "epochs": 5, "population": 3, "generations": 2}
)


class Training(NamedTuple):
    """Test accuracy in percent, and what the fit took in a process of its own."""

    accuracy: float
    threads: int
    wall_seconds: float
    cpu_seconds: float
    megabytes: float


class Core:
    """The core of a trained model. `stages` is None for the default pipeline."""

    def __init__(self, store, table, budget, seed, stages=None):
        self.store, self.table = store, table
        self.model = Model.load(model_path(store, table, budget, seed))
        self.options = CoreOptions(frozen=True, raw_inputs=True, scores=False, stages=stages)
        self.design = Design(Assembly(self.model, self.options).verilog, self.options.name)
        self.estimate = frozen_estimate(self.model.network, self.options.form(self.model))

    def mismatches(self, rows, run=True):
        """On `rows` evenly spaced test rows, and on `verify`'s extreme rows."""

        def count():
            x = _frame(self.store.spread_rows(self.table, rows))
            columns = [x[name].to_numpy(float) for name in self.model.encoder.names]
            return verify(self.model, columns, self.options, seconds=None).mismatches

        return self.store.get("simulations", (self.design, self.table, rows), count, run)


def model_path(store, table, budget, seed):
    return store.cache / "ours" / f"{table}-{budget}-{seed}.json"


def train(store, runs, jobs, threads):
    """The `Training` of each (table, budget, seed). Each gets a new process, for its peak memory."""
    found = {run: store.get("ours", run, None, run=False) for run in runs}
    with ProcessPoolExecutor(jobs, multiprocessing.get_context("spawn"), max_tasks_per_child=1) as pool:
        started = {run: pool.submit(_train, store, run, threads) for run in runs if not found[run]}
        return found | {run: future.result() for run, future in started.items()}


def _train(store, run, threads):
    table, budget, seed = run

    def fit():
        x, x_test, y, y_test = store.table(table)
        core = {"max_cells": budget, "raw_inputs": True, "raw_range": (0, 255), "no_scores": True}
        estimator = PiSigmaClassifier(**core, **_SEARCH, random_state=seed, n_jobs=threads)
        began, cpu_began = time.perf_counter(), sum(os.times()[:4])
        estimator.fit(_frame(x), y)
        wall, cpu = time.perf_counter() - began, sum(os.times()[:4]) - cpu_began
        peak = resource.getrusage(resource.RUSAGE_SELF).ru_maxrss * (1 if sys.platform == "darwin" else 1024)
        path = model_path(store, *run)
        path.parent.mkdir(parents=True, exist_ok=True)
        estimator.model_.save(path)
        accuracy = 100 * float(np.mean(estimator.predict(_frame(x_test)) == y_test))
        return Training(accuracy, threads, wall, cpu, peak / 1e6)

    return store.get("ours", run, fit)


def _frame(rows):
    return pd.DataFrame(rows).add_prefix("x")
