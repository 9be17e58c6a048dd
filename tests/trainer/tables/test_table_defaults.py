"""Ordinary tables are read right with no option, and later tables are read as the training table was."""

import io
import json

import numpy as np
import openpyxl
import polars as pl
import pytest
from running import DATA, pisigma, pisigma_json
from table_support import cells, contents, lines, read, refusal, untrained_model, write

from pisigma.model import Coded, InputError, Model
from pisigma.trainer.tables import ReadOptions, read_for, read_like

CASES = DATA / "cases"
QUICK = "--orders", 1, "--decay", 1, "--jitter", 0, "--generations", 0, "--islands", 1
ROWS = 400
RNG = np.random.default_rng(0)
X, Z, NOISE = RNG.normal(50, 10, (3, ROWS)).round(1)
ORDER = RNG.permutation(ROWS)
SORTED = np.repeat(["a", "b"], ROWS // 2)


def case(name):
    return (CASES / name).read_bytes()


def table(separator=",", header=True, **columns):
    return pl.DataFrame(columns).write_csv(separator=separator, include_header=header)


def parquet(**columns):
    pl.DataFrame(columns).write_parquet(content := io.BytesIO())
    return content.getvalue()


def saved_model(folder, content, **options):
    untrained_model(read(folder, content, **options)).save(folder / "model.json")
    return Model.load(folder / "model.json")


def matched(model, folder, content, labelled=False, **options):
    return contents(read_for(model, write(folder, content, "new"), ReadOptions(**options), labelled))


def with_code(values, code, rows):
    return np.where(rows > ORDER, code, values)


@pytest.mark.parametrize(
    ("name", "values"),
    [
        ("Id", ((X - 50) * 30).astype(int)),
        ("Id", (X * 10_000 + ORDER).astype(int)),
        ("index", X.astype(int)),
        ("date offset", X),
        ("can id", np.array(["brake", "door", "lamp"])[ORDER % 3]),
        ("t", np.arange(ROWS) % 40 / 10),
        ("frame", np.arange(ROWS) % 40),
        ("time", np.repeat([5, 10, 20, 40], ROWS // 4)),
        ("Reynolds number", ORDER**2 * 7 + 1000),
    ],
)
def test_no_real_column_is_dropped_for_its_name(tmp_path, name, values):
    labels = np.where(values > np.sort(values)[ROWS // 2], "high", "low")
    assert read(tmp_path, table(**{name: values}, z=Z, state=labels)).data.names == (name, "z")


@pytest.mark.parametrize(
    "values",
    [
        np.arange(ROWS) // 8 + 100,
        np.cumsum(ORDER % 5 + 1),
        np.random.default_rng(1).integers(10**6, 10**7, ROWS),
        np.random.default_rng(1).permutation(2 * ROWS)[:ROWS],
        [f"P{n // 8}" for n in range(ROWS)],
    ],
)
def test_real_ids_in_a_sorted_file_are_left_out(tmp_path, values):
    assert read(tmp_path, table(Id=values, z=Z, state=SORTED)).data.names == ("z",)


def test_the_model_remembers_its_missing_code(tmp_path):
    labels = np.where(X + Z + NOISE > 150, "high", "low")
    source = write(tmp_path, table(a=with_code(X, -999, 60), b=Z, c=NOISE, state=labels))
    lost = write(tmp_path, table(a=np.full(ROWS, -999), b=Z, c=NOISE, state=labels), "lost")
    pisigma("train", source, "--missing", -999, *QUICK, "-o", tmp_path / "model.json")
    assert pisigma_json("evaluate", tmp_path / "model.json", lost)["accuracy"] > 0.75
    assert Model.load(tmp_path / "model.json").reading.missing_numbers == (-999,)


@pytest.mark.parametrize(
    ("training", "options", "new", "expected"),
    [
        ("x,z,c\n1.5,2,a\nERR,3,b\n2.5,4,b\n", {"missing": ("ERR",)}, "ERR,3\n", [None]),
        ("x;z;c\n1,5;2;a\n-99,9;3;b\n2,5;4;b\n", {"missing": ("-99,9",)}, "x,z\n-99.90,3\n", [None]),
        ("x,c\nup,a\ndown,b\nvoid,a\n", {"missing": ("void",)}, "x\nvoid\nup\n", [None, "up"]),
        ("x,c\nhid,p\nhad,q\n", {"spellings": "keep"}, "x\nhId\n", ["hId"]),
        ("x:z:c\n1.5:2:a\n2.5:3:b\n", {"separator": ":"}, "x:z\n3.5:2\n", [3.5]),
        (
            "x,c\nżółty,a\nłąka,b\n".encode("cp1250"),
            {"encoding": "cp1250"},
            "x\nżółty\n".encode("cp1250"),
            ["żółty"],
        ),
        ("x;z;c\n1,5;2,5;a\n2,5;3;b\n", {}, "2.750;21\n", [2750]),
        ("x;z;c\n1,5;2,5;a\n2,5;3;b\n", {}, "x\tz\n2,750\t21\n", [2.75]),
        ("x;c\n1,5;a\n2,5;b\n", {}, "21,5\n", [21.5]),
        ("x;z;c\n1,200.5;2.5;a\n900;3;b\n", {}, "2,750;21\n", [2750]),
        ("x;z;c\n1.5;2,5;a\n2.5;3,5;b\n", {}, "2.750;21,5\n", [2.75]),
    ],
)
def test_what_training_settled_holds_in_prediction(tmp_path, training, options, new, expected):
    assert matched(saved_model(tmp_path, training, **options), tmp_path, new)["x"] == expected


@pytest.mark.parametrize("new", ["x;z;c\n2.750;21.5;a\n", "x,z,c\n2.750,21,a\n"])
def test_a_table_that_shows_its_own_decimal_mark_keeps_it(tmp_path, new):
    options = {"decimal": ",", "separator": ";"}
    training = read(tmp_path, "x;z;c\n1,5;2,5;a\n2,5;3;b\n", **options)
    assert matched(untrained_model(training), tmp_path, new)["x"] == [2.75]
    assert contents(read_like(training, write(tmp_path, new), ReadOptions(**options)))["x"] == [2.75]


def test_the_model_remembers_its_sheet(tmp_path):
    book = openpyxl.Workbook()
    for sheet, start in ((book.active, 1.5), (book.create_sheet("June"), 7.5)):
        for row in (["x", "c"], [start, "a"], [start + 1, "b"]):
            sheet.append(row)
    book.save(content := io.BytesIO())
    model = saved_model(tmp_path, content.getvalue(), sheet="June")
    assert matched(model, tmp_path, content.getvalue()) == {"x": [7.5, 8.5]}


def test_a_plain_table_adds_nothing_to_the_model_file(tmp_path):
    saved_model(tmp_path, table(x=X, c=SORTED))
    assert "reading" not in json.loads((tmp_path / "model.json").read_text())


@pytest.mark.parametrize("command", ["train", "run", "predict", "evaluate", "sim", "learn", "report"])
def test_a_second_label_is_refused(tmp_path, command):
    source = write(tmp_path, table(x=X, a=SORTED, b=SORTED))
    assert (
        "--label takes one value" in pisigma(command, source, "--label", "a", "--label", "b", status=2).stderr
    )


@pytest.mark.parametrize(
    "options", ["--group a --group b", "--header --no-header", "--skip-lines 1 --skip-lines 2"]
)
def test_a_second_value_of_another_option_is_refused(options):
    assert "takes one value" in pisigma("train", "absent.csv", *options.split(), status=2).stderr


@pytest.mark.parametrize(
    ("new", "expected"),
    [
        ("x\n1\n\n#DIV/0!\n4\n\n\n", [1, None, None, 4]),
        ("x\r\n\r\n2\r\n", [None, 2]),
        ("#DIV/0!\n2\n \n4\n#DIV/0!\n", [None, 2, None, 4, None]),
        ("\n2\n# remark\n3\n", [None, 2, 3]),
        ('x\n1\n""\n3\n""\n', [1, None, 3, None]),
        ("x,z,c\n,,\n1,2,a\n\n,,\n4,5,b\n,,\n\n", [None, 1, None, 4]),
        ("x\tz\n1\t2\n\t\n4\t5\n", [1, None, 4]),
        (",\n1,a\n2,b\n", [None, 1, 2]),
        ("x\r\r\n1\r\r\n2\r\r\n", [1, 2]),
    ],
)
def test_answers_stay_in_line_with_rows(tmp_path, new, expected):
    assert matched(saved_model(tmp_path, table(x=X, c=SORTED)), tmp_path, new) == {"x": expected}


def test_a_code_for_no_reading_in_the_label_stops_training(tmp_path):
    content = case("label-with-no-reading-code.csv")
    message = refusal(tmp_path, content)
    assert "--missing -200" in message and "--keep 'gas'" in message
    mended = read(tmp_path, content, missing=("-200",))
    assert len(mended.data) == 252 and "48 rows without a label" in mended.notes[-1]
    model = saved_model(tmp_path, content, keep=("gas",))
    assert min(matched(model, tmp_path, content, labelled=True)["gas"]) == -200


@pytest.mark.parametrize(
    ("labels", "codes"),
    [
        (with_code(X, -999, 1), "-999"),
        (with_code(X, 9999, 150), "9999"),
        (with_code(ORDER * 9, 65535, 3), "65535"),
        (with_code(X, 999.9, 1), "999.9"),
        (with_code(ORDER * 4.0, -200, 20), "-200"),
        (with_code(with_code(X, 9999, 9), -9999, 4), "-9999 --missing 9999"),
        (with_code((X / 50).round(1), -99, 30), "-99"),
    ],
)
def test_other_codes_in_a_label(tmp_path, labels, codes):
    assert f"--missing {codes} " in refusal(tmp_path, table(z=Z, y=labels))


def test_a_code_among_the_labels_to_score_stops_too(tmp_path):
    model = saved_model(tmp_path, table(z=Z, y=X))
    with pytest.raises(InputError, match="--missing -999"):
        matched(model, tmp_path, table(z=Z, y=with_code(X, -999, 2)), labelled=True)


@pytest.mark.parametrize(
    "labels",
    [
        X + 4000 * (ORDER < 6),
        with_code(X, 400, 6),
        with_code(X + 500, 0, 340),
        (X * 20).clip(max=999),
        (X * 1200).astype(int).clip(max=65535),
        (X - 130).clip(min=-90),
        np.exp(X / 4).round(1),
    ],
)
def test_real_peaks_floors_and_ceilings_are_labels(tmp_path, labels):
    assert cells(read(tmp_path, table(z=Z, y=labels)).data.labels) == labels.tolist()


@pytest.mark.parametrize(("code", "rows"), [(-999, 60), (65535, 2), (-1, 12)])
def test_a_code_in_an_input_is_missing(tmp_path, code, rows):
    content = table(x=with_code(X, code, rows), z=Z, y=X + Z)
    assert contents(read(tmp_path, content))["x"].count(None) == rows
    assert matched(saved_model(tmp_path, content), tmp_path, f"x,z\n{code},50\n")["x"] == [None]
    assert None not in contents(read(tmp_path, content, keep=("x",)))["x"]


def test_a_code_that_is_the_fault_or_a_reading_elsewhere_stays(tmp_path):
    coded = with_code(X, -999, 30)
    assert None not in contents(read(tmp_path, table(x=coded, c=np.where(coded < 0, "open", "ok"))))["x"]
    assert None not in contents(read(tmp_path, table(x=coded, z=(Z - 50) * 200, y=NOISE)))["x"]


def arff(kind, labels):
    rows = [f"{z},{label}" for z, label in zip(Z, labels, strict=True)]
    return lines(f"@relation r\n@attribute z real\n@attribute level {kind}\n@data", rows)


@pytest.mark.parametrize(
    "content",
    [
        case("coarse-measurement.arff"),
        arff("numeric", ORDER % 5),
        table(z=Z, level=(X / 50).round(1)),
        table(z=Z, level=(X / 4).astype(int)),
        parquet(z=Z, level=(ORDER % 8 / 10).astype(np.float32)),
    ],
    ids=range(5),
)
def test_a_coarse_measurement_is_regression(tmp_path, content):
    assert not isinstance(read(tmp_path, content).data.labels, Coded)


@pytest.mark.parametrize(
    "content",
    [arff("numeric", ORDER % 2), table(z=Z, y=ORDER % 14), table(z=Z, y=ORDER % 3 + 1.1 + ORDER % 2 / 10)],
    ids=range(3),
)
def test_numbered_classes_stay_classes(tmp_path, content):
    assert isinstance(read(tmp_path, content).data.labels, Coded)


@pytest.mark.parametrize(
    "content",
    [
        case("minus-zero.csv"),
        lines("x,y", [f"{x},{np.round(x / 30 - 1.7):.18e}" for x in X]),
        parquet(x=X, y=np.round(X / 30 - 1.7)),
    ],
    ids=range(3),
)
def test_minus_zero_is_zero(tmp_path, content):
    assert [float(level) for level in read(tmp_path, content).data.labels.levels] == [-1, 0, 1]


@pytest.mark.parametrize(
    "content",
    [
        case("label-first.tsv"),
        table(activity=SORTED, ax=X, ay=Z, az=NOISE),
        table(" ", False, kind=SORTED, a=X, b=Z, c=NOISE),
        table(label=ORDER % 3, weight=X, doors=ORDER % 4),
        table(species=SORTED, petal=X + 30 * (SORTED == "a"), sepal=Z + 30 * (SORTED == "a"), stem=NOISE),
    ],
    ids=range(5),
)
def test_a_label_in_the_first_column_is_pointed_out(tmp_path, content):
    assert "column 1 " in (message := refusal(tmp_path, content)) and "--label 1" in message
    assert isinstance(read(tmp_path, content, label="1").data.labels, Coded)


@pytest.mark.parametrize("first", [SORTED, ORDER % 4])
def test_a_category_may_be_the_first_input_of_a_regression(tmp_path, first):
    assert read(tmp_path, table(valve=first, pump=X, heat=Z, flow=NOISE)).data.label_name == "flow"


def test_name_value_pairs_are_numbers_with_names(tmp_path):
    content = case("name-value-pairs-coarse.txt")
    found = contents(read(tmp_path, content))
    assert {name: column[0] for name, column in found.items()} == {"knob": 3, "temp": 21, "state": "0"}
    assert len(found["knob"]) == 120
    model = saved_model(tmp_path, content)
    for new in ("knob:2,temp:20\n", "temp:20,knob:2,state:1\n", "temp,knob\n20,2\n", "2,20\n"):
        assert matched(model, tmp_path, new) == {"knob": [2], "temp": [20]}


@pytest.mark.parametrize(
    ("header", "row", "expected"),
    [
        ("", "a={} b={}.5V state={}", {"a": 1, "b": 1.5, "state": "on"}),
        ("", "a: {}; b: {},5; state: {}", {"a": 1, "b": 1.5, "state": "on"}),
        ("a,b,state", "{} kg,[{}.5],{}", {"a": 1, "b": 1.5, "state": "on"}),
        ("", "{}°C\t{}.5 m/s2\t{}", {"column1": 1, "column2": 1.5, "column3": "on"}),
        ("a,b,state", "E0{},Room {},{}", {"a": "E01", "b": "Room 1", "state": "on"}),
        ("a,b,load", "svc{0},{1},{1} kg", {"a": "svc1", "b": 1, "load": "1 kg"}),
    ],
)
def test_text_around_every_number_is_decoration_and_codes_are_not(tmp_path, header, row, expected):
    content = lines(header, [row.format(n % 4, n % 3, ["off", "on"][n % 2]) for n in range(1, 41)])
    found = contents(read(tmp_path, content))
    assert {name: column[0] for name, column in found.items()} == expected
    assert matched(saved_model(tmp_path, content), tmp_path, content, labelled=True) == found


def test_another_unit_is_not_taken_for_the_one_of_training(tmp_path):
    model = saved_model(tmp_path, table(x=[f"{x} kg" for x in X], y=[f"{z} V" for z in Z]))
    assert not model.target.classes
    with pytest.raises(InputError, match="'12 g' is not a number"):
        matched(model, tmp_path, "x,z\n3 kg,1\n12 g,1\n")


@pytest.mark.parametrize(
    ("kind", "rows"),
    [
        ("real", "1\tno\n2\tyes"),
        ("numeric % volts", "1,no % first\n2, 'yes'"),
        ("INTEGER [0,9]", "1,no,{5}\n{0 2, 1 yes}, {2}"),
    ],
)
def test_valid_arff_is_read(tmp_path, kind, rows):
    content = f"@relation r\n@attribute a {kind}\n@attribute class {{no,yes}} % by hand\n@data\n{rows}\n"
    assert contents(read(tmp_path, content)) == {"a": [1, 2], "class": ["no", "yes"]}


@pytest.mark.parametrize("content", ["1 12:1\n0 11:3\n", "1 1:250\n0 2:-3\n", "+1 3:25\n-1 1:40\n"])
def test_libsvm_with_one_pair_a_row(tmp_path, content):
    assert read(tmp_path, content).data.label_name == "class"


def test_late_utf8_and_padding_with_nuls(tmp_path):
    content = lines("x,class", ["1.5,a", "2.5,b"] * 20_000 + ["3.5,défaut"]).encode()
    assert read(tmp_path, content).data.labels.levels == ("a", "b", "défaut")
    assert len(read(tmp_path, b"x,class\n1.5,a\n2.5,b\n" + bytes(500)).data) == 2


def test_arff_weights_follow_their_rows(tmp_path):
    head = "@relation r\n@attribute a real\n@attribute class {no,yes}\n@data\n"
    data = read(tmp_path, head + "1,no,{5}\n7,?,{3}\n9,no,{0}\n2,yes\n").data
    assert (data.columns[0].tolist(), data.weights.tolist()) == ([1, 2], [5, 1])
    assert read(tmp_path, head + "1,no,{1}\n2,yes\n").data.weights is None
    assert "line 5" in refusal(tmp_path, head + "1,no,{-1}\n2,yes\n")
    assert "weight of 0" in refusal(tmp_path, head + "1,no,{0}\n2,yes,{0}\n")


def test_a_frequency_near_20_mhz_is_no_date(tmp_path):
    rows = [f"{20_000_000 + n * 7 % 13},{n % 5}.5,{'ab'[n % 2]}" for n in range(40)]
    assert read(tmp_path, lines("hertz,x,class", rows)).data.names == ("hertz", "x")


@pytest.mark.parametrize("name", ["T (°C)", "µV", "Größe", "café", "Öl", "año", "naïve", "µg/m³"])
def test_one_western_word_in_a_short_file(tmp_path, name):
    content = lines("x,class", [f"1.5,{name}", "2.5,b"] * 3).encode("cp1252")
    assert name in read(tmp_path, content).data.labels.levels
