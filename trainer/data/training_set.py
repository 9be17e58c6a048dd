"""A table, encoded and dealt into folds: what rank 0 prepares and every rank then works on."""

import hashlib
from collections.abc import Mapping
from dataclasses import dataclass, replace

import msgspec
import numpy as np

from ...model import Arithmetic, Coded, Encoder, InputError, Model, Shape, Target
from ...support.limits import MAX_GENES, MAX_TARGET
from ..settings import WEIGHT_BITS, Settings
from .dataset import Dataset
from .examples import Examples
from .first_release import FirstReleaseSplit
from .glitches import wild_labels, without_glitches
from .like import check_like, earlier_model
from .metrics import deviation
from .patterns import lists_every_bit_pattern
from .scaling import fit_encoder
from .splits import FOLDS, Split
from .thresholds import aligned

# Rows beyond these help a search, or a gradient fit, too little to pay for themselves.
SEARCH_ROWS = 40_000
_GRADIENT_ROWS = 400_000
_ALIGNING_ROWS = 1000


@dataclass(frozen=True, eq=False)
class TrainingSet:
    """The encoded training rows and their folds.

    `template` is a linear shape on all the inputs. `target` turns a standardised value into a label.
    `searched` and `fitted` are samples of the `rows` for the search and for the gradient fits. `split`
    dealt the folds, and `searched_rows` are the search's rows' numbers in the table.
    `like` is the earlier model whose encoder, classes and arithmetic these are.
    """

    encoder: Encoder
    target: Target
    template: Shape
    rows: int
    searched: Examples
    folds: np.ndarray
    fitted: Examples
    split: Split
    searched_rows: np.ndarray
    like: Model | None = None


def prepare(
    data: Dataset, settings: Settings, split: Split, known: Encoder | None = None
) -> tuple[TrainingSet, Examples]:
    """The training set, and all of its rows. A checkpoint may have given the `known` encoder."""
    if old := earlier_model(settings.like):
        check_like(old, settings, data)
        encoder, arithmetic, classes = old.encoder, old.network.arithmetic, old.network.classes
    else:
        encoder = known or fit_encoder(data, settings.input_bits or 8)
        encoder = msgspec.structs.replace(encoder, raw_range=settings.raw_range)
        arithmetic = Arithmetic.standard(settings.weight_bits or WEIGHT_BITS, encoder.input_bits)
        classes = len(_classes(data))
    # Made before the rows are encoded, so that a network past a limit is refused at once.
    template = _template(encoder, arithmetic, classes, settings)
    inputs = encoder.encode(data.named(encoder.names))
    inputs >>= encoder.input_bits - arithmetic.feature_bits
    target, labels = _target(data, inputs, split, old and old.target)
    weights = _row_weights(settings.class_weight, target, labels, data.weights)
    examples = Examples(inputs, labels, weights, target.task)
    return _dealt(data, settings, split, encoder, target, template, examples, old, aligns=not (old or known))


def reencoded(
    usual: TrainingSet, examples: Examples, data: Dataset, settings: Settings, encoder: Encoder
) -> tuple[TrainingSet, Examples]:
    """What `prepare` gave, with another encoder."""
    encoder = msgspec.structs.replace(encoder, raw_range=usual.encoder.raw_range)
    arithmetic = Arithmetic.standard(usual.template.weight_bits, encoder.input_bits)
    template = _template(encoder, arithmetic, usual.template.classes, settings)
    examples = replace(examples, inputs=encoder.encode(data.named(encoder.names)))
    return _dealt(data, settings, usual.split, encoder, usual.target, template, examples)


def _template(encoder: Encoder, arithmetic: Arithmetic, classes: int, settings: Settings) -> Shape:
    orders = settings.orders if isinstance(settings.orders, tuple) else (1,)
    shape = Shape.of(arithmetic, len(encoder.input_columns), classes, orders, flags=encoder.flags)
    if (genes := shape.weights * settings.members * (settings.islands or 1)) > MAX_GENES:
        raise InputError(f"the islands' members would hold {genes:,} weights, and the limit is {MAX_GENES:,}")
    return msgspec.structs.replace(shape, orders=(1,))


def _dealt(
    data: Dataset,
    settings: Settings,
    split: Split,
    encoder: Encoder,
    target: Target,
    template: Shape,
    examples: Examples,
    old: Model | None = None,
    aligns: bool = True,
) -> tuple[TrainingSet, Examples]:
    columns = data.named(encoder.names)
    if aligns and _worth_aligning(settings, encoder, len(data)):
        searched, rows = examples.sample(SEARCH_ROWS)
        encoder = aligned(encoder, [column[rows] for column in columns], searched, settings.seed)
        examples = replace(examples, inputs=encoder.encode(columns))
    searched, rows = examples.sample(SEARCH_ROWS)
    folds = np.zeros((1, len(rows)), np.int64)
    # A version 1 checkpoint's fingerprint covers folds that were dealt with no regard to the labels.
    if not lists_every_bit_pattern(
        searched.inputs, searched.labels * (not isinstance(split, FirstReleaseSplit))
    ):
        sample, deals = data.take(rows), split.deals(len(rows))
        folds = np.array([split.folds(sample, FOLDS, settings.seed + deal) for deal in range(deals)])
        _keep_rare_classes_in(folds, searched)
    fitted = searched if searched is examples else examples.sample(_GRADIENT_ROWS)[0]
    return TrainingSet(
        encoder, target, template, len(data), searched, folds, fitted, split, rows, old
    ), examples


def fingerprint(data: Dataset, like: Model | None) -> str:
    """Of the table as it was read, and of what a retrain keeps."""
    kept = like and (like.encoder, like.target, like.network.arithmetic)
    digest = hashlib.sha256(msgspec.json.encode((data.names, kept)))
    for values in *data.columns, data.labels, data.groups, data.weights:
        if isinstance(values, Coded):
            digest.update(msgspec.json.encode(values.levels))
        if values is not None:
            digest.update(np.ascontiguousarray(values.codes if isinstance(values, Coded) else values).data)
    return digest.hexdigest()


def _classes(data: Dataset) -> tuple[str, ...]:
    if not isinstance(data.labels, Coded):
        return ()
    classes = tuple(data.labels.levels[code] for code in np.flatnonzero(np.bincount(data.labels.codes)))
    if len(classes) < 2:
        raise InputError(f"the label {data.label_name!r} has only one class, {min(classes)!r}")
    return classes


def _target(
    data: Dataset, inputs: np.ndarray, split: Split, kept: Target | None
) -> tuple[Target, np.ndarray]:
    if isinstance(data.labels, Coded):
        classes = _classes(data)
        classes = kept.classes if kept else classes
        return Target(data.label_name, classes), data.labels.positions_in(classes)
    assert data.labels is not None
    if np.abs(data.labels).max() > MAX_TARGET:
        raise InputError(f"the label {data.label_name!r} holds values beyond the limit of {MAX_TARGET:g}")
    if isinstance(split, FirstReleaseSplit):
        labels = wild_labels(data.labels)[1]
    else:
        labels = without_glitches(data.label_name, data.labels, inputs, data.columns)
    mean, spread = kept.offset if kept else float(labels.mean()), deviation(labels) or 1.0
    return Target(data.label_name, scale=spread, offset=mean), (labels - mean) / spread


def _worth_aligning(settings: Settings, encoder: Encoder, rows: int) -> bool:
    """Only links gain, and only if there are enough rows to place a threshold within one step."""
    linked = settings.links is not None or (settings.orders == "auto" and settings.preset.start != "random")
    return linked and not settings.max_area and 5 <= encoder.input_bits <= 12 and rows >= _ALIGNING_ROWS


def _keep_rare_classes_in(folds: np.ndarray, examples: Examples) -> None:
    """A class that lies within one fold could never be predicted there, so its rows are never held out."""
    labels = examples.labels if examples.task.classifies else np.zeros(len(examples), np.intp)
    for deal in folds:
        present = np.zeros((max(examples.task.classes, 1), FOLDS), bool)
        present[labels, deal] = True
        deal[present.sum(axis=1)[labels] == 1] = -1


def _row_weights(
    class_weight: str | Mapping[str, float] | None, target: Target, labels: np.ndarray, own: np.ndarray | None
) -> np.ndarray:
    """Each row's `own` weight times its class's, with a mean of 1."""
    weights = np.ones(len(labels)) if own is None else own / own.max()
    if class_weight is not None and not target.task.classifies:
        raise InputError("class_weight is for classes, and this is regression")
    if isinstance(class_weight, str):
        weights = weights / np.bincount(labels, weights)[labels]
    elif class_weight is not None:
        if unknown := set(class_weight) - set(target.classes):
            raise InputError(f"class_weight names {min(unknown)!r}, which is not a class")
        weights = weights * np.array([class_weight.get(name, 1.0) for name in target.classes])[labels]
    return weights / weights.mean()
