"""The migration of a version 1 checkpoint's work. Its populations go on as the islands of the last stage.

Version 1 named each result after its recipe, and its islands were dense. A search that had not ended starts
again, since its recipes are not today's.
"""

import math
import re

import numpy as np
from msgspec import Struct, msgpack
from msgspec.structs import replace

from ...model import InputError, Link, Shape
from ...model.history import Attempt
from ..cluster.checkpoint import SavedIsland
from ..fit.budget import AreaBudget
from ..fit.lowering import from_dense
from ..fit.recipe import Recipe
from ..job import Job
from .driver import Leader
from .leaders import Finalist
from .recipes import Choice
from .rows import SearchRows
from .space import centre_of
from .textbook import DENSE_PLAN, DensePlan
from .validation import Score

_PILOT = re.compile(
    r"pilot Recipe\(orders=\(([\d, ]+)\), links=\d+, features=\d+, decay=(.+?), jitter=(.+?),"
)
_LUT_ISLAND = re.compile(r"((\d+) LUTs Recipe.*) island \d+")
# Version 1's islands ran for so many, or for fewer on a large table.
_GENERATIONS = 100
_SHARPNESSES = 2 ** np.arange(-4, 3.01, 0.25)


class _LutRecipe(Struct):
    step: float
    jitter: float
    window: str
    digits: int


class _LutRecord(Struct, array_like=True):
    luts: int
    loss: float


class _LutFit(Struct, array_like=True):
    recipe: _LutRecipe
    shape: Shape
    weights: list[list[list[int]]]
    inputs: list[int]
    record: _LutRecord


def migrate(job: Job, rows: SearchRows) -> None:
    saved = job.checkpoint.saved
    if not saved.is_of_first_release:
        return
    old, saved.results = saved.results, {}
    try:
        for name, result in old.items():
            if (pilot := _PILOT.match(name)) and isinstance(result, list):
                _carry_islands(job, rows, old, pilot, result)
        _carry_lut_fits(job, rows, old)
    except (ValueError, IndexError) as error:
        raise InputError(
            f"cannot resume from the checkpoint: its islands do not fit this run ({error})"
        ) from None
    saved.is_of_first_release = False


def _carry_islands(
    job: Job, rows: SearchRows, old: dict[str, list[float] | bytes], pilot: re.Match[str], result: list[float]
) -> None:
    saved, template = job.checkpoint.saved, rows.training_set.template
    gain, _, _, count, *numbers = result
    inputs, pairs = (
        list(map(int, numbers[: int(count)])),
        np.reshape(numbers[int(count) :], (-1, 2)).astype(int),
    )
    shape = replace(
        template,
        inputs=len(inputs),
        orders=tuple(map(int, re.findall(r"\d+", pilot[1]))),
        links=tuple(Link(inputs.index(source), threshold) for source, threshold in pairs.tolist()),
        flags=tuple(place for place, source in enumerate(inputs) if source in template.flags),
    )
    step = gain / 2**shape.product_shift
    if job.settings.preset.textbook:
        saved.results[DENSE_PLAN] = msgpack.encode(DensePlan(shape, inputs, step))
        return
    starts = [
        result for name, result in old.items() if name.startswith("start ") and isinstance(result, bytes)
    ]
    for number in range(saved.island_count if starts and not saved.islands else 0):
        genes = np.resize(
            np.frombuffer(starts[number % len(starts)], np.int8), job.settings.members * shape.weights
        )
        rates = [[0.5, 0.7]] * job.settings.members
        saved.islands.append(SavedIsland(number, genes.tobytes(), [], rates, number, 0, 0, 2**62, []))
    if not saved.islands:
        return
    if job.settings.preset.evolves and job.settings.generations is None:
        saved.generations = _GENERATIONS
    populations = [
        np.frombuffer(island.genes, np.int8).reshape(-1, shape.weights) for island in saved.islands
    ]
    # Members gain a gene for each threshold, and are measured again by today's loss.
    saved.islands = [
        replace(island, genes=np.pad(own, [(0, 0), (0, len(shape.links))]).tobytes(), losses=[], curve=[])
        for island, own in zip(saved.islands, populations, strict=True)
    ]
    recipe = Recipe(
        size=shape.weights,
        orders=shape.orders,
        links=len(pairs),
        decay=float(pilot[2]),
        jitter=float(pilot[3]),
    )
    losses = [result[1:] for name, result in old.items() if name.startswith("calibration ")]
    score = None
    if losses and shape.classes:
        score = _score(shape, float(_SHARPNESSES[np.array(losses).mean(axis=0).argmin()]))
    fit = _finalist(shape, populations[0][0], inputs, template.inputs, step)
    saved.results["search leader"] = msgpack.encode(
        Leader(Choice(recipe, score), rows.training_set.encoder, fit)
    )


def _carry_lut_fits(job: Job, rows: SearchRows, old: dict[str, list[float] | bytes]) -> None:
    """Its islands were single networks that never met. The best within each budget becomes the leader."""
    known, budgets = rows.training_set, {}
    for name, result in old.items():
        if (island := _LUT_ISLAND.fullmatch(name)) and isinstance(result, bytes):
            budgets.setdefault(int(island[2]), []).append((island[1], msgpack.decode(result, type=_LutFit)))
    for luts, fits in budgets.items():
        name, best = min(fits, key=lambda fit: fit[1].record.loss)
        own, shape = best.recipe, best.shape
        recipe = replace(
            centre_of(job.settings, AreaBudget(template=known.template, rows=known.rows, size=luts)),
            jitter=own.jitter,
            digits=own.digits,
            input_bits=shape.input_bits,
            placement=own.window,
        )
        # A front needs each point's validation: its risk, its error and its log sharpness on each fold.
        folds = [old[key] for key in old if key.rpartition(" ")[0] == name]
        score = None
        if folds:
            risk, error, log_sharpness = np.array(folds).mean(axis=0)[:3].tolist()
            score = _score(shape, math.exp(log_sharpness), risk, error)
        fit = _finalist(shape, np.array(best.weights), best.inputs, known.template.inputs, own.step)
        leader = Leader(Choice(recipe, score), rows.encoder(*recipe.encoding, own.jitter), fit)
        job.checkpoint.saved.results[f"{luts} LUTs leader"] = msgpack.encode(leader)


def _score(shape: Shape, sharpness: float, risk: float = 0, error: float = 0) -> Score:
    attempt = Attempt(shape.orders, len(shape.links), shape.weights, 0, 1 - error)
    return Score([risk], [error], [1], shape.weights, sharpness, attempt)


def _finalist(shape: Shape, weights: np.ndarray, inputs: list[int], count: int, step: float) -> Finalist:
    return Finalist(b"", from_dense(shape, weights, inputs, count).packed(), shape.arithmetic, step)
