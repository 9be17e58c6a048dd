"""The experiments of the source texts. This list is light to import: the command's help needs it."""

from typing import NamedTuple


class Study(NamedTuple):
    """One experiment that `pisigma reproduce` can run.

    `function` takes an `Experiment` and gives `Findings`. `runs` is the default for `--runs`.
    """

    function: str
    runs: int
    summary: str
    reads_data: bool = False


STUDIES = {
    "parity": Study("parity:study", 1000, "N-bit parity, N = 2 to 5, with all six strategies."),
    "numfont": Study("accuracy:numfont", 100, "Ten 8x8 digits, tested on their italics."),
    "monk": Study("accuracy:monk", 100, "MONK 1 to 3. With --data, on the original split.", True),
    "sonar": Study("accuracy:sonar", 100, "Mines against rocks. Needs --data.", True),
    "pendigits": Study("accuracy:pendigits", 5, "Ten pen-written digits. Needs --data.", True),
    "two-gaussians": Study("gaussians:study", 10, "Beside a perceptron and the Bayes circle."),
    "migration": Study("migration:study", 100, "A sweep of phi and of the topologies."),
    "speedup": Study(
        "speedup:study", 20, "The same islands on 1, 2, ... processors. Sonar needs --data.", True
    ),
    "higher-order": Study("higher_order:study", 5, "Weights and accuracy of six kinds of network."),
}
