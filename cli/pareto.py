"""Writing the front of accuracy against area that `--pareto` finds."""

from collections.abc import Sequence
from dataclasses import replace
from pathlib import Path
from typing import TYPE_CHECKING, Any

from ..model import Reading
from ..model.files import check_output, write_atomically
from ..trainer.dataset import Dataset
from ..trainer.scoring import scores
from .scoring import score

if TYPE_CHECKING:
    from ..trainer.area import Point

FRONT_FILE = "front.csv"


def front_folder(given: str, model_path: Path) -> Path:
    return Path(given) if given else model_path.with_name(f"{model_path.stem}-pareto")


def write_front(
    points: Sequence["Point"],
    folder: Path,
    test: Dataset,
    header: tuple[str, ...],
    reading: Reading,
    inputs: Sequence[str | None],
) -> list[dict[str, Any]]:
    """One model file for each point, and a table of them, which this also gives."""
    entries = []
    for point in points:
        model = replace(point.model, header=header, reading=reading)
        path = folder / f"luts-{point.luts:05}.json"
        check_output(path, inputs)
        model.save(path)
        result = score(
            model, test, scores(model.network, model.encoder.encode(test.named(model.encoder.names)))
        ).result
        measure = "accuracy" if model.shape.classes else "r2"
        entries.append(
            {"model": path.name, "luts": point.luts, "validation": point.score, measure: result[measure]}
        )
    lines = [entries[0], *(entry.values() for entry in entries)]
    write_atomically(folder / FRONT_FILE, "".join(",".join(map(str, line)) + "\n" for line in lines))
    return [entry | {"model": str(folder / entry["model"])} for entry in entries]


def front_summary(entries: Sequence[dict[str, Any]], scored_on: str) -> list[tuple[str, str]]:
    lines = []
    for entry in entries:
        path, luts, validation, tested = entry.values()
        form = ".2%" if "accuracy" in entry else ".4f"
        text = f"{luts:>6,} LUT4s  validation {validation:{form}}  {scored_on} {tested:{form}}  {path}"
        lines.append(("" if lines else "Front", text))
    return lines
