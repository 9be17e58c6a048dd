"""`pisigma reproduce`: the studies' data, their statistics, and the same results on any workers."""

import json
import subprocess
from pathlib import Path
from xml.etree import ElementTree

import numpy as np
import pytest
from running import PISIGMA, pisigma, pisigma_json, write_table
from scipy import stats

from pisigma.model import InputError
from pisigma.studies import baselines, public, synthetic
from pisigma.studies.experiment import Experiment, accuracy, fit, percent_right
from pisigma.studies.findings import Comparison, Sample
from pisigma.studies.thesis import Thesis, smallest_order
from pisigma.trainer.cluster.workers import Workers


def reproduce(folder, name, *options):
    """The study's tables, each as its rows by name. Its plots must be there."""
    result = pisigma_json("reproduce", name, *options, "--out", folder / "the plots")
    assert result["plots"]
    for plot in result["plots"]:
        assert ElementTree.parse(plot).getroot().tag.endswith("svg")
    assert all(table["baseline"] for table in result["tables"])
    return [{row["name"]: row for row in table["rows"]} for table in result["tables"]]


def on_two_ranks(folder, *arguments):
    command = [Path(PISIGMA).with_name("mpiexec"), "-n", "2", PISIGMA, "reproduce", *arguments, "--json"]
    done = subprocess.run(command, capture_output=True, text=True, timeout=600, cwd=folder)
    assert done.returncode == 0, done.stderr
    return json.loads(done.stdout)


def experiment_with(data=None):
    return Experiment(Workers(1), 4, 0, data, lambda stage, done, total: None)


@pytest.mark.thorough
def test_parity_is_the_same_on_threads_and_ranks(tmp_path):
    alone = pisigma_json("reproduce", "parity", "--runs", 6, "--jobs", 1, cwd=tmp_path)
    assert alone == pisigma_json("reproduce", "parity", "--runs", 6, "--jobs", 3, cwd=tmp_path)
    assert alone == on_two_ranks(tmp_path, "parity", "--runs", "6")
    generations, right = alone["tables"][2:4]
    assert len(generations["rows"]) == 6 and len(generations["t_tests"]) == 15
    assert all(row["solved"] and row["min"] <= row["mean"] <= row["max"] for row in generations["rows"])
    assert right["baseline"]["value"] == 50 and generations["baseline"] is None
    assert right["rows"][0]["name"] == "default" and right["rows"][0]["mean"] == 100


def test_a_study_prints_its_tables_even_for_one_run(tmp_path):
    text = pisigma("reproduce", "numfont", "--runs", 1, cwd=tmp_path).stdout
    for part in ("Min", "Max", "Mean", "St.D.", "bitmaps are lost", "thesis rand/1, 8 islands", "default"):
        assert part in text
    assert "Baseline: 10.00, by always answering the commonest class" in text
    assert (tmp_path / "out" / "numfont-bitmaps.svg").exists()


@pytest.mark.thorough
def test_our_default_comes_close_to_bayes_with_twelve_weights(tmp_path):
    rows = reproduce(tmp_path, "two-gaussians", "--runs", 1)[0]
    ours = rows["default, at most 12 weights"]
    assert ours["weights"] <= 12
    assert ours["gap"] == pytest.approx(rows["Bayes rule"]["mean"] - ours["mean"])
    assert ours["gap"] < 0.4
    assert 78 < rows["perceptron, 2 hidden units"]["mean"] < rows["Bayes rule"]["mean"]


@pytest.mark.thorough
def test_isolated_islands_do_worse(tmp_path):
    phis, topologies, *_ = reproduce(tmp_path, "migration", "--runs", 2)
    assert phis["0"]["mean"] > phis["0.1"]["mean"]
    assert list(topologies) == ["ring", "torus", "hypercube", "random"]


@pytest.mark.thorough
def test_higher_order_counts_each_networks_weights(tmp_path):
    gaussians, monk, cancer = reproduce(tmp_path, "higher-order", "--runs", 1)
    assert gaussians["full second-order (float)"]["weights"] == 6
    assert monk["full second-order (float)"]["weights"] == 1 + 17 * 18 // 2
    assert cancer["Pi-Sigma, order 2"]["weights"] <= 2 * 31
    assert len(cancer) == 7 and all(row["mean"] > 88 for row in cancer.values())


@pytest.mark.thorough
def test_speedup_is_a_ratio_of_mean_times(tmp_path):
    result = on_two_ranks(tmp_path, "speedup", "--runs", "1")
    assert "Sonar is left out" in result["notes"][-1]
    assert len(result["tables"]) == 6
    for one, two in (table["rows"] for table in result["tables"]):
        assert (one["name"], two["name"], one["n"]) == ("1 rank", "2 ranks", two["n"])
        assert not one["n"] or two["speedup"] == pytest.approx(one["mean"] / two["mean"])
    assert any(table["rows"][1].get("speedup") for table in result["tables"])


def test_islands_do_the_same_work_on_any_threads_and_stop_at_the_target():
    thesis = Thesis(synthetic.monk(1, 0).training, 2, islands=4, strategy="rand/1", target_error=0.15)
    runs = [thesis.distributed(seed) for seed in (1, 2, 1)]
    assert runs[0] == runs[2] == thesis.distributed(1, Workers(3)) != runs[1]
    assert all(run.solved and run.generations and 0.05 < run.error <= 0.15 for run in runs)


def test_the_smallest_network_for_xor_has_order_two():
    assert smallest_order(experiment_with(), synthetic.parity(2)) == 2


@pytest.mark.parametrize("name", ["sonar", "pendigits"])
def test_a_study_scores_on_the_test_file(tmp_path, name):
    values = np.random.default_rng(0).choice([-3, -2, 2, 3], (40, 2))
    write_table(tmp_path / f"{name}-train.csv", values, values[:, 0] > 0)
    write_table(tmp_path / f"{name}-test.csv", values, values[:, 0] < 0)
    [rows] = reproduce(tmp_path, name, "--data", tmp_path, "--runs", 1)
    assert len(rows) == 6
    assert all(row["training_accuracy"] == 100 - row["mean"] > 90 for row in rows.values())


@pytest.mark.parametrize(
    ("arguments", "advice"),
    [
        (["sonar"], "sonar.mines"),
        (["pendigits", "--data", "."], "pendigits.tra"),
        (["monk", "--data", "."], "monks-1"),
    ],
)
def test_missing_files_are_named_with_their_source(tmp_path, arguments, advice):
    message = pisigma("reproduce", *arguments, status=2, cwd=tmp_path).stderr
    assert advice in message and "archive.ics.uci.edu" in message
    assert len(message.splitlines()) == 2


def test_the_archives_sonar_files_are_split_by_their_stars(tmp_path):
    def pattern(name, value):
        return f"{name}:\n{{" + "\n".join([f" {value}" * 6] * 10) + "}\n \n"

    (tmp_path / "sonar.mines").write_text(pattern("*CM001", 0.1) + pattern("CM002", 0.2))
    (tmp_path / "sonar.rocks").write_text(
        pattern("CR001", 0.3) + pattern("*CR002", 0.4) + pattern("*CR003", 0.5)
    )
    training, test = public.sonar(experiment_with(tmp_path))
    assert training.columns[59].tolist() == [0.1, 0.4, 0.5] and test.columns[0].tolist() == [0.2, 0.3]
    assert [training.labels.levels[code] for code in training.labels.codes] == ["M", "R", "R"]
    (tmp_path / "sonar.rocks").write_text("*CR001:\n{0.1 x}")
    with pytest.raises(InputError, match=r"sonar\.rocks"):
        public.sonar(experiment_with(tmp_path))


def test_the_archives_monk_files_have_the_label_first_and_an_id_last(tmp_path):
    for problem in synthetic.MONK_SIZES:
        for part, data in zip(("train", "test"), synthetic.monk(problem, 0), strict=True):
            rows = np.column_stack([data.labels.codes, *(column.codes + 1 for column in data.columns)])
            lines = [f" {' '.join(map(str, row))} data_{number}\n" for number, row in enumerate(rows)]
            (tmp_path / f"monks-{problem}.{part}").write_text("".join(lines))
    splits, _ = public.monks(experiment_with(tmp_path))
    for read, written in zip(splits["MONK 3"], synthetic.monk(3, 0), strict=True):
        assert np.array_equal(synthetic.as_numbers(read), synthetic.as_numbers(written))
        assert np.array_equal(read.labels.codes, written.labels.codes)


@pytest.mark.parametrize(
    ("problem", "rows", "positives", "wrong"), [(1, 124, 216, 0), (2, 169, 142, 0), (3, 122, 228, 6)]
)
def test_monk_has_the_originals_counts(problem, rows, positives, wrong):
    training, test = synthetic.monk(problem, 5)
    truth = dict(zip(map(tuple, synthetic.as_numbers(test)), test.labels.codes, strict=True))
    assert (len(training), len(truth), test.labels.codes.sum()) == (rows, 432, positives)
    assert (
        np.sum([truth[tuple(row)] for row in synthetic.as_numbers(training)] != training.labels.codes)
        == wrong
    )


def test_italics_differ_in_6_to_14_bits_and_can_be_learned():
    upright, italic = synthetic.bitmaps()
    differences = (upright != italic).sum(axis=(1, 2))
    assert upright.shape == (10, 8, 8) and differences.min() >= 6 and differences.max() <= 14
    training, test = synthetic.numfont()
    assert accuracy(fit(training, 0, orders=1, decay=0.2, jitter=0.4), test) >= 80


def test_the_bayes_circle_is_where_the_densities_cross():
    test = synthetic.two_gaussians(0).test
    points = synthetic.as_numbers(test)
    second = stats.multivariate_normal([2, 0], 4).pdf(points) > stats.multivariate_normal([0, 0], 1).pdf(
        points
    )
    assert np.array_equal(synthetic.bayes_rule(points), second)
    assert percent_right(second, test) == pytest.approx(81.51, abs=0.7)


def test_product_units_learn_a_power_law():
    inputs = np.random.default_rng(0).uniform(0.5, 2, (600, 3))
    labels = inputs[:, 0] ** 2 / inputs[:, 1] > 1.2
    network = baselines.product_units(inputs[:300], labels[:300], 0)
    assert np.mean(network.predict(inputs[300:]) == labels[300:]) > 0.96


def test_statistics_agree_with_scipy_and_survive_flat_or_empty_samples():
    first, second = [1.0, 2.0, 4.0, 8.0], [5.0, 9.0, 9.5]
    samples = [
        Sample("a", first),
        Sample("b", second),
        Sample("c", [0.1] * 3),
        Sample("d", [0.3] * 3),
        Sample("e", []),
    ]
    table = Comparison("title", "measure", samples)
    result = json.loads(json.dumps(table.result(), allow_nan=False))
    assert result["rows"][0] == {
        "name": "a",
        "n": 4,
        "min": 1,
        "max": 8,
        "mean": 3.75,
        "std": pytest.approx(stats.tstd(first)),
    }
    tests = {test["a"] + test["b"]: (test["t"], test["p"]) for test in result["t_tests"]}
    assert tests["ba"] == pytest.approx(tuple(stats.ttest_ind(second, first, equal_var=False)))
    assert tests["dc"] == tests["ea"] == (None, None)
    assert table.text().splitlines()[-1].split() == ["e", "0", *"------"]
