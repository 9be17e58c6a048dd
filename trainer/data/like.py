"""What `--like` keeps of an earlier model, and what contradicts it."""

from os import PathLike

import numpy as np

from ...model import Coded, InputError, Model
from ...model.program.capacity import HIGH_BYTE_SHIFT
from ...support.wording import listed, quoted
from ..settings import Settings
from .dataset import Dataset


def earlier_model(like: object) -> Model | None:
    if like is None or isinstance(like, Model):
        return like
    if not isinstance(like, str | PathLike):
        raise InputError(f"like must be a Model or the path of one, not a {type(like).__name__}")
    return Model.load(like)


def check_like(old: Model, settings: Settings, data: Dataset) -> None:
    """Refuse options and labels that would need another core."""
    arithmetic = old.network.arithmetic
    # A retrain would see only the few top bits that such a model's features have.
    if old.network.is_layered or old.network.input_bits - arithmetic.feature_bits not in (0, HIGH_BYTE_SHIFT):
        raise InputError(
            "--like cannot retrain a model whose gates were learnt for a frozen core; "
            "train again with that model's own options"
        )
    for option, given, kept in (
        ("input-bits", settings.input_bits, arithmetic.feature_bits),
        ("weight-bits", settings.weight_bits, arithmetic.weight_bits),
        ("raw-range", settings.raw_range, old.encoder.raw_range),
    ):
        if given not in (None, kept):
            spelled = ":".join(map(str, kept)) if isinstance(kept, tuple) else kept or "none"
            raise InputError(f"--like keeps the model's --{option}, which is {spelled}; leave it out")
    if isinstance(data.labels, Coded) != old.task.classifies:
        raise InputError(f"--like keeps the model's task, which is {'not ' * old.task.classifies}regression")
    if isinstance(labels := data.labels, Coded):
        codes = np.unique(labels.codes[labels.positions_in(old.target.classes) < 0])
        if unknown := [quoted(labels.levels[code]) for code in codes]:
            raise InputError(
                f"--like keeps the model's classes ({listed(old.target.classes, 8)}), and the label also "
                f"holds {listed(unknown, 6)}. A new class needs a new core: train without --like"
            )
