"""The model file, and writing files safely."""

import json
import os
import pickle
import resource
import subprocess
import sys

import numpy as np
import pytest
from hypothesis import HealthCheck, given, settings
from hypothesis import strategies as st
from running import DATA, pisigma, plain_model, random_sparse

from pisigma.model import Category, Coded, InputError, Model
from pisigma.support.files import check_output, write_atomically, write_together

VERSION_1, VERSION_2 = FILES = DATA / "model-v1.json", DATA / "model-v2.json"
SEEDED = settings(
    derandomize=True, database=None, deadline=None, max_examples=500, suppress_health_check=list(HealthCheck)
)


def test_the_version_1_file_still_gives_its_answers():
    rows = "site,adc,flow\nBern,100,10\nZürich,600,\nRome,1000,99\n"
    scores = pisigma("predict", VERSION_1, "-", "--scores", input=rows).stdout
    assert scores == "-138 -20903 -5055\n-3502 757 1848\n-78 -4459 -2621\n"
    assert pisigma("predict", VERSION_1, "-", input=rows).stdout == "007\ndéfaut\n007\n"


def test_the_version_2_file_gives_the_scores_worked_out_by_hand():
    # The features are 64, 0, 64, 22, 8, 64, 0, 64: flow is missing, and 600 just passes the threshold.
    scores = pisigma("predict", VERSION_2, "-", "--scores", input="site,adc,echo,flow\nBern,600,602,-999\n")
    first = -2 * 64 + 16 * 22 - 23 * 64 + ((-13 * 64 * (-15 * 64 + 9 * 8) >> 10) >> 2)
    assert scores.stdout.split() == list(map(str, [first, 31 * 64, 25 * 64 * 30 * 64 >> 10]))


def test_a_file_is_written_with_a_line_for_each_column_feature_and_term():
    text = Model.load(VERSION_2).to_json()
    assert text == VERSION_2.read_text("utf-8")
    assert [sum(key in line for line in text.splitlines()) for key in ('"kind"', '"units"')] == [4 + 8, 4]


def test_any_network_survives_a_file_and_a_pickle(tmp_path):
    for model in (
        Model.load(VERSION_2),
        *(plain_model(random_sparse(seed, layered=seed > 40)) for seed in range(50)),
    ):
        model.save(tmp_path / "model.json")
        for again in Model.load(tmp_path / "model.json"), pickle.loads(pickle.dumps(model)):
            assert (again, again.capacity, again.reading) == (model, model.capacity, model.reading)


@pytest.mark.parametrize("file", FILES, ids=["version 1", "version 2"])
def test_a_model_survives_saving_and_a_windows_editor(tmp_path, file):
    model, path = Model.load(file), tmp_path / "model.json"
    model.save(path)
    path.write_bytes(path.read_text("utf-8").replace("\n", "\r\n").encode("utf-8-sig"))
    again = Model.load(path)
    assert (again, again.header, again.history) == (model, model.header, model.history)


BIT = {"kind": "threshold", "input": 0, "above": 3}


def gate(bits, table):
    return {"kind": "gate", "bits": bits, "table": table}


def edited(folder, place, value, file=VERSION_1):
    """The file with `value` at `place`, or without that entry if the value is `...`."""
    parent = content = json.loads(file.read_bytes())
    for key in place[:-1]:
        parent = parent[key]
    if value is ...:
        del parent[place[-1]]
    else:
        parent[place[-1]] = value
    (folder / "model.json").write_text(json.dumps(content))
    return folder / "model.json"


@pytest.mark.parametrize(
    ("place", "value", "reason"),
    [
        (("version",), 3, "version 3.*upgrade"),
        (("format",), "other", "its format"),
        (("weights", 0, 0, 0), 32, "weight 32 is out of range"),
        (("weights", 0, 0, 0), 1.5, r"Expected `int`.*weights\[0\]"),
        (("weights", 1, 2, 5), ..., "wrong shape"),
        (("shape", "orders"), [17], "order must be from 1 to 16"),
        (("shape", "inputs"), 10**12, "inputs must be"),
        (("shape", "links", 0, "source"), 4, "link's source"),
        (("target", "classes", 2), ..., "classes = 3"),
        (("target", "classes", 2), "NA", "same name"),
        (("target", "scale"), 1e300, "scale"),
        (("encoder", "columns", 0, "scale"), 0, "positive scale"),
        (("encoder", "columns", 1, "integers"), [9, 2], "rising range"),
        (("header", 1), "other", "header"),
        (("surprise",), 1, "unknown field"),
    ],
)
def test_an_edited_file_is_refused_with_the_reason(tmp_path, place, value, reason):
    with pytest.raises(InputError, match=reason):
        Model.load(edited(tmp_path, place, value))


@pytest.mark.parametrize(
    ("place", "value", "reason"),
    [
        (("network", "outputs", 0, 0, "units", 0, "3"), 32, "weight 32 is out of range"),
        (("network", "outputs", 0, 0, "units", 0, "3"), 0, "0 is left out"),
        (("network", "outputs", 0, 0, "units", 0, "8"), 1, "weight's feature"),
        (("network", "outputs", 0, 0, "units"), [], "order"),
        (("network", "outputs", 0, 1, "shift"), 16, "shift"),
        (("network", "outputs", 2), ..., "3 outputs"),
        (("network", "features", 0), ..., "constant one"),
        (("network", "features", 1, "shift"), 7, "scaled feature's shift"),
        (("network", "features", 2, "input"), 0, "flags"),
        (("network", "features", 7, "input"), 6, "feature's input"),
        (("network", "features", 7, "above"), 2**15, "threshold"),
        (("network", "features", 7, "kind"), "gadget", "gadget"),
        (("network", "features", 7), gate([], 1), "gate's bits must be from 1 to 4"),
        (("network", "features", 7), gate([BIT] * 5, 1), "gate's bits must be from 1 to 4"),
        (("network", "features", 7), gate([BIT] * 2, 16), "gate's table must be from 0 to 15"),
        (("network", "features", 7), gate([BIT | {"above": 2**15}], 1), "threshold"),
        (("network", "features", 7), gate([BIT | {"input": 6}], 1), "feature's input"),
        (("network", "features", 7), gate([{"kind": "flag", "input": 0}], 1), "flags"),
        (("network", "features", 7), gate([gate([BIT], 1)], 1), r"'gate'.*bits\[0\]"),
        (("encoder", "columns", 2, "minus"), "site", "no earlier number"),
        (("encoder", "columns", 0, "flags_missing"), False, "inputs = 6"),
        (("network", "features", 7), gate([{"kind": "bit", "input": 0, "place": 16}], 1), "bit's place"),
        (("network", "features", 7), gate([{"kind": "bit", "input": 0, "place": -1}], 1), "bit's place"),
        (("network", "features", 7), gate([{"kind": "bit", "input": 6, "place": 0}], 1), "feature's input"),
        *(
            (("network", "features", 7), gate([{"kind": "wire", "feature": at}], 1), "earlier gates")
            for at in (-1, 0, 1, 7, 8)
        ),
        (("network", "features", 7), {"kind": "wire", "feature": 1}, r"'wire'.*features\[7\]"),
        (("capacity", 0), 0, "capacity"),
    ],
)
def test_an_edited_version_2_file_is_refused_with_the_reason(tmp_path, place, value, reason):
    with pytest.raises(InputError, match=reason):
        Model.load(edited(tmp_path, place, value, VERSION_2))


@pytest.mark.parametrize(
    "content",
    [
        b"",
        b"x,class\n1,a\n",
        b"\x80\x04cos\nsystem\n.",
        b'{"a":' + b"[" * 100_000,
        VERSION_1.read_bytes()[:-40],
    ],
    ids=["empty", "a table", "a pickle", "deep", "cut off"],
)
def test_other_files_are_refused(tmp_path, content):
    (tmp_path / "model.json").write_bytes(content)
    with pytest.raises(InputError, match="not a valid model file"):
        Model.load(tmp_path / "model.json")


def places(value, place=()):
    entries = (
        value.items() if isinstance(value, dict) else enumerate(value) if isinstance(value, list) else ()
    )
    for key, item in entries:
        if not (place[:1] == ("weights",) and key):
            yield (*place, key)
            yield from places(item, (*place, key))


def check_valid_or_refused(path):
    try:
        model = Model.load(path)
    except InputError as error:
        assert "\n" not in str(error)
        return
    columns = [
        Coded(np.array([0, -1, 0]), column.levels)
        if isinstance(column, Category)
        else np.array([-1e9, np.nan, 3])
        for column in model.encoder.columns
    ]
    scores = model.network.scores(model.encoder.encode(columns))
    assert all(score in model.network.score_range for score in scores.ravel().tolist())
    assert np.isfinite(model.target.values(scores)).all()
    model.save(path)
    assert Model.load(path) == model


VALUES = st.recursive(
    st.none() | st.booleans() | st.integers(-3, 40) | st.integers() | st.floats() | st.text(max_size=3),
    lambda inner: st.lists(inner, max_size=3) | st.dictionaries(st.text(max_size=3), inner, max_size=2),
    max_leaves=4,
)


@SEEDED
@pytest.mark.parametrize("file", FILES, ids=["version 1", "version 2"])
@given(data=st.data(), value=st.just(...) | VALUES)
def test_a_file_with_a_changed_entry_is_valid_or_refused(tmp_path, file, data, value):
    place = data.draw(st.sampled_from(list(places(json.loads(file.read_bytes())))))
    check_valid_or_refused(edited(tmp_path, place, value, file))


@SEEDED
@given(
    st.sampled_from(FILES),
    st.integers(0, VERSION_2.stat().st_size),
    st.integers(0, 3),
    st.binary(max_size=2) | st.text('0123456789-e."\\n', max_size=4).map(str.encode),
)
def test_a_file_with_changed_bytes_is_valid_or_refused(tmp_path, file, at, cut, inserted):
    content = file.read_bytes()
    (tmp_path / "model.json").write_bytes(content[:at] + inserted + content[at + cut :])
    check_valid_or_refused(tmp_path / "model.json")


def test_a_full_disk_leaves_earlier_files_whole(tmp_path):
    write_together({tmp_path / "small": "old", tmp_path / "large": "old"})
    script = (
        "from pathlib import Path; from pisigma.support.files import write_together;"
        "write_together({Path('small'): 'new', Path('large'): 'new' * 1000})"
    )
    done = subprocess.run(
        [sys.executable, "-B", "-c", script],
        cwd=tmp_path,
        capture_output=True,
        text=True,
        preexec_fn=lambda: resource.setrlimit(resource.RLIMIT_FSIZE, (100, 100)),
    )
    assert "File too large: 'large'" in done.stderr
    assert {path.name: path.read_text() for path in tmp_path.iterdir()} == {"small": "old", "large": "old"}


def test_writing_keeps_a_link_and_the_permissions(tmp_path):
    real, link = tmp_path / "real", tmp_path / "link"
    real.touch(0o600)
    link.symlink_to(real)
    write_atomically(link, "new")
    assert (link.is_symlink(), real.read_text(), real.stat().st_mode & 0o777) == (True, "new", 0o600)


def test_outputs_are_checked_without_a_trace(tmp_path):
    source = tmp_path / "table.csv"
    source.write_text("x")
    os.link(source, tmp_path / "alias")
    check_output(tmp_path / "new" / "folder" / "model.json", [source, None, "digits"])
    for path, reason in (
        ("alias", "an input"),
        ("", "a folder"),
        ("table.csv/m", "directory"),
        ("n" * 300, "long"),
    ):
        with pytest.raises(InputError, match=reason):
            check_output(tmp_path / path, [source])
    assert sorted(path.name for path in tmp_path.iterdir()) == ["alias", "table.csv"]


def test_standard_input_is_an_input_too(tmp_path):
    source = tmp_path / "rows.csv"
    source.write_text("site,adc,flow\nBern,100,10\n")
    with source.open() as rows:
        assert "an input" in pisigma("predict", VERSION_1, "-", "-o", source, stdin=rows, status=2).stderr
