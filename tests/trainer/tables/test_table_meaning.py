"""Which column is what, and what the labels are."""

import numpy as np
import pytest
from table_support import cells, contents, lines, read, refusal

from pisigma.model import Coded

ROWS = 60
SHUFFLED = np.random.default_rng(0).permutation(ROWS)


def with_column(name, values):
    """The column, then a measurement, then classes in sorted order."""
    rows = [f"{value},{SHUFFLED[n] / 7},{'ab'[2 * n >= ROWS]}" for n, value in enumerate(values)]
    return lines(f"{name},x,class", rows)


def with_labels(labels):
    return lines("x,y", [f"{n % 7}.5,{label}" for n, label in enumerate(labels)])


def test_the_notes_say_what_was_read(tmp_path):
    rows = ["1,1.5,red,7,u,a", "2,,blue,7,v,b", "3,2.5,red,7,w,", "4,3.5,?,7,x,b"]
    notes = read(tmp_path, lines("id,size,colour,year,junk,kind", rows), drop=("junk",)).notes
    assert notes[0].endswith("table: 3 rows, 3 features")
    assert notes[1:] == [
        "Numeric: 2 columns (size, year)",
        "Categorical: 1 column (colour)",
        "Label: kind, 2 classes: a (1), b (2)",
        "Missing: 2 cells, in size (1), colour (1)",
        "Constant, so of no use: year",
        "Left out: id (an ID), junk (--drop); --keep COLUMN overrides",
        "Left out: 1 row without a label (line 4)",
    ]


@pytest.mark.parametrize(
    ("name", "values", "role"),
    [
        ("", range(ROWS), "a row number"),
        ("", [n % 30 for n in range(ROWS)], "a row number"),
        ("k", SHUFFLED + 1, "a row number"),
        ("Unnamed: 0", SHUFFLED * 3, "an ID"),
        ("PatientId", SHUFFLED // 2 * 1001, "an ID"),
        ("k", [n * n + 1000 for n in range(ROWS)], "an ID"),
        ("", SHUFFLED * 7919 + 842302, "an ID"),
        ("file", [f"rec_{n}.wav" for n in SHUFFLED], "an ID"),
        ("k", [f"{n * 2654435761 % 2**32:08x}" for n in range(1, ROWS + 1)], "an ID"),
        ("k", [f"2024-03-01T10:{n:02}:00Z" for n in range(ROWS)], "a timestamp"),
        ("k", [f"{n // 20 + 1} Mar 2024" for n in range(ROWS)], "a timestamp"),
        ("k", [f"10:{n // 2:02}:00.5" for n in range(ROWS)], "a timestamp"),
        ("k", [1.7e9 + n // 2 for n in range(ROWS)], "a timestamp"),
        ("time_s", [n % 30 / 100 for n in range(ROWS)], "a timestamp"),
        ("Time (ms)", [n * 20 for n in range(ROWS)], "a timestamp"),
        ("t_us", [n * 20.5 for n in range(ROWS)], "a timestamp"),
        ("day", [20240101 + n // 3 for n in SHUFFLED], "a timestamp"),
        ("order_no", SHUFFLED * 7919, "an ID"),
        ("date", [45000 + n // 9 for n in SHUFFLED], "a timestamp"),
    ],
)
def test_identifiers_are_left_out_and_named(tmp_path, name, values, role):
    content = with_column(name, values)
    table = read(tmp_path, content)
    assert table.data.names == ("x",)
    assert f"{name or 'column1'} ({role})" in table.notes[-1]
    assert len(read(tmp_path, content, keep=("1",)).data.names) == 2


@pytest.mark.parametrize(
    ("name", "values"),
    [
        ("area", SHUFFLED * 7919 + 842302),
        ("day", [n % 30 + 1 for n in range(ROWS)]),
        ("Id", SHUFFLED / 1000),
        ("humid", SHUFFLED // 2),
        ("rise time", SHUFFLED / 10),
        ("T", [20 + n / 7 for n in range(ROWS)]),
        ("version", [f"1.{n % 3}.0" for n in range(ROWS)]),
    ],
)
def test_measurements_that_resemble_identifiers_stay(tmp_path, name, values):
    assert read(tmp_path, with_column(name, values)).data.names == (name, "x")


def test_the_swept_input_of_a_calibration_stays(tmp_path):
    assert read(tmp_path, lines("adc,volts", [f"{n},{n * 0.37}" for n in range(50)])).data.names == ("adc",)
    rows = [f"{16 * n},{20 + n % 3},{n * 0.37}" for n in range(50)]
    assert read(tmp_path, lines("adc,temp,volts", rows)).data.names == ("adc", "temp")


@pytest.mark.parametrize(
    "values",
    [
        [*(SHUFFLED[:9] / 3), "oops", *(SHUFFLED[10:] / 3)],
        [*(SHUFFLED[:9] % 2), "oops", *(SHUFFLED[10:] % 2)],
        [*(SHUFFLED[:9] / 3), *["oops"] * 40, *(SHUFFLED[49:] / 3)],
        [*(SHUFFLED[:9] % 5), *["oops", *range(9)] * 5, 1],
    ],
)
def test_a_stray_word_is_an_error_with_its_line(tmp_path, values):
    assert "line 11: 'oops' is not a number, in column 'v'" in refusal(tmp_path, with_column("v", values))


@pytest.mark.parametrize("form", ["{0} {1}g", "12:00:{2:02} -> {0}", "{0}D+00"])
def test_numbers_inside_text_that_varies_are_neither_categories_nor_ids(tmp_path, form):
    values = [form.format(n / 4, "km"[n % 2], n) for n in SHUFFLED]
    assert "with a unit" in refusal(tmp_path, with_column("v", values))


def test_codes_beside_a_common_word_are_categories(tmp_path):
    table = read(tmp_path, with_column("seats", ["2", "4", "more"] * 20))
    assert table.data.columns[0].levels == ("2", "4", "more")


def test_options_choose_columns_by_name_or_position(tmp_path):
    content = "Kind,gear,a b,site,run\nx,01,1.5,2,r1\ny,2,2.5,3,r2\ny,01,2.5,3,r1\n"
    table = read(tmp_path, content, label=" kind", categorical=("2",), drop=("a b,4",), group="run")
    assert contents(table) == {"gear": ["01", "2", "01"], "Kind": ["x", "y", "y"]}
    assert table.data.groups.tolist() == [0, 1, 0]
    assert all(isinstance(c, Coded) for c in read(tmp_path, content, categorical=("all",)).data.columns)
    assert read(tmp_path, content, drop=("run",)).data.label_name == "site"
    assert "Kind, gear, a b, site, run" in refusal(tmp_path, content, label="6")
    assert "is the label" in refusal(tmp_path, content, label="1", drop=("Kind",))


def test_a_number_can_stand_for_a_missing_value(tmp_path):
    table = read(tmp_path, "x,c\n1.5,a\n-999.0,b\n", missing=("-999",))
    assert cells(table.data.columns[0]) == [1.5, None]


@pytest.mark.parametrize(
    ("labels", "classes", "rows"),
    [
        (["007", "1.0", "NA"] * 4, ("007", "1.0", "NA"), 12),
        (["10", "9", "+1"] * 4, ("+1", "9", "10"), 12),
        (["+", "-"] * 4, ("+", "-"), 8),
        (["None", "mild", "severe"] * 4, ("None", "mild", "severe"), 12),
        (["a", "b", "", "?", "NaN", "n/a"] * 2, ("a", "b"), 4),
        (["0", "1"] * 10 + ["NA"], ("0", "1"), 20),
        ([*range(100)] * 8, tuple(map(str, range(100))), 800),
        (["0.5", "1.5"] * 4, ("0.5", "1.5"), 8),
    ],
)
def test_classes_keep_their_spelling(tmp_path, labels, classes, rows):
    data = read(tmp_path, with_labels(labels)).data
    assert (data.labels.levels, len(data)) == (classes, rows)


@pytest.mark.parametrize("variant", ["yes", "Yes."])
def test_labels_that_look_alike_need_a_decision(tmp_path, variant):
    content = with_labels(["Yes", "No", "Yes", variant])
    assert f"line 5: '{variant}' and 'Yes'" in refusal(tmp_path, content)
    assert read(tmp_path, content, spellings="merge").data.labels.levels == ("No", "Yes")
    assert len(read(tmp_path, content, spellings="keep").data.labels.levels) == 3


@pytest.mark.parametrize(
    "labels",
    [
        np.random.default_rng(0).normal(size=300).round(3),
        np.random.default_rng(0).integers(0, 300, 400),
        np.random.default_rng(0).normal(500, 40, 20_000).astype(int),
        np.random.default_rng(0).integers(0, 900, 20_000),
    ],
)
def test_a_continuous_label_means_regression(tmp_path, labels):
    table = read(tmp_path, with_labels(labels))
    assert cells(table.data.labels) == labels.tolist()
    assert "regression" in table.notes[-1]


def test_many_numbered_classes_of_uneven_size_stay_classes(tmp_path):
    sizes = np.random.default_rng(0).lognormal(4, 1.7, 100).astype(int) + 1
    assert len(read(tmp_path, with_labels(np.repeat(np.arange(100), sizes))).data.labels.levels) == 100


def test_hundreds_of_classes_must_be_asked_for_and_have_rows(tmp_path):
    assert len(read(tmp_path, with_labels([*range(300)] * 8), task="classify").data.labels.levels) == 300
    assert "--task regress" in refusal(tmp_path, with_labels(np.arange(300) / 7), task="classify")


def test_labels_that_cannot_be_learned(tmp_path):
    assert "in every row" in refusal(tmp_path, with_labels(["a"] * 5))
    assert "is empty" in refusal(tmp_path, with_labels([""] * 5))
    assert "timestamps" in refusal(tmp_path, with_labels(["2024-01-01", "2024-01-02"] * 3))
    assert "line 32: 'oops'" in refusal(tmp_path, with_labels([0, 1] * 15 + ["oops"]))
    assert "as an ID does" in refusal(tmp_path, with_labels(f"row{n}" for n in range(50)))
    assert "line 2: 'a'" in refusal(tmp_path, with_labels("abab"), task="regress")
    assert "line 52: 'oops'" in refusal(tmp_path, with_labels([*np.arange(50) / 3, "oops"]))
    assert "line 3" in refusal(tmp_path, with_labels([1, "inf", 2]), task="regress")


def test_a_label_that_may_not_be_what_was_meant_gets_a_hint(tmp_path):
    first = lines("x,Class,z", [f"{n % 7}.5,{'ab'[n % 2]},{n % 3}" for n in range(ROWS)])
    assert "--label 'Class'" in read(tmp_path, first).notes[-1]
    assert "--label" not in " ".join(read(tmp_path, first, label="z").notes)
    ages = with_labels([20 + n % 45 for n in range(450)])
    assert "--task regress" in read(tmp_path, ages).notes[-1]
    assert "--task" not in " ".join(read(tmp_path, ages, task="classify").notes)
