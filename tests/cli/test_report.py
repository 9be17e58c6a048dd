"""The HTML report: what it says, and that users' names stay text in it."""

import re
import shlex
from dataclasses import replace
from html.parser import HTMLParser

import msgspec
import numpy as np
import pytest
from running import (
    pisigma,
    pisigma_json,
    plain_model,
    random_inputs,
    random_network,
    random_sparse,
    write_table,
)

from pisigma.cli.report import report_html
from pisigma.cli.report.pictures import gate_rows
from pisigma.hdl.options import CoreOptions
from pisigma.model import (
    Arithmetic,
    Bit,
    Category,
    Coded,
    DenseNetwork,
    Encoder,
    Flag,
    Gate,
    Link,
    Model,
    Network,
    Number,
    One,
    Scaled,
    Shape,
    Target,
    Term,
    Threshold,
    Wire,
    decide,
)
from pisigma.model.history import Attempt, History
from pisigma.sim.verify import Verdict
from pisigma.trainer.data.dataset import Dataset


class Page(HTMLParser):
    """A page as a browser sees it. Making one checks that it is inert and needs no other file."""

    def __init__(self, html):
        super().__init__()
        self.tags, self.words, self.rows, self.figures, self.drawn = [], [], [], [], []
        self.in_svg = self.in_cell = False
        self.feed(html)
        self.text = " ".join(" ".join(self.words).split())
        assert not {"script", "img", "link", "iframe", "object", "a", "marquee"} & set(self.tags)
        assert not re.search(r"https?:|@import|url\((?!#)", html)

    def handle_starttag(self, tag, attributes):
        self.tags.append(tag)
        for name, value in attributes:
            assert not name.startswith("on")
            assert not name.endswith(("href", "src")) or value.startswith(("#", "data:image/png"))
        if tag == "svg":
            self.in_svg = True
            self.figures.append(dict(attributes)["aria-label"])
        elif tag == "tr":
            self.rows.append([])
        elif tag in ("td", "th"):
            self.in_cell = True
            self.rows[-1].append("")

    def handle_endtag(self, tag):
        self.in_svg &= tag != "svg"
        self.in_cell &= tag not in ("td", "th")

    def handle_data(self, data):
        (self.drawn if self.in_svg else self.words).append(data)
        if self.in_cell:
            self.rows[-1][-1] += data.strip()

    def row(self, start):
        return next(row[1:] for row in self.rows if row[0].startswith(start))


def model_of(inputs, classes, orders=(2,), **options):
    return plain_model(random_network(Shape.create(inputs, classes, orders, **options)))


def dataset(model, inputs, labels):
    labels = Coded(labels, model.target.classes) if model.target.classes else labels
    return Dataset(tuple(model.encoder.names), tuple(inputs.T.astype(float)), model.target.name, labels)


def percent(cell):
    return float(cell.removesuffix("%"))


def test_the_command_reports_the_score_that_evaluate_gives(tmp_path):
    folder = tmp_path / "my folder"
    options = (
        "--label",
        "target",
        "--orders",
        "1,2",
        "--seed",
        3,
        "--jitter",
        0.0,
        "--epochs",
        30,
        "--islands",
        3,
    )
    pisigma("train", "iris", *options, "-o", folder / "model.json")
    result = pisigma_json("report", "model.json", "iris", cwd=folder)
    html = (folder / result["report"]).read_text()
    page, evaluated = Page(html), pisigma_json("evaluate", folder / "model.json", "iris")
    low, high = evaluated["interval"]
    assert page.row("This model")[:2] == [f"{evaluated['accuracy']:.2%}", f"{low:.1%} to {high:.1%}"]
    assert percent(page.row("Linear baseline")[0]) > 90 > 40 > percent(page.row("Majority class")[0])
    assert {
        "Learning curves",
        "Accuracy against area",
        "Diagram of the network",
        "Map of the weights",
    } == set(page.figures)
    assert "island 3" in page.drawn
    assert "No physical board" in page.text and "Nothing was simulated" in page.text

    shown = shlex.split(next(words for words in page.words if words.startswith("pisigma train")))
    pisigma(*("iris" if word == "DATA" else word for word in shown[1:]), "-o", tmp_path / "again.json")
    assert Model.load(tmp_path / "again.json") == Model.load(folder / "model.json")


def test_bad_requests_are_refused_and_inputs_are_kept(tmp_path):
    model, table = tmp_path / "model.json", write_table(tmp_path / "rows.csv", [[1], [2]], ["c000", "c001"])
    model_of(2, 2).save(model)
    stored = model.read_bytes()
    assert "an input" in pisigma("report", model, "-o", model, status=2).stderr
    assert "x1" in pisigma("report", model, table, status=2, cwd=tmp_path).stderr
    assert "DATA" in pisigma("report", model, "--train", table, status=2, cwd=tmp_path).stderr
    assert model.read_bytes() == stored
    assert not (tmp_path / "report.html").exists()


def test_a_model_alone_says_what_is_not_known():
    page = Page(report_html(model_of(2, 3), title="bare"))
    for absence in (
        "No table was given",
        "no evolution",
        "no search",
        "Nothing was simulated",
        "does not say how",
    ):
        assert absence in page.text
    assert page.figures == [
        "Diagram of the network",
        "Map of the weights",
        "The prediction over both columns",
    ]
    assert page.row("Flashable, 1 lane")[3] == str(CoreOptions().layout(model_of(2, 3)).cycles_per_row)


def uneven_model():
    """Three scores with their own terms, on a difference, its missing flag and a logarithm."""
    columns = (
        Number("before", 0.0, 256.0, 0.0, (0, 99)),
        Number("after", 1.0, 512.0, 0.0, (0, 99), flags_missing=True, minus="before"),
        Number("size", 4.0, 1024.0, 9.0, (1, 99), logarithm=True),
    )
    features = One(), Scaled(0, 8), Scaled(1, 8), Flag(2), Scaled(3, 8), Threshold(1, 255), Threshold(3, 1535)
    outputs = (
        (Term(({0: 1, 5: 2},)), Term(({3: -4}, {2: 3, 6: 9}), 3)),
        (Term(({2: 7},)),),
        (Term(({5: 1}, {6: 1}, {4: -1}), 1),),
    )
    network = Network(
        inputs=4,
        input_bits=16,
        classes=3,
        arithmetic=Arithmetic.standard(),
        features=features,
        outputs=outputs,
    )
    return Model(Encoder(16, columns), network, Target("state", ("low", "mid", "top")))


def test_the_report_shows_the_sparse_model_as_it_is():
    page = Page(report_html(uneven_model(), title="t"))
    assert page.row("Features") == ["2 scaled inputs, 1 flag, 2 thresholds"]
    assert page.row("Weights")[0].startswith("9 that are not zero")
    assert [page.row(name) for name in ("low", "mid", "top")] == [["1 + 2/8", "5"], ["1", "1"], ["3/2", "3"]]
    assert {"after - before ≥ 1.5", "size ≥ 48", "after missing", "log size", "/8"} <= set(page.drawn)
    assert "before" not in page.drawn
    assert "this model has 15 and 7" in page.text


def test_the_report_lists_the_front_and_marks_the_chosen_candidate():
    sizes = {40: 0.9, 10: 0.7, 80: 0.95, 20: 0.6, 30: 0.9, 50: 0.89}
    attempts = tuple(Attempt((1, 2), 3, weights, 1.5, score) for weights, score in sizes.items())

    def page(chosen):
        return report_html(
            replace(uneven_model(), history=History(chosen=chosen, attempts=attempts)), title="t"
        )

    html = page({"orders": "1,2", "decay": 1.5})
    listed = [(row[0], row[-1]) for row in Page(html).rows if row[1:3] == ["1, 2", "3"]]
    assert listed == [("10", "70.00%"), ("30", "90.00%"), ("50", "89.00%"), ("80", "95.00%")]
    assert '<tr class="own"><td>50</td>' in html and "was chosen" in html
    # A file of the first release does not end in its choice.
    assert "was chosen" not in page({"orders": "1,2,2", "decay": 1.5})


def test_the_report_and_inspect_show_gates(tmp_path):
    model = uneven_model()
    features = model.network.features
    gate = Gate.conjunction([features[6], features[3], features[5]], [False, False, True])
    model = replace(model, network=msgspec.structs.replace(model.network, features=(*features[:6], gate)))
    page = Page(report_html(model, title="t"))
    assert page.row("gate 1") == ["size < 48 and not after missing and after - before ≥ 1.5", "2"]
    assert "gate 1" in page.drawn and page.row("Features")[0].endswith("1 threshold, 1 gate")
    model.save(path := tmp_path / "model.json")
    found = pisigma_json("inspect", path)
    assert (found["features"]["gate"], found["operands"], found["capacity"]["gates"]) == (1, 9, True)
    assert (found["weights"], found["weight_bytes"]) == (9, 7)


def test_inspect_shows_the_sparse_model_as_it_is(tmp_path):
    uneven_model().save(path := tmp_path / "model.json")
    found, written = pisigma_json("inspect", path), pisigma_json("verilog", path, "-o", tmp_path)
    assert found["features"] == {"scaled": 2, "flag": 1, "threshold": 2}
    assert found["terms"][0] == [{"order": 1, "shift": 0}, {"order": 2, "shift": 3}]
    # The units' width, nine weights, four halvings, and an end for the score whose last step halves it.
    assert [found[key] for key in ("input_bits", "nonzero_weights", "steps", "operands")] == [16, 9, 15, 7]
    for key in "steps", "capacity", "cycles_per_row", "latency":
        assert found[key] == written[key]
    assert pisigma_json("inspect", path, "--raw-inputs")["luts"] > found["luts"]
    assert "order 1 + 2/8, for 1 score" in pisigma("inspect", path).stdout


@pytest.mark.filterwarnings("error")
@pytest.mark.parametrize("seed", range(4))
def test_any_sparse_model_gets_a_report(seed):
    network = random_sparse(seed, inputs=2)
    if not seed:
        network = msgspec.structs.replace(network, outputs=((Term(({},)),),) * len(network.outputs))
    first = Number("a", 3.0, 0.125, 1.0, None, logarithm=seed == 1)
    second = Number("b", 0.0, 2.0, 1.0, None, minus="a" if seed == 2 else None)
    model = replace(plain_model(network), encoder=Encoder(network.input_bits, (first, second)))
    page = Page(report_html(model, title="t"))
    assert page.row("Weights")[0].startswith(f"{network.nonzero_weights} that") and len(page.figures) == 3


def test_the_table_of_gates_has_those_behind_other_gates():
    gates = Gate((Bit(0, 5), Threshold(1, 9)), 0b0010), Gate((Wire(2), Bit(2, 0)), 0b0100)
    plain, outputs = random_network(Shape.create(3, 2, [1])), ((Term(({3: 1},)),),)
    network = msgspec.structs.replace(plain, features=(*plain.features[:2], *gates), outputs=outputs)
    assert gate_rows(plain_model(network)) == [
        ("gate 1", "x0[5] and x1 < 10", 0),
        ("gate 2", "not gate 1 and x2[0]", 1),
    ]


def test_the_confusion_matrix_has_true_classes_in_rows_and_room_for_unknown_ones():
    shape = Shape.create(1, 2, (1,))
    model = plain_model(DenseNetwork(shape, np.array([[[0, 1]]])).sparse())
    values = np.array([-5.0, -4, -3, 7, 8, 9, 10])
    labels = Coded(np.array([1, 1, 1, 1, 2, 2, 0]), ("a new one", "c000", "c001"))
    page = Page(report_html(model, title="t", test=Dataset(("x0",), (values,), "class", labels)))
    assert page.row("c000") == ["3", "1", "75.0%"]
    assert page.row("c001") == ["0", "2", "100.0%"]
    assert page.row("a new one (unknown") == ["0", "1", "0.0%"]
    assert page.row("This model")[0] == f"{5 / 7:.2%}"


@pytest.mark.parametrize("training_rows", ["others", "none", "the same"])
def test_the_linear_baseline_is_never_scored_on_rows_that_it_saw(training_rows):
    # With more columns than rows, it learns random labels by heart.
    model = model_of(300, 2, (1,))
    data = dataset(model, random_inputs(model.network, 300), np.random.default_rng(1).integers(2, size=300))
    test = data.take(slice(150))
    training = {"others": data.take(slice(150, None)), "none": None, "the same": test}[training_rows]
    page = Page(report_html(model, title="t", training=training, test=test))
    assert percent(page.row("Linear baseline")[0]) < 65
    assert ("cross-validation" in page.text) == (training_rows != "others")
    assert ("was trained on these rows" in page.text) == (training_rows == "the same")


def test_the_majority_class_is_that_of_the_training_rows():
    model = model_of(1, 2)
    inputs = random_inputs(model.network, 10)
    training = dataset(model, inputs, np.array([1] * 7 + [0] * 3))
    test = replace(training, labels=Coded(np.array([0] * 2 + [1] * 8), ("c001", "c000")))
    assert Page(report_html(model, title="t", training=training, test=test)).row("Majority")[0] == "20.00%"


@pytest.mark.parametrize("rows", [1, 2, 200])
def test_regression_has_residuals(rows):
    model = model_of(2, 0, (1, 2))
    inputs = random_inputs(model.network, rows)
    truth = model.target.values(model.network.scores(inputs)) + 3.0
    page = Page(report_html(model, title="t", test=dataset(model, inputs, truth)))
    assert page.row("This model")[2] == "3"
    assert "Residuals" in page.figures
    assert "Confusion" not in page.text and "Predicted surface" in page.text


def test_the_linear_baseline_keeps_the_precision_of_large_labels():
    model = model_of(3, 0)
    inputs = random_inputs(model.network, 90)
    page = Page(report_html(model, title="t", test=dataset(model, inputs, 1e12 + inputs[:, 0].astype(float))))
    assert float(page.row("Linear baseline")[0]) > 0.99


@pytest.mark.filterwarnings("error")
@pytest.mark.parametrize("others", [0, 30])
def test_names_stay_text(others):
    names = "</svg><script>", "$\\frac{ $ 温度", '"><img onload=x>', "_<marquee>{{1}}", "$a^{$ & \x00\u202e"
    classes = (*names[2:], *map(str, range(others)))
    shape = Shape.create(3, len(classes), (1, 2), flags=(1, 2), links=[Link(0, 3)])
    columns = Number(names[0], 0.0, 1.0, 0.0, None), Category(names[1], names[2:4])
    history = History(
        settings={"<script>": "<script>"},
        rows=9,
        generations=(0, 1),
        curves=((2.0, 1.0),),
        attempts=(Attempt((1,), 0, 12, 1.0, 0.5),),
    )
    model = Model(Encoder(8, columns), random_network(shape), Target("<script>$", classes), history)
    codes = np.arange(60)
    data = Dataset(names[:2], (codes * 9.0, Coded(codes % 2, names[2:4])), "y", Coded(codes % 3, classes))
    verdict = Verdict(60, 60, 4, 1, "<script>", 5, 9, True, "icarus")
    html = report_html(
        model,
        title="<script>",
        test=data,
        scored_on="<script>\udcff",
        core=CoreOptions(),
        verdict=verdict,
        bitstream=[("<script>", "<script>")],
        command=["pisigma", "run", "</pre><script>.csv"],
    )
    page = Page(html.encode().decode())
    assert {names[0], names[1], names[2], "$a^{$ & \\x00\\u202e"} <= set(page.drawn)
    assert "pisigma run '</pre><script>.csv'" in page.text
    assert not re.search("[\x00\u202e]", html)
    assert "<script>" in Page(report_html(model, title="t")).text


@pytest.mark.thorough
def test_many_classes_and_inputs_stay_small_and_list_the_worst():
    model = model_of(1000, 100, (1,))
    inputs = random_inputs(model.network, 100)
    predicted = decide(model.network.scores(inputs))
    labels = np.where(np.arange(100) == 0, (predicted + 1) % 100, predicted)
    html = report_html(model, title="t", test=dataset(model, inputs, labels))
    page = Page(html)
    assert [f"c{labels[0]:03}", f"c{predicted[0]:03}", "1"] in page.rows
    assert (
        "Confusion matrix" in page.figures
        and f"{len(model.network.outputs[0][0].units[0]) - 11} more" in page.drawn
    )
    assert len(html) < 1_000_000


def test_a_run_shows_its_core_its_check_and_its_bitstream_the_same_way_each_time():
    facts = {
        "core": CoreOptions(frozen=True),
        "verdict": Verdict(100, 4000, 20, 3, "row 7 differs", 1, 77, False, "verilator"),
        "bitstream": [("timing", "Fmax 40 MHz")],
    }
    html = report_html(model_of(2, 3), title="t", **facts)
    page = Page(html)
    assert page.row("Frozen (written)")[1:] == ["0", "0", "1", "77"]
    assert page.row("Rows") == ["A sample of 100 of the 4,000 scored rows, and 20 extreme ones"]
    assert page.row("Mismatches") == ["3row 7 differs"]
    assert page.row("Timing") == ["Fmax 40 MHz"]
    assert "Verilator" in page.text and "estimates" in page.text
    assert html == report_html(model_of(2, 3), title="t", **facts)
