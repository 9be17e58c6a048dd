"""The files that users get: the C header, the memory file and the data sheet."""

import math
import re
import subprocess

import numpy as np
import pytest
from c_support import c_answers, run_c
from msgspec.structs import replace
from running import pisigma, plain_model, random_network, random_sparse

from pisigma.hdl import weight_image
from pisigma.hdl.assembly import Assembly
from pisigma.hdl.export.c_header import c_header
from pisigma.hdl.export.core_files import write_core
from pisigma.hdl.export.datasheet import data_sheet
from pisigma.hdl.options import CoreOptions
from pisigma.model import (
    Arithmetic,
    Category,
    Coded,
    DenseNetwork,
    Encoder,
    Model,
    Number,
    Shape,
    Target,
    Term,
    decide,
)

HOSTILE = ('"); abort(); ("', "*/ x /*", "a\\", "??/", "line\nbreak", "größe 7", "%s%n", "$p", "\x011")
ODD = [math.nan, -math.nan, math.inf, -math.inf, 1e308, -1e308, 2.0**1000, 2.0**-1000, 1e-305, -0.0, 1, 2]


def random_encoder(rng, network, integers):
    """Plain columns, differences and logarithms. Each flag is a category or marks a missing number."""
    columns, gain = [], 2.0**network.input_bits / 2048
    for place in range(network.inputs):
        name, earlier = f"x{place}", [column.name for column in columns if isinstance(column, Number)]
        if place in network.flags and rng.random() < 0.7:
            columns[-1] = replace(columns[-1], flags_missing=True)
        elif place in network.flags:
            columns.append(Category(name, ("a",), ("b",)))
        else:
            kind = rng.choice(["plain", "logarithm", "minus" if earlier else "plain"])
            centre, scale, median = rng.uniform(-99, 99), rng.uniform(1, 2), rng.uniform(-99, 99)
            if integers:
                centre, scale, median = round(centre * 4) / 4, round(scale * 8) / 8, float(round(median))
            if kind == "logarithm":
                centre, scale = centre / 16, scale * 64
            minus = str(rng.choice(earlier)) if kind == "minus" else None
            seen = (-900, 900) if integers else None
            columns.append(
                Number(name, centre, scale * gain, median, seen, False, minus, bool(kind == "logarithm"))
            )
    missing = [(), (-999.0,), (-(2.0**31), 0.0, 0.5, 9e99)][rng.integers(3)]
    return Encoder(network.input_bits, tuple(columns), missing=missing)


def random_model(seed, integers=False, **layout):
    network = random_sparse(seed, **layout)
    classes = tuple(f"c{index}" for index in range(network.classes))
    target = Target("y", classes, 0.037, 0.0 if classes else -12.3)
    return Model(random_encoder(np.random.default_rng(seed), network, integers), network, target)


def random_columns(encoder, integers=False, rows=900):
    """A third are odd values, and a third lie where a column's input steps to the next."""
    rng, columns = np.random.default_rng(1), {}
    odd = [-(2.0**31), 2.0**31 - 1, 2.0**30, -999, 0, 1, 2] if integers else [*ODD, *encoder.missing]
    for column in encoder.columns:
        if isinstance(column, Category):
            columns[column.name] = Coded(rng.integers(-1, 4, rows), ("a", "b", "c", "unseen"))
            continue
        edges = (
            column.centre + (rng.integers(-(2**15), 2**15, rows) >> 16 - encoder.input_bits) / column.scale
        )
        if column.logarithm:
            edges = (1 + edges % 1) * 2 ** np.floor(edges)
        if column.minus:
            edges += np.nan_to_num(columns[column.minus]).clip(-900, 900)
        kinds = [rng.uniform(-900, 900, rows), rng.choice(odd, rows), edges]
        values = np.choose(rng.integers(3, size=rows), kinds)
        columns[column.name] = np.rint(values).clip(-(2**31), 2**31 - 1) if integers else values
    return list(columns.values())


def check_against_reference(folder, model, columns, *flags, integers=False):
    inputs, scores, answers = c_answers(folder, model, columns, *flags, integers=integers)
    assert np.array_equal(inputs, model.encoder.encode(columns))
    expected = model.network.scores(model.encoder.encode(columns))
    assert np.array_equal(scores, expected)
    assert np.array_equal(
        answers, decide(expected) if model.task.classifies else model.target.values(expected)
    )


@pytest.mark.parametrize("seed", range(28))
def test_c_equals_the_reference(tmp_path, seed):
    model = random_model(seed, integers := bool(seed % 2), layered=seed >= 24)
    check_against_reference(tmp_path, model, random_columns(model.encoder, integers), integers=integers)


def every_encoding(raw_range=None):
    """A regression on integer columns that are encoded in every way."""
    seen = 0, 900
    columns = (
        Number("count", 100.25, 13 / 64, 90.0, seen),
        Category("kind", ("a", "b", "c")),
        Number("after", -3.5, 9 / 64, 7.0, seen, flags_missing=True, minus="count"),
        Number("size", 5.125, 20.0, 48.0, seen, logarithm=True),
    )
    encoder = Encoder(8, columns, raw_range, missing=(-999.0, 2.0))
    network = random_network(Shape.create(7, 0, (1, 2), flags=encoder.flags))
    return Model(encoder, network, Target("y", (), 0.037, -12.3))


@pytest.mark.parametrize("integers", [False, True])
def test_c_encodes_in_every_way_at_once(tmp_path, integers):
    model = every_encoding()
    check_against_reference(tmp_path, model, random_columns(model.encoder, integers), integers=integers)


@pytest.mark.parametrize("flags", ["-O2 -ffast-math", "-Ofast -march=native", "-Os -ffinite-math-only"])
def test_the_c_header_is_right_under_fast_math(tmp_path, flags):
    far = Encoder(8, (Number("x", 0.1, 30.0, 0.04, None), Number("y", 1e9 + 0.3, 7.0, 1e9, None)))
    plain = Model(far, random_network(Shape.create(2, 0, [1])), Target("y", (), 0.037, -12.3))
    for model in plain, every_encoding(), random_model(1, inputs=12, arithmetic=Arithmetic.standard(6, 16)):
        check_against_reference(tmp_path, model, random_columns(model.encoder), *flags.split())


@pytest.mark.parametrize(
    "change", [{"integers": None}, {"centre": 0.1}, {"scale": 0.3}, {"median": 0.5}], ids=str
)
@pytest.mark.parametrize("place", [0, 2, 3])
def test_integers_are_not_offered_where_they_could_differ(change, place):
    model = every_encoding()
    columns = list(model.encoder.columns)
    columns[place] = replace(columns[place], **change)
    changed = Model(replace(model.encoder, columns=tuple(columns)), model.network, model.target)
    assert "encode_integers" in c_header(model) and "encode_integers" not in c_header(changed)


def test_the_widest_sums_do_not_overflow(tmp_path):
    shape = Shape.create(510, 3, (2, 1), weight_bits=8, input_bits=16)
    assert shape.sum_bits == 32
    model = plain_model(DenseNetwork(shape, np.full(shape.weight_dims, -128)).sparse())
    check_against_reference(tmp_path, model, [np.array([-32768.0, 32767.0, 0.0])] * 510)


@pytest.mark.parametrize("units", [({},), ({0: 5},), ({1: 127}, {1: -128})])
def test_constant_scores_and_the_farthest_shifts_are_exact(tmp_path, units):
    network = random_sparse(0, inputs=1, classes=0, arithmetic=Arithmetic.standard(8, 16))
    terms = tuple(Term(units, shift) for shift in [0, 15, 0, 7] * 16)
    model = plain_model(replace(network, outputs=(terms,)))
    check_against_reference(tmp_path, model, random_columns(model.encoder))


def test_zero_weights_take_no_flash(tmp_path):
    def flash_bytes(network):
        (tmp_path / "model.h").write_text(c_header(plain_model(network)))
        call = "void scores(const int16_t *in, int32_t *out) { pisigma_scores(in, out); }"
        (tmp_path / "main.c").write_text(f'#include "model.h"\n{call}')
        subprocess.run(["gcc", "-Os", "-c", "main.c"], cwd=tmp_path, check=True)
        return int(subprocess.check_output(["size", "main.o"], cwd=tmp_path).split()[6])

    shape = Shape.create(200, 10, (2,))
    kept = np.random.default_rng(0).random(shape.weight_dims)
    few, many = (DenseNetwork(shape, 3 * (kept < share)).sparse() for share in (0.2, 0.6))
    each = (flash_bytes(many) - flash_bytes(few)) / (many.nonzero_weights - few.nonzero_weights)
    assert each == pytest.approx(2, abs=0.1)


def test_names_stay_text(tmp_path):
    encoder = Encoder(8, tuple(Category(name, HOSTILE) for name in HOSTILE))
    shape = Shape.create(len(HOSTILE) ** 2, len(HOSTILE), (1,), flags=encoder.flags)
    Model(encoder, random_network(shape), Target("*/", HOSTILE)).save(tmp_path / "a model.json")
    pisigma("export", "a model.json", "--c", "int.h", "--name", "int", cwd=tmp_path)
    (tmp_path / "other.h").write_text(pisigma("export", "--c", tmp_path / "a model.json").stdout)
    source = r"""
        #include <stdio.h>
        #include "int.h"
        #include "other.h"
        int main(void) {
            for (int i = 0; int_class_name(i); i++)
                printf("%s|%s|%d|", int_class_name(i), pisigma_column_name(i),
                       int_category(2, int_class_name(i)));
            printf("%d", int_category(2, "a"));
            return 0;
        }
    """
    expected = "".join(f"{name}|{name}|{index}|" for index, name in enumerate(HOSTILE)) + "-1"
    assert run_c(tmp_path, source).decode() == expected


def test_a_memory_file_loads_with_readmemh(tmp_path):
    network = random_network(Shape.create(3, 3, (2,)))
    plain_model(network).save(tmp_path / "model.json")
    pisigma("export", "model.json", "--mem", "-o", "weights.mem", "--lanes", 2, cwd=tmp_path)
    image = weight_image(plain_model(network), 2)
    (tmp_path / "read.v").write_text(f"""
        module read; reg [15:0] words [0:{len(image) - 1}]; integer i;
        initial begin
          $readmemh("weights.mem", words);
          for (i = 0; i < {len(image)}; i = i + 1) $display("%d", words[i]);
        end endmodule""")
    subprocess.run(["iverilog", "read.v"], cwd=tmp_path, check=True)
    printed = subprocess.run(["vvp", "a.out"], cwd=tmp_path, capture_output=True, text=True, check=True)
    assert list(map(int, printed.stdout.split())) == image


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        ([], "one of --c and --mem"),
        (["--c", "--mem"], "one of --c and --mem"),
        (["--c", "model.json"], "an input"),
        (["--c", "--name", "my model"], "must start with a letter"),
        (["--mem", "--lanes", "0"], "lanes must be"),
    ],
)
def test_export_refuses(tmp_path, arguments, message):
    model = plain_model(random_network(Shape.create(2, 2, (1,))))
    model.save(tmp_path / "model.json")
    assert message in pisigma("export", "model.json", *arguments, cwd=tmp_path, status=2).stderr
    assert Model.load(tmp_path / "model.json") == model


def sheet_inputs(sheet):
    return [line.split(" | ")[1:] for line in sheet.splitlines() if re.match(r"\| \d+ \| `", line)]


def test_following_the_data_sheet_gives_the_encoded_inputs():
    model = every_encoding()
    sheet = data_sheet(Assembly(model, CoreOptions()))
    count, *kinds, after, flag, size = sheet_inputs(sheet)

    def sent(cell, **values):
        def log2(x):
            return (whole := math.floor(math.log2(x))) + x / 2**whole - 1

        return min(max(math.floor(eval(cell.split("`")[1], {"log2": log2}, values)), -128), 127)

    rows = np.array([[300.0, 420, 700], [-999, 2, np.nan]]).T
    whole, gaps = model.encoder.encode([rows[0], Coded(np.array([1, -1]), ("a", "b")), *rows[1:]]).tolist()
    found = sent(count[1], x=300), sent(after[1], x=420, y=300), sent(size[1], x=700)
    assert found == (whole[0], whole[4], whole[6])
    assert kinds[1][1] == f'{whole[2]} for `"b"`, else 0'
    assert [int(row[2].rstrip(" |")) for row in (count, *kinds, flag, size)] == gaps[:4] + gaps[5:]
    assert '`y` is `"count"`, or 90.0' in after[1] and "`x` = 7.0" in after[2]
    assert sent(after[1], x=7, y=90) == gaps[4]
    assert "missing in every column: -999.0, 2.0" in sheet


@pytest.mark.parametrize(("bus", "shown"), [("plain", "raises `load_refused`"), ("axi-lite", "sets bit 2")])
def test_the_data_sheet_tells_how_to_load_another_model(bus, shown):
    options = CoreOptions(bus=bus, raw_inputs=True, capacity="1000")
    model = every_encoding((0, 1023))
    sheet, layout = data_sheet(Assembly(model, options)), options.layout(model)
    assert f"| Capacity | {layout.capacity.steps:,} steps" in sheet and shown in sheet
    assert f"{len(layout.words):,} words of {layout.image.word_bits} bits" in sheet
    count, *_, after, _, size = sheet_inputs(sheet)
    assert count[1] == "`x` as it is, within 0..1023" and after[1].endswith('subtracts `"count"`')
    assert "log2(x)" in size[1]


def test_names_stay_text_in_the_data_sheet():
    first, second = "a | b\n# c", "`<script>`"
    columns = Number(first, 0.0, 1.0, 0.0, None), Number(second, 0.0, 1.0, 0.0, None, minus=first)
    model = Model(
        Encoder(8, columns), random_network(Shape.create(2, 2, [1])), Target(second, (first, second))
    )
    sheet = data_sheet(Assembly(model, CoreOptions(frozen=True)))
    assert "<" not in sheet and "\n# c" not in sheet
    assert [len(row) for row in sheet_inputs(sheet)] == [3, 3]


@pytest.mark.parametrize("frozen", [False, True])
@pytest.mark.parametrize("raw_inputs", [False, True])
def test_the_testbench_passes_on_its_core_and_fails_on_another(tmp_path, frozen, raw_inputs):
    model, options = every_encoding(), CoreOptions(frozen=frozen, raw_inputs=raw_inputs)
    units = ({0: 3, 1: -2, 3: 9, 5: 7}, {5: 1, 6: -20, 7: 5}), ({1: 2, 5: -1},)
    outputs = ((Term(units[0], 2), Term(units[1])),), ((Term(units[0], 3), Term(units[1])),)
    own, other = (
        write_core(Assembly(Model(model.encoder, network, model.target), options), tmp_path / str(number))
        for number, network in enumerate(replace(model.network, outputs=each) for each in outputs)
    )
    for core, verdict in (own, "PASS"), (other, "FAIL"):
        subprocess.run(["iverilog", core.verilog, own.testbench], cwd=tmp_path, check=True)
        assert (
            verdict in subprocess.run(["vvp", "a.out"], cwd=tmp_path, capture_output=True, text=True).stdout
        )
