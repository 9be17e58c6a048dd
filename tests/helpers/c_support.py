"""Compiling and running the C header."""

import subprocess

import numpy as np

from pisigma.hdl.export.c_header import c_header
from pisigma.model import Category

WARNINGS = (
    "all extra pedantic error conversion shadow float-equal cast-qual undef strict-prototypes trigraphs"
)
STRICT = ["gcc", "-std=c99", "-O1", *(f"-W{warning}" for warning in WARNINGS.split())]
SANITISED = ["-fsanitize=undefined,float-cast-overflow,bounds-strict", "-fno-sanitize-recover=all"]

# Reads rows of doubles, and prints each one's inputs, scores and prediction.
DRIVER = r"""
#include <stdio.h>
#include "model.h"
#include "model.h"
int main(void) {
    double row[PISIGMA_COLUMNS];
    int16_t inputs[PISIGMA_INPUTS];
    int32_t scores[PISIGMA_OUTPUTS];
    int i;
    while (fread(row, sizeof row, 1, stdin)) {
#if INTEGERS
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
    return 0;
}
"""


def run_c(folder, source, *flags, given=b""):
    """What the program prints. With no flags it is built to stop at any undefined behaviour."""
    (folder / "main.c").write_text(source)
    built = subprocess.run(
        [*STRICT, *(flags or SANITISED), "main.c"], cwd=folder, capture_output=True, text=True
    )
    assert built.returncode == 0, built.stderr
    return subprocess.run([folder / "a.out"], input=given, capture_output=True, check=True).stdout


def c_answers(folder, model, columns, *flags, integers=False):
    """The header's [row, input] inputs, [row, output] scores and predictions for the encoder's columns."""
    rows = np.column_stack(
        [
            np.where(values.codes < 0, -1 if integers else np.nan, values.positions_in(column.levels))
            if isinstance(column, Category)
            else values
            for column, values in zip(model.encoder.columns, columns, strict=True)
        ]
    )
    (folder / "model.h").write_text(c_header(model))
    source = f"#define INTEGERS {int(integers)}{DRIVER}"
    printed = run_c(folder, source, *flags, given=rows.astype(float).tobytes())
    found = np.loadtxt(printed.decode().splitlines(), ndmin=2)
    return found[:, : model.network.inputs], found[:, model.network.inputs : -1], found[:, -1]
