"""Training within a number of logic cells, where layered gates compete with sums and products."""

import numpy as np
import pandas as pd
import pytest
from running import pisigma, pisigma_json, write_table

from pisigma.hdl.assembly import Assembly
from pisigma.hdl.lib.synthesis import packed_cells, synthesise
from pisigma.hdl.options import CoreOptions
from pisigma.model import InputError, Model
from pisigma.model.area import most_cells
from pisigma.model.summary import feature_counts
from pisigma.trainer import PiSigmaClassifier, PiSigmaRegressor

RAW = {"raw_inputs": True, "raw_range": (0, 255), "no_scores": True}
RAW_FLAGS = "--raw-inputs", "--raw-range=0:255", "--no-scores"


def quadrants(rows, seed, top=256):
    """Four classes from three of five columns, one of them by an exclusive or."""
    x = np.random.default_rng(seed).integers(0, top, (rows, 5))
    return x, 2 * ((x[:, 0] >= top // 2) ^ (x[:, 3] >= top // 4)) + (x[:, 1] >= top * 5 // 8)


def cells_of(model):
    return most_cells(model.network, CoreOptions.trained_for(model).form(model))


def fit(x, y, **options):
    return PiSigmaClassifier(random_state=0, **options).fit(x, y)


def test_run_goes_from_raw_columns_to_the_class_within_the_cells(tmp_path):
    write_table(tmp_path / "table.csv", *quadrants(800, 0))
    result = pisigma_json("run", "table.csv", "--max-cells=24", *RAW_FLAGS, cwd=tmp_path)
    assert result["accuracy"] > 0.97 and result["mismatches"] == 0
    packed = packed_cells(synthesise((tmp_path / "out" / "pisigma_core.v").read_text()))
    assert packed <= 24 and result["cells"] == pytest.approx(packed, rel=0.1)
    assert pisigma_json("inspect", "out/model.json", cwd=tmp_path)["cells"] == result["cells"]
    model = Model.load(tmp_path / "out" / "model.json")
    assert model.network.is_layered and {"x0", "x1", "x3"} <= set(model.encoder.names)
    assert pisigma_json("sim", "out/model.json", "table.csv", cwd=tmp_path)["mismatches"] == 0


@pytest.mark.parametrize("seed", range(8))
def test_any_table_and_core_stay_within_the_budget(seed):
    rng = np.random.default_rng(seed)
    rows, classes, cells = 150, int(rng.integers(2, 7)), int(rng.integers(6, 90))
    table = pd.DataFrame(
        {
            "count": rng.integers(-20, 2 ** rng.integers(2, 14), rows),
            "level": np.where(rng.random(rows) < 0.1, np.nan, rng.lognormal(size=rows)),
            "kind": rng.choice(list("abc"), rows),
            "switch": rng.integers(2, size=rows),
        }
    )
    labels = (table["count"].rank(pct=True) * classes + (table["kind"] == "a")).astype(int) % classes
    options = {
        "raw_inputs": bool(seed % 2),
        "raw_range": (-32, 2**14) if seed % 4 == 1 else None,
        "no_scores": seed % 3 > 0,
        "stages": [None, 0, 2][seed // 3],
        "weight_bits": [6, 2, 3, 8][seed % 4],
        "input_bits": [None, None, 1, 3, 12][seed % 5],
    }
    fitted = fit(table, labels, max_cells=cells, epochs=12, islands=1, population=3, generations=2, **options)
    assert cells_of(fitted.model_) <= cells
    assert np.allclose(fitted.predict_proba(table).sum(axis=1), 1)


def test_a_reading_beyond_the_training_range_acts_as_its_end():
    x = np.random.default_rng(0).integers(0, 1400, (600, 2))
    fitted = fit(x, x[:, 0] > 900, max_cells=20, **RAW | {"raw_range": (0, 4095)})
    beyond = np.column_stack([np.arange(1000, 4096, 5), np.full(620, 700)])
    assert fitted.score(x, x[:, 0] > 900) > 0.98 and fitted.predict(beyond).all()


def test_a_raw_core_is_made_even_if_no_integer_column_helps():
    table = pd.DataFrame({"idle": np.arange(200) % 2, "level": np.random.default_rng(0).normal(size=200)})
    model = fit(table, table["level"] > 0, max_cells=6, raw_inputs=True, no_scores=True, epochs=12).model_
    assert model.encoder.names == ["idle", "level"] and cells_of(model) <= 6


def test_a_rare_class_counts_as_its_weight_says():
    rng = np.random.default_rng(0)
    rare = rng.random(2000) < 0.05
    x = (rng.normal(100, 30, (2000, 2)) + 30 * rare[:, None]).clip(0, 255).astype(int)
    recalls = [
        fit(x, rare, max_cells=14, epochs=30, class_weight=weight, **RAW).predict(x[rare]).mean()
        for weight in (None, "balanced")
    ]
    assert recalls[0] < 0.3 and recalls[1] > 0.6


@pytest.mark.thorough
def test_sums_win_where_the_boundary_is_a_slanted_plane():
    x = np.random.default_rng(0).integers(0, 256, (3000, 10))
    fitted = fit(x[:1000], x[:1000].sum(axis=1) > 1275, max_cells=90, **RAW)
    assert "scaled" in feature_counts(fitted.model_.network) and cells_of(fitted.model_) <= 90
    assert fitted.score(x[1000:], x[1000:].sum(axis=1) > 1275) > 0.94


def test_a_regression_cuts_its_raw_columns_to_their_top_bits():
    x = np.random.default_rng(0).integers(0, 4096, (300, 2))
    options = {"raw_inputs": True, "raw_range": (0, 4095), "epochs": 50, "islands": 1, "population": 3}
    fitted = PiSigmaRegressor(max_cells=40, random_state=0, **options).fit(x, x[:, 0] - x[:, 1] / 2)
    model = fitted.model_
    assert fitted.score(x, x[:, 0] - x[:, 1] / 2) > 0.95
    assert all(column.integer_form()[0] == 1 for column in model.encoder.numbers)
    assert packed_cells(synthesise(Assembly(model, CoreOptions.trained_for(model)).verilog)) <= 40


def test_options_that_cannot_be_met_are_refused(tmp_path):
    x, y = quadrants(60, 0)
    for options, message in (
        ({"max_cells": 2}, "max_cells must be at least"),
        ({"max_cells": 50, "max_luts": 50}, "not both"),
        ({"no_scores": True}, "--no-scores says which core"),
        ({"stages": 0}, "--stages says which core"),
        ({"max_cells": 50, "method": "thesis"}, "need the default method"),
    ):
        with pytest.raises(InputError, match=message):
            fit(x, y, **options)
    with pytest.raises(InputError, match="none can go in raw"):
        fit(x + 0.5, y, max_cells=50, raw_inputs=True)
    with pytest.raises(InputError, match="leave out --no-scores"):
        PiSigmaRegressor(max_cells=50, no_scores=True).fit(x, y)
    refused = pisigma("run", "iris", "--max-cells=50", "--lanes=2", cwd=tmp_path, status=2)
    assert "--lanes" in refused.stderr
