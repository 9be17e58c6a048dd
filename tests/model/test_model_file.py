"""The model file, and writing files safely."""

import json
import os
import resource
import subprocess
import sys

import numpy as np
import pytest
from hypothesis import HealthCheck, given, settings
from hypothesis import strategies as st
from running import DATA, pisigma

from pisigma.model import Category, Coded, InputError, Model
from pisigma.support.files import check_output, write_atomically, write_together

VERSION_1 = DATA / "model-v1.json"
SEEDED = settings(
    derandomize=True, database=None, deadline=None, max_examples=500, suppress_health_check=list(HealthCheck)
)


def test_the_version_1_file_still_gives_its_answers():
    rows = "site,adc,flow\nBern,100,10\nZürich,600,\nRome,1000,99\n"
    scores = pisigma("predict", VERSION_1, "-", "--scores", input=rows).stdout
    assert scores == "-138 -20903 -5055\n-3502 757 1848\n-78 -4459 -2621\n"
    assert pisigma("predict", VERSION_1, "-", input=rows).stdout == "007\ndéfaut\n007\n"


def test_a_model_survives_saving_and_a_windows_editor(tmp_path):
    model, path = Model.load(VERSION_1), tmp_path / "model.json"
    model.save(path)
    path.write_bytes(path.read_text("utf-8").replace("\n", "\r\n").encode("utf-8-sig"))
    again = Model.load(path)
    assert (again, again.header, again.history) == (model, model.header, model.history)


def edited(folder, place, value):
    """The version 1 file with `value` at `place`, or without that entry if the value is `...`."""
    parent = content = json.loads(VERSION_1.read_bytes())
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
        (("version",), 2, "version 2.*upgrade"),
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
    assert all(score in model.shape.score_range for score in scores.ravel().tolist())
    assert np.isfinite(model.target.values(scores)).all()
    model.save(path)
    assert Model.load(path) == model


VALUES = st.recursive(
    st.none() | st.booleans() | st.integers(-3, 40) | st.integers() | st.floats() | st.text(max_size=3),
    lambda inner: st.lists(inner, max_size=3) | st.dictionaries(st.text(max_size=3), inner, max_size=2),
    max_leaves=4,
)


@SEEDED
@given(st.sampled_from(list(places(json.loads(VERSION_1.read_bytes())))), st.just(...) | VALUES)
def test_a_file_with_a_changed_entry_is_valid_or_refused(tmp_path, place, value):
    check_valid_or_refused(edited(tmp_path, place, value))


@SEEDED
@given(
    st.integers(0, VERSION_1.stat().st_size),
    st.integers(0, 3),
    st.binary(max_size=2) | st.text('0123456789-e."\\n', max_size=4).map(str.encode),
)
def test_a_file_with_changed_bytes_is_valid_or_refused(tmp_path, at, cut, inserted):
    content = VERSION_1.read_bytes()
    (tmp_path / "model.json").write_bytes(content[:at] + inserted + content[at + cut :])
    check_valid_or_refused(tmp_path / "model.json")


def test_a_full_disk_leaves_earlier_files_whole(tmp_path):
    write_together({tmp_path / "small": "old", tmp_path / "large": "old"})
    script = (
        "from pathlib import Path; from pisigma.model.files import write_together;"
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
