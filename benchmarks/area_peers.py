"""The peers of the area benchmark: designs made with da4ml, and recorded points."""

import warnings
from pathlib import Path
from typing import NamedTuple

import numpy as np
from da4ml.codegen.rtl import verilog
from da4ml.trace import FixedVariableArray, comb_trace
from sklearn.exceptions import ConvergenceWarning
from sklearn.linear_model import LogisticRegression
from sklearn.neural_network import MLPClassifier

from pisigma.model import DenseNetwork, Network, Shape, decide

# Test accuracy in % and LUT4s from Yosys 0.71, of untuned combinational designs on 4-bit inputs, argmax
# included. They were recorded once on the same splits. TreeLUT is not on PyPI, so it is not run here.
RECORDED = {
    "TreeLUT": {
        "PenDigits": [(93.0, 758), (95.9, 1443), (96.5, 2395)],
        "digits": [(89.3, 346), (94.6, 819), (95.6, 1459)],
        "breast_cancer": [(91.8, 21), (95.9, 67), (95.3, 166)],
        "wine": [(87.0, 41), (94.4, 72), (96.3, 198)],
    },
    "da4ml": {
        "PenDigits": [(95.5, 3364), (97.1, 6779)],
        "digits": [(94.6, 612), (96.9, 5431), (97.4, 10341)],
        "breast_cancer": [(94.7, 30), (95.3, 428), (94.7, 1072)],
        "wine": [(94.4, 59), (100.0, 415), (100.0, 682)],
    },
}
# Linear models as (L1 strength C, weight bits), and perceptrons as their hidden units.
RECIPES = {
    "PenDigits": [(0.02, 4), 12],
    "digits": [(0.1, 3), (0.5, 4)],
    "breast_cancer": [(0.1, 3), (10, 6)],
    "wine": [(0.1, 3), (10, 6)],
}
_BITS = 4


class Peer(NamedTuple):
    """`network` has a linear model's weights, biases cut to 8 bits, to compare the two circuit generators."""

    name: str
    accuracy: float
    verilog: str
    network: Network | None


def da4ml_design(recipe, train, test, labels, test_labels):
    """Trained in floats by scikit-learn on 4-bit inputs, and rounded afterwards."""
    low, spread = train.min(axis=0), np.ptp(train, axis=0).clip(min=1e-9)
    train, test = (np.rint((rows - low) / spread * 15).clip(0, 15) - 8 for rows in (train, test))
    warnings.simplefilter("ignore", ConvergenceWarning)
    network = None
    if isinstance(recipe, int):
        name, function = f"perceptron of {recipe}, 6 bits", _perceptron(recipe, train, labels)
    else:
        name = f"linear, C = {recipe[0]}, {recipe[1]} bits"
        function, network = _linear(*recipe, train, labels)

    ones = np.ones(train.shape[1])
    inputs = FixedVariableArray.from_lhs(-8 * ones, 7 * ones, ones)
    logic = comb_trace(inputs, [_winner(function(inputs))])
    predicted = logic.predict(test, n_threads=1)[:, 0]
    assert np.array_equal(predicted, decide(function(test)))
    return Peer(name, float(np.mean(predicted == test_labels)), _between_registers(logic), network)


def _linear(strength, bits, train, labels):
    fitted = LogisticRegression(C=strength, l1_ratio=1, solver="saga", tol=2e-3, random_state=0)
    means = train.mean(axis=0)
    slopes = fitted.fit((train - means) / 4, labels).coef_ / 4
    scale = (2 ** (bits - 1) - 1) / np.abs(slopes).max()
    weights = np.rint(slopes * scale)
    shape = Shape.create(train.shape[1], len(fitted.classes_), [1], weight_bits=8, input_bits=_BITS)
    biases = np.rint((fitted.intercept_ * scale - weights @ means) / shape.one)
    network = DenseNetwork(shape, np.column_stack([biases.clip(-128, 127), weights])[:, None]).sparse()
    return lambda rows: rows @ weights.T + biases * shape.one, network


def _perceptron(hidden, train, labels):
    options = {"alpha": 0.01, "learning_rate_init": 0.01, "max_iter": 80, "random_state": 0}
    fitted = MLPClassifier((hidden,), **options).fit(train / 4, labels)
    scales = [31 / np.abs(layer).max() for layer in fitted.coefs_]
    first, second = (np.rint(layer * scale) for layer, scale in zip(fitted.coefs_, scales, strict=True))
    first_bias = np.rint(fitted.intercepts_[0] * scales[0] * 4)
    shift = max(int(np.ceil(np.log2((train @ first + first_bias).max() / 63))), 0)
    second_bias = np.rint(fitted.intercepts_[1] * scales[0] * scales[1] * 4 / 2**shift)

    def function(rows):
        units = (rows @ first + first_bias) * 2.0**-shift
        units = units.relu(f=0) if isinstance(units, FixedVariableArray) else np.floor(units).clip(min=0)
        return units @ second + second_bias

    return function


def _winner(scores):
    if len(scores) == 1:
        return scores[0] > 0
    entries = [(scores[index], index) for index in range(len(scores))]
    while len(entries) > 1:
        pairs = [(a[0] - b[0], a, b) for a, b in zip(entries[::2], entries[1::2], strict=False)]
        winners = [(lead.msb_mux(b[0], a[0]), lead.msb_mux(b[1], a[1])) for lead, a, b in pairs]
        entries = winners + entries[2 * len(pairs) :]
    return entries[0][1]


def _between_registers(logic):
    """The combinational design with a register on each side, which takes no LUT and gives it an Fmax."""
    inputs, outputs = int(logic.inp_kifs.sum()), int(logic.out_kifs.sum())
    cells = [path.read_text() for path in sorted(Path(verilog.__file__).with_name("source").glob("*.v"))]
    top = f"""
        module pisigma_core(input clk, input [{inputs - 1}:0] row, output reg [{outputs - 1}:0] answer);
          reg [{inputs - 1}:0] held;
          wire [{outputs - 1}:0] winner;
          peer peer(held, winner);
          always @(posedge clk) begin held <= row; answer <= winner; end
        endmodule"""
    return "\n".join([*cells, verilog.comb_logic_gen(logic, "peer"), top])
