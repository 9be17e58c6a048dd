"""Tables read for a model, and the `predict` and `evaluate` commands."""

import csv
import os
import sys
from dataclasses import replace

import numpy as np
import pytest
from running import pisigma, pisigma_json
from scipy.stats import binomtest
from sklearn.datasets import load_iris
from sklearn.metrics import r2_score
from table_support import contents, lines, read, untrained_model, write

from pisigma.model import DenseNetwork, Encoder, InputError, Model, Number, Shape, Target
from pisigma.trainer import PiSigmaClassifier
from pisigma.trainer.data.metrics import wilson_interval
from pisigma.trainer.tables import ReadOptions, read_for, read_like

HEADER = "id,Flow Rate,year,site,kind"
ROWS = ["1,1.5,2020,Oslo,007", "2,2.5,2020,Bern,NA", "3,4.5,2020,Oslo,NA", "4,0.5,2020,Bern,007"]
FIRST = {"Flow Rate": [1.5], "site": ["Oslo"]}


@pytest.fixture
def model(tmp_path):
    return untrained_model(read(tmp_path, lines(HEADER, ROWS)))


def matched(model, folder, content, labelled=False, **options):
    return contents(read_for(model, write(folder, content, "new"), ReadOptions(**options), labelled))


@pytest.mark.parametrize(
    "content",
    [
        "id,Flow Rate,year,site,kind\n1,1.5,2020,Oslo,\n",
        " SITE ;remark;flow_rate\nOslo;ok, good;1,5\n",
        "Title\n\nsite,FlowRate\n\nOSLO,1.5\n",
        "1,1.5,2020,Oslo,007\n",
        "1,1.5,2020,Oslo,\n",
        "1 1.5 2020 Oslo\n",
        "1.5,Oslo\n",
    ],
)
def test_columns_line_up(tmp_path, model, content):
    assert matched(model, tmp_path, content) == FIRST


@pytest.mark.parametrize(
    ("content", "message"),
    [
        ("id,site,kind\n1,Oslo,007\n", "lacks the column 'Flow Rate'"),
        ("a,b\n1.5,Oslo\n", "lacks the columns"),
        ("site,Flow Rate,Flow Rate\nOslo,1,2\n", "columns 2 and 3 could both be"),
        ("1.5,2020,Oslo\n", "needs 5 or 4 or 2"),
        ("site,Flow Rate\nOslo,oops\n", "line 2: 'oops'"),
        ("Flow Rate,site\noops,Rome\n1.5,Oslo\n", "line 2: 'oops'"),
    ],
)
def test_columns_that_do_not_line_up(tmp_path, model, content, message):
    with pytest.raises(InputError, match=message):
        matched(model, tmp_path, content)


def test_every_data_row_is_kept(tmp_path, model):
    found = matched(model, tmp_path, "Flow Rate,site,kind\n?,?,\n,Rome,\n\n1.5,,007\n")
    assert found == {"Flow Rate": [None, None, 1.5], "site": [None, "Rome", None]}


def test_a_model_from_a_file_without_a_header(tmp_path):
    model = untrained_model(read(tmp_path, "a 7 1.5 3\nb 7 2.5 4\n", label="1"))
    for content in ("a 7 1.5 3\n", "7,1.5,3\n", "k,u,v,w\na,7,1.5,3\n", "column4,column3\n3,1.5\n"):
        assert matched(model, tmp_path, content) == {"column3": [1.5], "column4": [3]}


def test_names_that_differ_only_in_case_are_not_swapped(tmp_path):
    model = untrained_model(read(tmp_path, "t,T,c\n5,2,a\n3,4,b\n"))
    assert matched(model, tmp_path, "T,t\n1,2\n") == {"t": [2], "T": [1]}
    with pytest.raises(InputError, match="lacks the column 't'"):
        matched(model, tmp_path, "T,c\n1,a\n")


def test_codes_and_classes_match_by_value(tmp_path):
    model = untrained_model(read(tmp_path, "gear,c\n1,0\n2,1\n", categorical=("gear",)))
    found = matched(model, tmp_path, "gear,c\n2.0,1.0\n1.0,\n", labelled=True)
    assert found == {"gear": ["2"], "c": ["1"]}
    with pytest.raises(InputError, match="no label in column 'c' is a class"):
        matched(model, tmp_path, "gear,c\n2,yes\n", labelled=True)


def test_a_sparse_file_may_lack_its_last_columns(tmp_path):
    model = untrained_model(read(tmp_path, "1 1:2 3:1\n0 1:1 2:5\n"))
    assert matched(model, tmp_path, "1 1:0.5 2:1\n") == {"x1": [0.5], "x2": [1], "x3": [0]}


def test_a_test_file_follows_the_training_file(tmp_path):
    options = ReadOptions(label="5")
    training = read(tmp_path, lines(HEADER, ROWS), label="5")
    test = read_like(training, write(tmp_path, "kind;site;year;flow rate\nNA;Oslo;2020;1,5\n"), options)
    assert contents(test) == {"Flow Rate": [1.5], "year": [2020], "site": ["Oslo"], "kind": ["NA"]}


@pytest.mark.parametrize("rows", ["x\n5\n", "5\n", "idle,x\n1e9,5\n", "idle,x\nbroken,5\n"])
def test_a_column_without_a_weight_is_not_needed(tmp_path, rows):
    encoder = Encoder(8, tuple(Number(name, 0.0, 1.0, 0.0, None) for name in ("idle", "x")))
    network = DenseNetwork(Shape.create(2, 0, [1]), np.array([[[0, 0, 1]]])).sparse()
    Model(encoder, network, Target("y")).save(tmp_path / "model.json")
    done = pisigma("predict", tmp_path / "model.json", "-", "--scores", input=rows)
    assert done.stdout == "5\n" and "idle" not in done.stderr


def identity_model(folder, target):
    """Its one score is the column x."""
    shape = Shape.create(1, len(target.classes), [1])
    encoder = Encoder(8, (Number("x", 0.0, 1.0, 0.0, None),))
    Model(encoder, DenseNetwork(shape, np.array([[[0, 1]]])).sparse(), target).save(folder / "model.json")
    return folder / "model.json"


def test_predict_prints_labels_scores_or_json(tmp_path):
    model = identity_model(tmp_path, Target("class", ("007", "très bon")))
    done = pisigma("predict", model, "-", input="x\n-3\n500\n?\n")
    assert done.stdout == "007\ntrès bon\n007\n"
    assert "1 value saturated" in done.stderr
    assert pisigma("predict", model, "-", "--scores", input="-3\n500\n").stdout == "-3\n127\n"
    assert pisigma_json("predict", model, "-", input="x\n4\n") == {"rows": 1, "predictions": ["très bon"]}


def test_predict_counts_unseen_categories_and_stays_light(tmp_path, model):
    model.save(tmp_path / "model.json")
    source = write(tmp_path, "site,Flow Rate\nRome,1\nRiga,2\nOslo,2\n")
    profiled = {"PYTHONPROFILEIMPORTTIME": "1", "PATH": sys.exec_prefix}
    done = pisigma("predict", tmp_path / "model.json", source, env=profiled)
    assert len(done.stdout.splitlines()) == 3
    assert "2 values in categories unseen in training, taken as missing: site (2)" in done.stderr
    imported = {line.rpartition("|")[2].strip() for line in done.stderr.splitlines()}
    assert "numpy" in imported
    assert not imported & {"sklearn", "scipy", "numba", "pandas", "amaranth"}


def test_formulas_stay_text_in_a_written_table(tmp_path):
    model = identity_model(tmp_path, Target("@name", ("-1", "=SUM(A1,B1)")))
    source = write(tmp_path, "x\n-3\n5\n")
    pisigma("predict", model, source, "-o", tmp_path / "out.csv")
    assert list(csv.reader((tmp_path / "out.csv").read_text().splitlines())) == [
        ["'@name"],
        ["-1"],
        ["'=SUM(A1,B1)"],
    ]
    assert "is an input" in pisigma("predict", model, source, "-o", source, status=2).stderr


def test_evaluate_classes(tmp_path):
    model = identity_model(tmp_path, Target("class", ("no", "yes")))
    source = write(tmp_path, "class,x\nno,-1\nno,2\nyes,3\nyes,4\n,5\nmaybe,6\n")
    result = pisigma_json("evaluate", model, source)
    assert (result["accuracy"], result["rows"]) == (3 / 5, 5)
    assert result["recall"] == {"maybe": 0, "no": 0.5, "yes": 1}
    done = pisigma("evaluate", model, source)
    assert "60.00% on 5 rows (95% interval 23.1% to 88.2%)" in done.stdout
    assert "1 row without a label" in done.stderr
    assert "'maybe' (1)" in done.stderr


def test_regression(tmp_path):
    model = identity_model(tmp_path, Target("volts", (), 0.5, 10.0))
    source = write(tmp_path, "x,volts\n1,10.25\n4,12\n-6,7.5\n")
    assert pisigma("predict", model, source).stdout == "10.5\n12.0\n7.0\n"
    assert pisigma_json("evaluate", model, source)["r2"] == pytest.approx(
        r2_score([10.25, 12, 7.5], [10.5, 12, 7])
    )


@pytest.mark.parametrize(("correct", "rows"), [(0, 1), (7, 10), (3498, 3498)])
def test_the_interval_is_wilsons(correct, rows):
    expected = binomtest(correct, rows).proportion_ci(method="wilson")
    assert wilson_interval(correct, rows) == pytest.approx(tuple(expected))


def test_a_model_from_a_bare_array_lines_up_by_position(tmp_path):
    x, y = load_iris(return_X_y=True)
    fitted = PiSigmaClassifier(orders=1, decay=1.0, jitter=0.0, islands=1).fit(x, y)
    fitted.model_.save(tmp_path / "model.json")
    model, first = Model.load(tmp_path / "model.json"), {"x0": [1.5], "x1": [2], "x2": [3], "x3": [4]}
    assert matched(model, tmp_path, "a,b,c,d,kind\n1.5,2,3,4,0\n") == first
    assert matched(model, tmp_path, "X3,X2,X1,X0\n4,3,2,1.5\n") == first
    with pytest.raises(InputError, match="lacks the column 'x2'"):
        matched(model, tmp_path, "x0,x1,other,x3\n1.5,2,3,4\n")
    with pytest.raises(InputError, match="lacks the columns"):
        matched(replace(model, named=True), tmp_path, "a,b,c,d,kind\n1.5,2,3,4,0\n")


def test_the_options_of_training_may_be_given_again(tmp_path, model):
    model.save(tmp_path / "model.json")
    command = "evaluate", tmp_path / "model.json", write(tmp_path, lines(HEADER, ROWS))
    again = "--label", "kind", "--drop", "1,year", "--categorical", "site", "--task", "classify"
    assert pisigma_json(*command, *again) == pisigma_json(*command)
    for options in ({"drop": ("id,flow_rate",)}, {"drop": ("4",)}, {"task": "regress"}):
        with pytest.raises(InputError, match=f"--{min(options)}"):
            matched(model, tmp_path, lines(HEADER, ROWS), **options)


def test_a_closed_standard_input_is_an_empty_table(tmp_path):
    model = identity_model(tmp_path, Target("class", ("a", "b")))
    assert "is empty" in pisigma("predict", model, "-", preexec_fn=lambda: os.close(0), status=2).stderr
