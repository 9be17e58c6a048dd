"""The files of the front of accuracy against area that `--pareto` finds."""

import re
from collections.abc import Sequence
from pathlib import Path
from typing import TYPE_CHECKING, Any

from ..support.files import check_output, write_together
from ..trainer.data.dataset import Dataset
from .scoring import score

if TYPE_CHECKING:
    from ..trainer.search.front import FrontPoint

FRONT_FILE = "front.csv"


def front_folder(given: str, model_path: Path) -> Path:
    return Path(given) if given else model_path.with_name(f"{model_path.stem}-pareto")


def write_front(
    points: Sequence["FrontPoint"], folder: Path, test: Dataset, scored_on: str, inputs: Sequence[str | None]
) -> tuple[list[dict[str, Any]], list[tuple[str, str]]]:
    """Replace an earlier front with a model file for each point and a table. Gives the result and summary."""
    entries, summary, files = [], [], {}
    for point in points:
        model, counts_cells = point.model, "max_cells" in point.model.history.settings
        path = folder / (f"cells-{point.cells:05}.json" if counts_cells else f"luts-{point.luts:05}.json")
        check_output(path, inputs)
        files[path] = model.to_json()
        scored = score(model, test)
        measure, form = model.task.measure, ".2%" if model.task.classifies else ".4f"
        entries.append(
            {
                "model": path.name,
                "luts": point.luts,
                "validation": point.score,
                measure: scored.result[measure],
                "cells": point.cells,
            }
        )
        size = f"{point.cells:>6,} cells" if counts_cells else f"{point.luts:>6,} LUT4s"
        text = f"{size}  validation {point.score:{form}}  {scored_on} {scored.brief}  {path}"
        summary.append(("" if summary else "Front", text))
    table, lines = folder / FRONT_FILE, [entries[0], *(entry.values() for entry in entries)]
    earlier = re.findall(
        r"^(?:luts|cells)-\d+\.json", table.read_text(errors="replace") if table.exists() else "", re.M
    )
    write_together(files | {table: "".join(",".join(map(str, line)) + "\n" for line in lines)})
    for path in {folder / name for name in earlier} - set(files):
        path.unlink(missing_ok=True)
    return [entry | {"model": str(folder / entry["model"])} for entry in entries], summary
