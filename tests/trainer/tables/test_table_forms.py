"""Every form of a table reads as the clean file does, or is refused with its line and the way out."""

import csv
import gzip
import io
import zipfile
from datetime import datetime

import numpy as np
import openpyxl
import pandas as pd
import polars as pl
import pytest
from hypothesis import HealthCheck, given, settings
from hypothesis import strategies as st
from table_support import cells, contents, lines, read, refusal

from pisigma.model import InputError
from pisigma.support import limits
from pisigma.trainer.tables import ReadOptions, read_training, text

HEADER = "temp °C,load,site,état"
ROWS = ["21.5,1200,Zürich,ok", "-3.25,15,Oslo,défaut", ",23000,Oslo,ok", "0.5,7,Zürich,défaut"]
CLEAN = lines(HEADER, ROWS)
EXPECTED = {
    "temp °C": [21.5, -3.25, None, 0.5],
    "load": [1200, 15, 23000, 7],
    "site": ["Zürich", "Oslo", "Oslo", "Zürich"],
    "état": ["ok", "défaut", "ok", "défaut"],
}
SEMICOLONS = CLEAN.replace(",", ";")
QUOTED = "".join('"' + line.replace(",", '","') + '"\n' for line in CLEAN.splitlines())
SEEDED = settings(derandomize=True, database=None, deadline=None, suppress_health_check=list(HealthCheck))

FORMS = {
    "clean": CLEAN,
    "BOM": CLEAN.encode("utf-8-sig"),
    "UTF-16": CLEAN.encode("utf-16"),
    "UTF-16 without a BOM": CLEAN.encode("utf-16-le"),
    "Windows-1252": CLEAN.encode("cp1252"),
    "separate accents": CLEAN.replace("é", "e\u0301"),
    "gzip": gzip.compress(CLEAN.encode("utf-16")),
    "CRLF": CLEAN.replace("\n", "\r\n"),
    "CR": CLEAN.replace("\n", "\r"),
    "CR CR LF": CLEAN.replace("\n", "\r\r\n"),
    "no last line end": CLEAN.strip(),
    "DOS end mark": CLEAN + "\x1a",
    "semicolons": SEMICOLONS,
    "tabs": CLEAN.replace(",", "\t"),
    "bars": CLEAN.replace(",", " | "),
    "runs of spaces": CLEAN.replace("\n,", "\n?,").replace(",", "  \t ").replace("temp °C", '"temp °C"'),
    "decimal commas": SEMICOLONS.replace(".", ","),
    "quoted decimal commas": QUOTED.replace(".", ","),
    "thousands points": SEMICOLONS.replace(".", ",").replace("1200", "1.200").replace("23000", "23.000"),
    "thousands commas": CLEAN.replace("1200", '"1,200"'),
    "thousands spaces": CLEAN.replace("23000", "23\u202f000"),
    "minus sign": CLEAN.replace("-", "\u2212"),
    "brackets": CLEAN.replace("-3.25", "(3.25)"),
    "percent and currency": CLEAN.replace("0.5", "50%").replace("1200", "$1200"),
    "hexadecimal": CLEAN.replace("1200", "0x4B0"),
    "quoted": QUOTED,
    "quoted and padded": QUOTED.replace(",", " , "),
    "single quotes": QUOTED.replace('"', "'"),
    "padded": CLEAN.replace(",", " ,  ").replace("\n", "  \n"),
    "line break in a name": CLEAN.replace("temp °C", '"temp\n°C"'),
    "trailing separators": CLEAN.replace("\n", ",,\n"),
    "trailing separators in the rows": lines(HEADER, [row + "," for row in ROWS]),
    "trailing separator in one row": CLEAN.replace("ok\n", "ok,\n", 1),
    "trailing separator in the header": lines(HEADER + ",", ROWS),
    "blank rows": "\n\n" + CLEAN.replace("\n", "\n  \n,,,\n"),
    "title": "Pump log, March\n\n" + CLEAN,
    "padded title": "Pump log,,,\n,,,\nRows,4,,\n" + CLEAN,
    "settings": "".join(f"Setting {n},{n}\n" for n in range(3)) + CLEAN,
    "comments": "# made by a logger\n" + CLEAN.replace("ok\n", 'ok\n# restart, "cold\n', 1),
    "header as a comment": "# " + CLEAN,
    "title as wide as the header": "Pump log, bench, Monday, run B\n" + CLEAN,
    "MATLAB comments": "% made by a logger\n" + CLEAN,
    "Markdown": lines("", [f"| {r.replace(',', ' | ')} |" for r in [HEADER, "---,--:,---,---", *ROWS]]),
    "aligned names with spaces": CLEAN.replace("\n,", "\n?,").replace(",", "   "),
    "padded with NULs": CLEAN + "\0" * 300,
    "sep line": "sep=;\n" + SEMICOLONS,
    "group names": "Inputs,,,Output\n" + CLEAN,
    "units": lines(HEADER, ["K,kg,,", *ROWS]),
    "joined files": lines(HEADER, [*ROWS[:2], "", "Second pump", "\ufeff" + HEADER, *ROWS[2:]]),
    "totals": CLEAN + "Total,24222,,\n",
    "closing remark": CLEAN + "End of log\n",
    **{f"missing as {word}": CLEAN.replace("\n,", f"\n{word},") for word in ("?", "NA", "n/a", "NaN", "-")},
    **{f"missing as {word}": CLEAN.replace("\n,", f"\n{word},") for word in ("null", "None", "#DIV/0!")},
}


@pytest.mark.parametrize("form", FORMS)
def test_a_form_reads_as_the_clean_file(tmp_path, form):
    assert contents(read(tmp_path, FORMS[form])) == EXPECTED


@pytest.mark.parametrize("words", [["niño", "mañana"], ["très", "où"], ["5 µm", "m²"], ["Öl", "x"]])
def test_the_western_code_page_needs_no_option(tmp_path, words):
    table = read(tmp_path, lines("x,class", [f"{n}.5,{words[n % 2]}" for n in range(6)]).encode("cp1252"))
    assert set(table.data.labels.levels) == set(words)
    assert "--encoding" in table.notes[-1]


def test_a_code_page_can_be_named(tmp_path):
    content = "x,class\n1.5,żółty\n2.5,łąka\n".encode("cp1250")
    assert read(tmp_path, content, encoding="cp1250").data.labels.levels == ("łąka", "żółty")
    assert "give its --encoding" in refusal(tmp_path, content, encoding="utf-8")
    assert "not the name" in refusal(tmp_path, content, encoding="klingon")


def test_an_accent_far_down_a_file_decides_its_encoding(tmp_path):
    content = lines("x,class", ["1.5,a", "2.5,b"] * 20_000 + ["3.5,défaut"]).encode("cp1252")
    assert read(tmp_path, content).data.labels.levels == ("a", "b", "défaut")


@pytest.mark.parametrize(
    ("content", "names", "rows"),
    [
        ("1.5,2,a\n2.5,3,b\n", ("column1", "column2"), 2),
        (" 1 1 2 a\n 0 2 1 b\n", ("column1", "column2", "column3"), 2),
        ("1000, 5, 2\n1200, 4, 4\n", ("column1", "column2"), 2),
        ("1,5;2,5;a\n2,5;3,5;b\n", ("column1", "column2"), 2),
        ("1,5 2,5 a\n2,5 3,5 b\n", ("column1", "column2"), 2),
        ("1.5\t\t2\t1\n2.5\t3\t0\n3.5\t4\t\t1\n4.5\t5\t0\n", ("column1", "column2"), 4),
        ("Log of Monday\n1.5,2,a\n2.5,3,b\n", ("column1", "column2"), 2),
        ("?,2,a\n2.5,3,b\n1.5,3,a\n", ("column1", "column2"), 3),
        ("1.5,2,rare\n" + "2.5,3,b\n1.5,3,a\n" * 4, ("column1", "column2"), 9),
        ("F,F,no\nF,T,yes\nT,F,yes\nT,T,no\n", ("column1", "column2"), 4),
        ("a,b,out\nF,F,no\nF,T,yes\nT,F,yes\nT,T,no\n", ("a", "b"), 4),
        ("a,b,class\n" + "a,x,no\nb,y,yes\na,y,no\n" * 3, ("a", "b"), 9),
        ("site\tclass\nRoom 1\ta\nRoom 2\tb\nRoom 1\tb\nRoom 2\ta\n", ("site",), 4),
        ("0,1,2,3\n1.5,2.5,0.5,0\n2.5,1.5,0.5,1\n", ("0", "1", "2"), 2),
        ("400,410,420,label\n" + "1.5,2.5,0.5,a\n2.5,1.5,0.5,b\n" * 2, ("400", "410", "420"), 4),
        ("x,x,X,class\n1,2,3,a\n2,1,4,b\n", ("x", "x (2)", "X"), 2),
        ("x,y\nred,1,0\nblue,2,1\nred,5,1\n", ("column1", "x"), 3),
        ('x,note,class\n1,5" pipe,a\n2,"two\nlines",b\n3,5" pipe,b\n', ("x", "note"), 3),
        ("My,own,log\nx,z,out\n" + "a,u,no\nb,v,yes\na,v,no\n" * 3, ("x", "z"), 9),
        ("21.5 12:30 a\n22.5 12:31 b\n", ("column1",), 2),
    ],
)
def test_where_the_data_starts(tmp_path, content, names, rows):
    data = read(tmp_path, content).data
    assert (data.names, len(data)) == (names, rows)


@pytest.mark.parametrize(
    ("content", "message", "options", "first"),
    [
        ("x;class\n1,234;a\n2,500;b\n", "line 2: the decimal mark", {"decimal": ","}, [1.234, 2.5]),
        ("x;class\n1,234;a\n2,500;b\n", "--decimal", {"decimal": "."}, [1234, 2500]),
        (
            "g;x;class\n" + "3,750;18;a\n3,800;18,7;b\n" * 10,
            "line 2: the decimal mark",
            {"decimal": ","},
            [3.75, 3.8] * 10,
        ),
        ("x;class\n987;a\n1.234;b\n", "line 3: the decimal mark", {"decimal": ","}, [987, 1234]),
        ("x,class\n1.5,a\nERR,b\n2.5,b\n", "line 3: 'ERR'", {"missing": ("ERR",)}, [1.5, None, 2.5]),
        ("x,class\nERR,a\n1.5,b\n2.5,a\n", "line 2: 'ERR'", {"missing": ("ERR",)}, [None, 1.5, 2.5]),
        ("u,5,7,1\n1,2,3,0\n2,1,1,1\n", "line 1: this could be", {"header": True}, [1, 2]),
        ("0,1,2,3,4\n5,1,2,3,0\n7,2,1,1,1\n", "--no-header", {"header": False}, [0, 5, 7]),
        ("a,b,c,d\n1,2,x\n2,1,y\n", "line 1: 4 cells", {"skip_lines": 1}, [1, 2]),
        ("a,b\n1.5,2,x\n2.5,1,y\n", "--skip-lines 1", {"skip_lines": 1}, [1.5, 2.5]),
        ("1,2\n" * 3 + "x,z,c\n" + "5,1,a\n6,2,b\n" * 2, "--skip-lines 3", {"skip_lines": 3}, [5, 6, 5, 6]),
        ("x:class\n1:a\n2:b\n", "--separator", {"separator": ":"}, [1, 2]),
    ],
)
def test_a_doubt_names_the_option_that_settles_it(tmp_path, content, message, options, first):
    assert message in refusal(tmp_path, content)
    assert cells(read(tmp_path, content, **options).data.columns[0]) == first


@pytest.mark.parametrize(
    ("content", "message"),
    [
        ("", "is empty"),
        ("\n \n", "is empty"),
        (HEADER + "\n", "no data rows"),
        (CLEAN + "1.5,1", "line 6: 2 cells"),
        (CLEAN.replace("-3.25", "-3,25"), "line 3: 5 cells"),
        ("5,a\n1.5,2,a\n2.5,3,b\n1.5,2,b\n", "line 1: 2 cells"),
        (CLEAN.replace(",défaut", ',"défaut', 1), "line 3: a quote opens"),
        ("x;class\n1.5;a\n2.5;b\n3,5;a\n", "line 4: the decimal mark"),
        ('x,note,class\n1,"two\nlines",a\n\n2,z,b\noops,z,b\n4,z,a\n', "line 6: 'oops'"),
        ("x,z,y\nERR,ERR,ERR\n" + "1.5,2,1\n2.5,3,0\n" * 3, "line 2: 'ERR'"),
        (gzip.compress(CLEAN.encode())[:-9], "cannot read"),
        (b"PK\x03\x04 not really", "cannot read"),
        (b"PAR1\x15\x00 not really PAR1", "as Parquet"),
        ('[{"x": 1, "class": "a"}]', "JSON"),
        (np.random.default_rng(0).bytes(4000), "known format"),
    ],
    ids=range(15),
)
def test_a_broken_file_is_refused(tmp_path, content, message):
    assert message in refusal(tmp_path, content)


def test_blocks_join_without_a_seam(tmp_path, monkeypatch):
    monkeypatch.setattr(text, "_BLOCK_CHARACTERS", 50_000)
    values = np.random.default_rng(0).normal(size=12_000).tolist()
    rows = [f"{value!r},{'ab'[value > 0]}" for value in values]
    rows[9_000], values[9_000] = 'NA,"two\nlines"', None
    assert cells(read(tmp_path, lines("x,class", rows)).data.columns[0]) == values
    rows[11_000] = "oops,a"
    assert "line 11003: 'oops'" in refusal(tmp_path, lines("x,class", rows))


def workbook(**sheets):
    book = openpyxl.Workbook()
    book.remove(book.active)
    for name, rows in sheets.items():
        sheet = book.create_sheet(name)
        for row in rows:
            sheet.append(row)
    book.save(content := io.BytesIO())
    return content.getvalue()


def test_workbook_with_notes_a_title_and_a_margin(tmp_path):
    rows = [
        [None, datetime(2024, 1, 1, hour), *row]
        for hour, row in enumerate(zip(*EXPECTED.values(), strict=True))
    ]
    content = workbook(Notes=[["Read me"]], Data=[["Pumps"], [], [None, "when", *EXPECTED], *rows])
    table = read(tmp_path, content)
    assert contents(table) == EXPECTED
    assert "Read sheet 'Data'" in table.notes[-1]
    assert "no data rows" in refusal(tmp_path, content, sheet="notes")
    assert "line 3: 'oops'" in refusal(tmp_path, workbook(S=[["x", "c"], [1, "a"], ["oops", "b"], [2, "b"]]))


ARFF = """% A comment
@RELATION pumps
@attribute 'flow rate'\treal
@attribute gear {1, 2, 3}
@attribute site { 'far, away', near}
@attribute seen date "yyyy-MM-dd"
@attribute class {+1, -1}
@data
1.5,1,'far, away',2024-01-01,+1
% another
?,3,near,2024-01-02,-1
"""


def test_arff(tmp_path):
    assert contents(read(tmp_path, ARFF.replace("\n", "\r\n"))) == {
        "flow rate": [1.5, None],
        "gear": ["1", "3"],
        "site": ["far, away", "near"],
        "class": ["+1", "-1"],
    }
    assert "line 12" in refusal(tmp_path, ARFF + "2.5,4,near,2024-01-03,+1\n")
    assert "line 12" in refusal(tmp_path, ARFF + "2.5%,1\n")
    assert "line 12: 'oops'" in refusal(tmp_path, ARFF + "oops,1,near,2024-01-03,+1\n")
    sparse = "@relation r\n@attribute a real\n@attribute class {no,yes}\n@data\n{0 2.5}\n{1 yes}\n"
    assert contents(read(tmp_path, sparse)) == {"a": [2.5, 0], "class": ["no", "yes"]}


def test_libsvm(tmp_path):
    content = "+1 1:0.5 3:-2 \n\n-1 2:1 # remark\n"
    expected = {"x1": [0.5, 0], "x2": [0, 1], "x3": [-2, 0], "class": ["+1", "-1"]}
    assert contents(read(tmp_path, content)) == contents(read(tmp_path, content, label="1")) == expected
    assert "line 4" in refusal(tmp_path, content + "+1 1:oops\n")
    assert "limit of 20,000 columns" in refusal(tmp_path, content + "+1 2000000000:1\n")


def npz(**arrays):
    np.savez(content := io.BytesIO(), **arrays)
    return content.getvalue()


def test_npz(tmp_path):
    expected = {"x0": [1, 3], "x1": [2, 4], "y": ["7", "9"]}
    assert contents(read(tmp_path, npz(y=[7, 9], X=np.array([[1, 2], [3, 4]], ">f2")))) == expected
    assert "equal length" in refusal(tmp_path, npz(X=np.ones((3, 2)), y=[0, 1]))
    assert "pickle" in refusal(tmp_path, npz(X=np.ones((2, 2)), y=np.array([print, 1], object)))


def test_parquet_types(tmp_path):
    frame = pl.DataFrame({"on": [True, None], "day": [datetime(2024, 1, 1)] * 2, "class": ["007", "7.5"]})
    frame.with_columns(__index_level_0__=pl.Series([5, 9])).write_parquet(content := io.BytesIO())
    assert contents(read(tmp_path, content.getvalue())) == {"on": ["true", None], "class": ["007", "7.5"]}


def test_what_pandas_writes_by_default(tmp_path):
    frame = pd.DataFrame(np.random.default_rng(0).normal(size=(30, 4))).assign(label=[0, 1] * 15)
    table = read(tmp_path, frame.to_csv())
    assert contents(table) == {str(n): frame[n].tolist() for n in range(4)} | {"label": ["0", "1"] * 15}


@pytest.mark.parametrize(
    ("name", "rows", "columns", "classes"),
    [("iris", 150, 4, 3), ("wine", 178, 13, 3), ("digits", 1797, 64, 10), ("diabetes", 442, 10, 0)],
)
def test_bundled_sets_are_the_same_from_the_cache(tmp_path, monkeypatch, name, rows, columns, classes):
    monkeypatch.setenv("XDG_CACHE_HOME", str(tmp_path))
    first, second = (read_training(name, ReadOptions()) for _ in range(2))
    data = first.data
    assert (len(data), len(data.names), len(getattr(data.labels, "levels", ()))) == (rows, columns, classes)
    assert contents(first) == contents(second)


def test_limits(tmp_path, monkeypatch):
    wide = lines("", [",".join("1" * (limits.MAX_COLUMNS + 1))] * 2)
    assert "limit of 20,000 columns" in refusal(tmp_path, wide)
    assert "line longer" in refusal(tmp_path, gzip.compress(b"1" * 2 * limits.MAX_LINE_BYTES, 1))
    assert "limit is 2,000" in refusal(tmp_path, lines("k,c", [f"k{n // 2},{n % 2}" for n in range(4002)]))
    assert "1,000 classes" in refusal(tmp_path, lines("x,c", [f"1,c{n // 2}" for n in range(2002)]))
    book = openpyxl.Workbook()
    book.active["A1"], book.active["XFD1048576"] = "x", 1
    book.save(content := io.BytesIO())
    assert "XFD1048576" in refusal(tmp_path, content.getvalue())
    monkeypatch.setattr(limits, "MAX_CELLS", 15)
    assert "limit of 15 cells" in refusal(tmp_path, CLEAN)
    monkeypatch.setattr(limits, "MAX_ROWS", 3)
    assert "limit of 3 rows" in refusal(tmp_path, CLEAN)
    monkeypatch.setattr(limits, "MAX_TABLE_BYTES", 1000)
    with zipfile.ZipFile(content := io.BytesIO(), "w", zipfile.ZIP_DEFLATED) as archive:
        archive.writestr("X.npy", bytes(2000))
    assert "GiB" in refusal(tmp_path, content.getvalue())


WORDS = ["red", "dark blue", 'six "inch"', "a,b", "x;y", "größe", "=1+1", "it's", "#7a", "温度"]
NAMES = ["flow", "inlet temp", "ΔP", "a,b", "gain (dB)", "x;y"]
LABELS = ["007", "1.0", "NA", "not fire", "+", "-", "défaut"]


@st.composite
def tables(draw):
    """Columns by name, the label last. Each word comes at least three times, as categories do."""
    rng = np.random.default_rng(draw(st.integers(0, 2**32)))
    rows, table = draw(st.integers(12, 40)), {}

    def words(choices):
        return rng.permutation(
            np.resize(rng.choice(choices, rng.integers(2, 5), replace=False), rows)
        ).tolist()

    for name in draw(st.lists(st.sampled_from(NAMES), min_size=1, max_size=5, unique=True)):
        kind = draw(st.sampled_from(["floats", "integers", "words"]))
        if kind == "words":
            table[name] = words(WORDS)
        elif kind == "floats":
            table[name] = [float(f"{v:.9g}") for v in rng.normal(size=rows) * 10.0 ** rng.integers(-8, 5)]
        else:
            table[name] = rng.integers(-5, 5, rows).tolist()
        if draw(st.booleans()):
            table[name][rng.integers(rows)] = None
    return table | {"class": words(LABELS)}


def as_text(draw, table, header):
    separator = draw(st.sampled_from(",;\t "))
    point = draw(st.sampled_from(".,"))
    missing = draw(st.sampled_from(["?", "NA", "NaN", "null", *([] if separator == " " else [""])]))
    quoting = draw(st.sampled_from([csv.QUOTE_MINIMAL, csv.QUOTE_ALL]))
    end = draw(st.sampled_from(["", separator])) + draw(st.sampled_from(["\n", "\r\n", "\r", "\n\n"]))

    def line(row):
        spelled = [
            missing if c is None else c if isinstance(c, str) else str(c).replace(".", point) for c in row
        ]
        must_quote = separator == " " and any(isinstance(c, str) and {*c} & {*",;"} for c in row)
        writer = csv.writer(out := io.StringIO(), delimiter=separator, quoting=1 if must_quote else quoting)
        writer.writerow(spelled)
        return out.getvalue().removesuffix("\r\n") + end

    title = draw(st.sampled_from(["", "Measurements\n\n", "# from the bench\n"])) if header else ""
    content = title + "".join(map(line, [*([table] if header else []), *zip(*table.values(), strict=True)]))
    encoded = content.encode(draw(st.sampled_from(["utf-8", "utf-8-sig", "utf-16"])))
    return gzip.compress(encoded) if draw(st.booleans()) else encoded


def as_workbook(table):
    book = openpyxl.Workbook()
    for row in [list(table), *zip(*table.values(), strict=True)]:
        book.active.append(row)
        for cell in book.active[book.active.max_row]:
            cell.data_type = "s" if isinstance(cell.value, str) else cell.data_type
    book.save(content := io.BytesIO())
    return content.getvalue()


def as_arff(table):
    def cell(value):
        return "?" if value is None else "'" + str(value).replace("'", "\\'") + "'"

    declared = [f"@attribute '{name}' string" for name in table]
    rows = [",".join(map(cell, row)) for row in zip(*table.values(), strict=True)]
    return lines("@relation random", [*declared, "@data", *rows])


def as_npz(table):
    def array(column):
        gap = "" if any(isinstance(cell, str) for cell in column) else np.nan
        return np.array([gap if cell is None else cell for cell in column])

    return npz(**{name: array(column) for name, column in table.items()})


def as_parquet(table):
    pl.DataFrame(table).write_parquet(content := io.BytesIO())
    return content.getvalue()


@pytest.mark.parametrize("end", ["", ";"])
def test_one_column_of_decimal_commas_among_words_is_not_split_at_its_commas(tmp_path, end):
    rows = [f"{n % 5},{n}5;{'up' if n % 3 else 'down'};{'+-'[n % 2]}{end}\n" for n in range(13)]
    assert read(tmp_path, "".join(rows)).data.columns[0][:3].tolist() == [0.05, 1.15, 2.25]


def test_a_first_row_of_a_gap_and_the_class_na_is_no_header(tmp_path):
    rows = [f"{n % 7}.{n},{'NA' if n % 3 else 'EU'}\n" for n in range(16)]
    assert len(read(tmp_path, "".join(["?,NA\n", *rows])).data) == 17


@settings(SEEDED, max_examples=300)
@given(tables(), st.booleans(), st.data())
def test_a_random_table_reads_back_from_any_text(tmp_path, table, header, data):
    found = contents(read(tmp_path, as_text(data.draw, table, header)))
    assert list(found.values()) == list(table.values())
    assert not header or list(found) == list(table)


@settings(SEEDED, max_examples=25)
@given(tables())
@pytest.mark.parametrize("form", [as_workbook, as_arff, as_npz, as_parquet])
def test_a_random_table_reads_back_from_any_container(tmp_path, form, table):
    assert contents(read(tmp_path, form(table))) == table


@settings(SEEDED, max_examples=25)
@given(st.integers(0, 2**32))
def test_a_random_table_reads_back_from_libsvm(tmp_path, seed):
    rng = np.random.default_rng(seed)
    values = rng.normal(size=(12, 4)) * (rng.random((12, 4)) < 0.6)
    values[0] = 1.5
    pairs = [" ".join(f"{at}:{value}" for at, value in enumerate(row, 1) if value) for row in values]
    data = read(tmp_path, lines("", [f"{n % 2} {row}" for n, row in enumerate(pairs)])).data
    assert np.array_equal(np.transpose(data.columns), values)


@settings(SEEDED, max_examples=400)
@given(st.sampled_from([CLEAN, QUOTED, SEMICOLONS, ARFF, "+1 1:0.5 3:-2\n-1 2:1\n"]), st.data())
def test_a_mangled_file_is_read_or_refused_cleanly(tmp_path, content, data):
    for _ in range(data.draw(st.integers(1, 4))):
        at, cut = data.draw(st.integers(0, len(content))), data.draw(st.sampled_from([0, 1, 5, 50]))
        content = (
            content[:at] + data.draw(st.text(",;\t \"'\n\r#%{}:.-1e\0é@", max_size=3)) + content[at + cut :]
        )
    try:
        found = read(tmp_path, content).data
    except InputError:
        return
    assert {len(column) for column in found.columns} == {len(found.labels)}
