"""Turning a model and labelled rows into what a learner takes: samples, and controls that suit its scale."""

import math
from collections.abc import Sequence
from dataclasses import replace

import msgspec
import numpy as np

from ...model import Coded, InputError, Model, Term
from ...model.arithmetic import signed_range
from ...model.learning import (
    BIAS_FAVOUR,
    CROSSOVER_BITS,
    DRAW_BITS,
    LABEL_BITS,
    LEVEL_BITS,
    SQUARE_SHIFT,
    Controls,
    learning_program,
)
from ...support.wording import counted, listed, quoted
from ..data.dataset import Dataset

# In logits: the lead that a class should have, and the least shortfall at which a row's loss stops growing.
_MARGIN, _CEILING = 3.0, 7.0
# A gain smaller than this is more often a fit to the stored rows' noise. In squared logits, and for
# regression in mean squared errors of one row.
_TOLL, _REGRESSION_TOLL = 6.0, 1.0
# Past this many weights, each one does less, and the toll falls with the square root of their number.
_FULL_TOLL_WEIGHTS = 250
# In regression the ceiling is at least this many of the starting model's root mean square errors.
_REGRESSION_CEILING = 3.0
# From random weights, a logit is this much of the fixed point's 1.0.
_FRESH_LOGIT = 1.1
# Weights that a trial changes, on average: to adapt, and from random weights.
_MUTATED_WEIGHTS, _FRESH_MUTATED_WEIGHTS = 4.0, 2.0
# The loss is a sum over rows, so it gives up a class that is outnumbered by more than this.
_FAIR_RATIO = 1.5
# A row that is stored more often than this is learnt by heart, and says no more about its class.
_MOST_COPIES = 2
# A class with fewer rows would hold every other class down to a sample too small to learn from.
_FEWEST_ROWS = 20


def blank(model: Model) -> Model:
    """The model with no weights, for random ones to beat, and with the scale that they will learn."""
    network, target, classifies = model.network, model.target, model.task.classifies
    if classifies:
        scale = 1 / (_FRESH_LOGIT * 2**network.arithmetic.product_shift)
        target = msgspec.structs.replace(target, scale=scale)
    outputs = tuple(
        tuple(Term(tuple({} for _ in term.units), 0 if classifies else term.shift) for term in terms)
        for terms in network.outputs
    )
    return replace(model, network=msgspec.structs.replace(network, outputs=outputs), target=target)


def samples_of(model: Model, data: Dataset) -> np.ndarray:
    """[row, label and inputs]. A class is its index, and a value is the score that would predict it."""
    target = model.target
    if isinstance(data.labels, Coded):
        labels = data.labels.positions_in(target.classes)
        if (labels < 0).any():
            name = data.labels.levels[data.labels.codes[labels.argmin()]]
            raise InputError(
                f"the model has no class {name!r}, and learning cannot add one; train a new model"
            )
    else:
        bounds = signed_range(LABEL_BITS)
        values = np.asarray(data.labels)
        labels = np.rint((values - target.offset) / target.scale)
        if len(outside := values[(labels < bounds[0]) | (labels > bounds[-1])]):
            low, high = target.values(np.array([[bounds[0]], [bounds[-1]]]))
            raise InputError(
                f"the label {outside[0]:.15g} is beyond what the learner holds for this model, {low:.6g} to "
                f"{high:.6g} ({counted(len(outside), 'row')} in all); train a new model"
            )
    inputs = model.encoder.encode(data.named(model.encoder.names))
    return np.column_stack([labels.astype(np.int16), inputs])


def rows_to_store(
    labels: np.ndarray, classes: Sequence[str], room: int, seed: int, fresh: bool
) -> np.ndarray:
    """The numbers of the rows to learn from, at most `room`. Rows that would cost a class are refused.

    Uneven classes get equal shares, unless the weights are `fresh` and so have nothing to forget.
    """
    if not classes:
        return stratified(labels, room, False, seed)
    counts = np.bincount(labels, minlength=len(classes))

    def named(which: np.ndarray) -> str:
        return listed([quoted(classes[index]) for index in np.flatnonzero(which).tolist()], len(classes))

    if not counts.all():
        raise InputError(
            f"the table has no rows of {named(counts == 0)}, which learning would lose; "
            "add rows of every class"
        )
    chosen = stratified(labels, room, True, seed)
    taken = np.bincount(labels[chosen], minlength=len(classes))
    if not taken.all():
        raise InputError(
            f"a sample of {counted(room, 'row')} leaves out {named(taken == 0)}, which learning would lose; "
            f"it needs --rows and a learner's memory of at least {len(classes):,}"
        )
    if fresh or counts.max() <= _FAIR_RATIO * counts.min():
        return chosen
    share = min(room // len(classes), counts.max())
    if (scarce := (counts < _FEWEST_ROWS) & (counts * _MOST_COPIES < share)).any():
        raise InputError(
            f"the table has too few rows of {named(scarce)}, which learning would lose; "
            f"give each class at least {_FEWEST_ROWS}"
        )
    rng, share = np.random.default_rng(seed), min(share, _MOST_COPIES * counts.min())
    shares = [
        np.resize(rng.permutation(np.flatnonzero(labels == index)), share) for index in range(len(classes))
    ]
    return rng.permutation(np.concatenate(shares))


def stratified(labels: np.ndarray, count: int, has_classes: bool, seed: int) -> np.ndarray:
    """The numbers of `count` rows, shuffled, spread over the labels as all rows are, and missing no class."""
    rng = np.random.default_rng(seed)
    by_label = np.lexsort([rng.random(len(labels)), labels])
    if len(labels) <= count:
        return rng.permutation(by_label)
    firsts = np.unique(labels[by_label], return_index=True)[1][:count] if has_classes else np.zeros(0, int)
    others, wanted = np.delete(by_label, firsts), count - len(firsts)
    spread = others[((np.arange(wanted) + rng.random()) * len(others) / max(wanted, 1)).astype(int)]
    return rng.permutation(np.concatenate([by_label[firsts], spread]))


def default_controls(
    model: Model,
    samples: np.ndarray,
    seed: int = 0,
    *,
    island: int = 0,
    copies: int = 1,
    random_start: bool = False,
    random_base: bool | None = None,
    count_errors: bool = False,
    crossover: float | None = None,
    target: int = 0,
) -> Controls:
    """Controls to learn from all of `samples`. With `random_start`, `model` should be `blank`.

    `copies` is how often one row can be among them. Its noise counts that many times, and so does the toll.
    """
    genes = learning_program(model.network).weighted
    if model.task.classifies:
        unit, ceiling, margin, toll = 1 / model.target.scale, _CEILING, _MARGIN, _TOLL
    else:
        errors = model.network.scores(samples[:, 1:])[:, 0] - samples[:, 0]
        unit, ceiling, margin, toll = math.sqrt(np.mean(errors**2)), _REGRESSION_CEILING, 0, _REGRESSION_TOLL
        # An error is then a miss by more than about half of today's typical one.
        ceiling = 2**LEVEL_BITS / 3 if count_errors else ceiling
    toll *= copies * min(math.sqrt(_FULL_TOLL_WEIGHTS / len(genes)), 1)
    shift = min(math.ceil(math.log2(max(unit * ceiling / 2**LEVEL_BITS, 1))), 15)
    levels = min(unit / 2**shift, 2**LEVEL_BITS / ceiling)
    if crossover is None:
        biases = sum(gene.operand == 0 for gene in genes)
        mutated = _FRESH_MUTATED_WEIGHTS if random_start else _MUTATED_WEIGHTS
        crossover = mutated / (len(genes) + (2**BIAS_FAVOUR - 1) * biases)
    return Controls(
        # Neighbouring seeds would give a shift register similar first draws.
        seed=int(np.random.SeedSequence([seed, island]).generate_state(1)[0]) % 2**DRAW_BITS,
        crossover=max(round(crossover * 2**CROSSOVER_BITS) - 1, 0),
        toll=0 if random_start or count_errors else round(toll * levels**2) >> SQUARE_SHIFT,
        margin=max(0 if count_errors else round(margin * levels), int(model.task.classifies)),
        shift=shift,
        window=len(samples),
        target=target,
        count_errors=count_errors,
        random_base=random_start if random_base is None else random_base,
        copy_base=not random_start,
        random_start=random_start,
    )
