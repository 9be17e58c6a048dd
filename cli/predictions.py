"""The forms in which `predict` writes a model's answers."""

import re

import numpy as np
import polars as pl

from ..model import Model

_FORMULA = re.compile(r"\s*[=+\-@\t\r].+", re.DOTALL)
_SIGNED_NUMBER = re.compile(r"[-+][0-9]+(\.[0-9]+)?")


def predictions(model: Model, answers: np.ndarray, scores: bool) -> pl.DataFrame:
    """A column of labels or values, or a column for each score."""
    target = model.target
    if scores:
        return pl.DataFrame(
            answers, list(target.classes) if answers.shape[1] > 1 else ["score"], orient="row"
        )
    if target.task.classifies:
        return pl.Series(target.name, target.classes).gather(answers).to_frame()
    return pl.Series(target.name, target.values(answers)).to_frame()


def as_lines(frame: pl.DataFrame) -> bytes:
    """One line for each row, in UTF-8, with cells as they are and spaces between them."""
    on_one_line = frame.with_columns(pl.col(pl.String).str.replace_all(r"[\r\n]+", " "))
    return on_one_line.write_csv(include_header=False, separator=" ", quote_style="never").encode()


def as_csv(frame: pl.DataFrame) -> str:
    """A table in which no label or name can run as a formula when a spreadsheet opens it."""
    columns = [
        column.replace({label: _as_text(label) for label in column.unique()})
        if column.dtype == pl.String
        else column
        for column in frame
    ]
    safe = pl.DataFrame({_as_text(column.name): column for column in columns})
    return safe.write_csv(quote_style="necessary")


def _as_text(cell: str) -> str:
    # A spreadsheet that expects semicolons or tabs splits an unquoted cell there.
    parts = re.split(r"(?<=[;\t])", cell)
    return "".join(f"'{p}" if _FORMULA.fullmatch(p) and not _SIGNED_NUMBER.fullmatch(p) else p for p in parts)
