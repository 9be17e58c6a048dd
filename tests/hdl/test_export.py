import math
import subprocess

import numpy as np
import pytest
from running import pisigma, plain_model, random_network

from pisigma.hdl.export.c_header import c_header
from pisigma.hdl.flashable.image import weight_image
from pisigma.model import Category, Coded, Encoder, Link, Model, Network, Number, Shape, Target, decide

WARNINGS = (
    "all extra pedantic error conversion shadow float-equal cast-qual undef strict-prototypes trigraphs"
)
STRICT = ["gcc", "-std=c99", "-O1", *(f"-W{warning}" for warning in WARNINGS.split())]
SANITISED = ["-fsanitize=undefined,float-cast-overflow,bounds-strict", "-fno-sanitize-recover=all"]
HOSTILE = ('"); abort(); ("', "*/ x /*", "a\\", "??/", "line\nbreak", "größe 7", "%s%n", "$p", "\x011")

# Reads rows of numbers, and prints each one's inputs, scores and prediction.
DRIVER = r"""
#include <stdio.h>
#include "model.h"
#include "model.h"
int main(void) {
    double row[PISIGMA_COLUMNS];
    int16_t inputs[PISIGMA_INPUTS];
    int32_t scores[PISIGMA_OUTPUTS];
    int i;
    for (;;) {
        for (i = 0; i < PISIGMA_COLUMNS; i++) if (scanf("%lf", &row[i]) != 1) return 0;
#ifdef INTEGERS
        int32_t counts[PISIGMA_COLUMNS];
        for (i = 0; i < PISIGMA_COLUMNS; i++) counts[i] = (int32_t)row[i];
        pisigma_encode_integers(counts, inputs);
#else
        pisigma_encode(row, inputs);
#endif
        pisigma_scores(inputs, scores);
        for (i = 0; i < PISIGMA_INPUTS; i++) printf("%d ", inputs[i]);
        for (i = 0; i < PISIGMA_OUTPUTS; i++) printf("%ld ", (long)scores[i]);
        printf("%.17g\n", pisigma_predict(row) * 1.0);
    }
}
"""


def run_c(folder, source, *flags, given=""):
    (folder / "main.c").write_text(source)
    built = subprocess.run(
        [*STRICT, *SANITISED, *flags, "main.c"], cwd=folder, capture_output=True, text=True
    )
    assert built.returncode == 0, built.stderr
    return subprocess.run([folder / "a.out"], input=given.encode(), capture_output=True, check=True).stdout


def mixed_model(seed, classes, orders, input_bits, weight_bits):
    rng = np.random.default_rng(seed)
    gain = 2.0**input_bits / 2048
    columns = (
        Number("count", 100.25, 13 / 8 * gain, 90.0, (-900, 900)),
        Category("kind", ("a", "b", "c")),
        Number("level", -3.5, 9 / 8 * gain, 7.0, (-900, 900)),
    )
    encoder, unit_bits = Encoder(input_bits, columns), int(rng.integers(3, 17))
    shape = Shape(
        inputs=5,
        classes=classes,
        orders=orders,
        weight_bits=weight_bits,
        input_bits=input_bits,
        unit_shift=max(input_bits + weight_bits - unit_bits - 2, 0) % 16,
        unit_bits=unit_bits,
        product_shift=unit_bits - 2,
        product_bits=unit_bits,
        links=(Link(0, 0), Link(4, -(input_bits > 1))),
        flags=encoder.flags,
    )
    target = Target("y", tuple(f"c{index}" for index in range(classes)), 0.037, 0.0 if classes else -12.5)
    return Model(encoder, random_network(shape, seed), target)


def check_against_reference(folder, model, rows, *flags):
    (folder / "model.h").write_text(c_header(model))
    printed = run_c(
        folder, DRIVER, *flags, given="\n".join(" ".join(map(repr, row)) for row in rows.tolist())
    )
    columns = [
        Coded(np.nan_to_num(values, nan=-1).astype(int), ("a", "b", "c", "unseen"))
        if isinstance(column, Category)
        else values
        for column, values in zip(model.encoder.columns, rows.T, strict=True)
    ]
    inputs = model.encoder.encode(columns)
    scores = model.network.scores(inputs)
    found = np.loadtxt(printed.decode().splitlines(), ndmin=2)
    assert np.array_equal(found[:, :-1], np.hstack([inputs, scores]))
    assert found[:, -1] == pytest.approx(
        decide(scores) if model.shape.classes else model.target.values(scores)
    )


@pytest.mark.parametrize("integers", [False, True])
@pytest.mark.parametrize(
    "layout",
    [(2, (3,), 8, 6), (2, (1, 2), 1, 2), (5, (1, 2, 3), 16, 8), (3, (1,), 2, 3), (0, (2, 2), 12, 6)],
)
def test_c_equals_the_reference(tmp_path, layout, integers):
    rng = np.random.default_rng(1)
    rows = rng.uniform(-900, 900, (600, 3))
    if integers:
        rows, extremes = np.floor(rows), [-(2.0**31), 2.0**31 - 1, 0]
    else:
        extremes = [math.nan, math.inf, -math.inf, 1e308, -1e308, -0.0, 100.25, -3.5, np.nextafter(-3.5, -4)]
    rows[:100] = rng.choice(extremes, (100, 3))
    rows[:, 1] = rng.choice([0, 1, 2, 3, -1 if integers else math.nan], len(rows))
    check_against_reference(tmp_path, mixed_model(sum(layout[2:]), *layout), rows, *["-DINTEGERS"] * integers)


def test_the_widest_sums_do_not_overflow(tmp_path):
    shape = Shape.create(510, 3, (2, 1), weight_bits=8, input_bits=16)
    assert shape.sum_bits == 32
    model = plain_model(Network(shape, np.full(shape.weight_dims, -128)))
    check_against_reference(tmp_path, model, np.repeat([[-32768.0], [32767.0], [0.0]], 510, axis=1))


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
    image = weight_image(network, 2)
    (tmp_path / "read.v").write_text(f"""
        module read; reg [5:0] words [0:{len(image) - 1}]; integer i;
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
