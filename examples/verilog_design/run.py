"""Train two models, put the first into sorter.v as a core and the second as a ROM, and simulate it.

Run it with `python examples/verilog_design/run.py`. It needs Icarus Verilog.
"""

import re
import subprocess
import sys
import tempfile
from pathlib import Path

import numpy as np
from sklearn.datasets import load_iris

from pisigma.trainer import PiSigmaClassifier

HERE = Path(__file__).resolve().parent


def main():
    iris = load_iris()
    millimetres = np.rint(iris.data * 10).astype(int)
    # The second model has other rows and other terms, and so another scaling. Its bins are reversed.
    first = PiSigmaClassifier(orders=(2,), random_state=0).fit(millimetres[::2], iris.target[::2])
    retrained = PiSigmaClassifier(orders=(1, 2), random_state=0).fit(millimetres, 2 - iris.target)
    rows = millimetres[::10]

    with tempfile.TemporaryDirectory() as name:
        folder = Path(name)

        def run(*command):
            return subprocess.run(command, cwd=folder, check=True, stdout=subprocess.PIPE, text=True).stdout

        first.model_.save(folder / "first.json")
        retrained.model_.save(folder / "retrained.json")
        np.savetxt(folder / "readings.mem", rows, "%02x")
        pisigma = sys.executable, "-m", "pisigma.cli"
        run(*pisigma, "verilog", "first.json", "--out", ".", "--name", "flower", "--raw-inputs")
        run(*pisigma, "export", "retrained.json", "--for", "flower.v", "retrained.mem")
        sources = "flower.v", HERE / "sorter.v", HERE / "sorter_tb.v"
        run("iverilog", "-g2005", f"-Psorter_tb.READINGS={rows.size}", "-o", "sorter", *sources)
        classes = [int(found) for found in re.findall(r"class (\d+)", run("vvp", "sorter"))]

    assert classes == [*first.predict(rows), *retrained.predict(rows)]
    print(f"Before the update: {classes[: len(rows)]}\nAfter it:          {classes[len(rows) :]}")
    print("Every class is as the model says.")


if __name__ == "__main__":
    main()
