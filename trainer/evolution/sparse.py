"""DE of a sparse integer network, one unit's weights or one gate's thresholds at a time."""

import functools
from collections.abc import Callable
from dataclasses import dataclass, replace

import numpy as np
from msgspec import structs

from ..data.examples import Examples
from ..fit.lowering import Rounded, keeps_sign
from ..kernels import losses
from ..kernels.descent import ABOVE, INPUT, SENSE
from ..kernels.packing import padded
from ..kernels.sparse import Formats, Sums, scores_of
from ..kernels.unitwise import FACTORS, REST, UnitTask, evolve_unit
from ..kernels.variation import Population
from ..settings import Settings
from .island import Evolution, Island
from .objective import scoring_of
from .operators import blank_population, trials_for

# Generations that a unit gets before the next has its turn.
VISIT = 20
_GATE_GENERATIONS = 4
# A sweep that ends over the budget is done again, with every price this many times higher.
_DEARER = 1, 2.5, 6


@dataclass(frozen=True)
class Prices:
    """What DE pays beside the loss, in nats.

    A weight `w` costs its item of `each` times `values[w + limit]`, plus its `decays` times `w * w`. It also
    pays `change` for leaving its first value, as a threshold pays `move`, so that chance moves neither.
    """

    each: np.ndarray
    values: np.ndarray
    decays: np.ndarray
    change: float
    move: float


class SparseEvolution(Evolution):
    """Members are the weights of one structure, and then how far each of its thresholds has moved.

    A generation is one for every unit. `examples` have integer weights, of which `nat` make one nat. A
    regression's typical error is `noise`. `sample` has some rows' inputs, the same on every rank. Only
    networks that `fits` are kept.
    """

    def __init__(
        self,
        start: Rounded,
        examples: Examples,
        sample: np.ndarray,
        nat: float,
        noise: float,
        prices: Prices,
        settings: Settings,
        fits: Callable[[Rounded], bool] | None = None,
    ) -> None:
        own, task = start.integers, examples.task
        self.arithmetic = structs.replace(start.scale.arithmetic, keeps_sign=keeps_sign(own, task))
        self.literals = own.gates[..., SENSE] != 0
        self.first = np.append(own.weights, np.zeros(self.literals.sum())).astype(np.int8)
        super().__init__(settings, len(self.first), self.arithmetic.weight_range, -1)
        self.start, self.examples, self.nat, self.noise, self.prices, self.fits = (
            start,
            examples,
            nat,
            noise,
            prices,
            fits,
        )
        self.form, self.wiring = Formats.of(self.arithmetic, own.outputs), own.wiring()
        ends = self.wiring.weight_ends.tolist()
        self.parts = list(map(slice, [0, *ends], ends))
        self.reach = min(self.allowed[-1], 1 << max(self.arithmetic.feature_bits - 6, 0), 3)
        kind = losses.ENTROPY if task.classifies else losses.SQUARED
        self.objective = functools.partial(scoring_of, self.form, examples, kind, start.scale.step, noise)
        self.inputs = np.array([padded(column, np.int16) for column in examples.inputs.T])
        features = self._features(own.gates, sample.T).astype(np.int64)
        self.means = features.mean(axis=1)
        self.centred = features - np.rint(self.means).astype(np.int64)[:, None]

    def network(self, genes: np.ndarray) -> Rounded:
        own = self.start.integers
        gates, bounds = own.gates.copy(), self.arithmetic.feature_range
        moved = gates[..., ABOVE][self.literals] + genes[len(own.weights) : self.genes]
        gates[..., ABOVE][self.literals] = moved.clip(bounds[0], bounds[-1])
        return Rounded(replace(own.with_values(genes[: len(own.weights)]), gates=gates), self.start.scale)

    def measure(self, island: Island) -> None:
        members, count = island.members, len(self.start.integers.weights)
        distinct, which = np.unique(members.genes, axis=0, return_inverse=True)
        found = np.zeros(len(distinct), np.int64)
        for place, genes in enumerate(distinct):
            features = self._features(self.network(genes).integers.gates, self.inputs)
            rows = slice(len(self.examples))
            found[place] = self._losses(scores_of(self.form, self._sums(genes), features)[rows], rows).sum()
        prices = self._prices(slice(None), members.genes[:, :count].T).sum(axis=0)
        members.losses[:] = (
            self._added_up(found)[which] + prices + self._move_prices(members.genes[:, count:])
        )
        island.evaluations += len(members.losses)

    def advance(self, island: Island, generations: int) -> None:
        members, before = island.members, island.members.genes.copy()
        leader = int(members.losses.argmin())
        for dearer in _DEARER:
            self._sweep(island, leader, generations, dearer)
            if not self.fits or self.fits(self.network(members.genes[leader])):
                break
            members.genes[:] = before
        if not self.halt[0]:
            island.generation += generations
            island.evaluations += (generations + 1) * members.losses.size * len(self.wiring.weight_ends)
        self.measure(island)
        if self.fits:
            self._drop_misfits(members, leader, self.fits)

    def _drop_misfits(self, members: Population, leader: int, fits: Callable[[Rounded], bool]) -> None:
        """The best member must fit, and so must any that may leave to become another island's best."""
        count = len(members.losses) if self.settings.emigrants == "random" else self.settings.migrants
        sound = {members.genes[leader].tobytes()}
        while doubtful := [
            place
            for place in members.losses.argsort(kind="stable")[:count]
            if members.genes[place].tobytes() not in sound
        ]:
            place = doubtful[0]
            if fits(self.network(members.genes[place])):
                sound.add(members.genes[place].tobytes())
            else:
                members.genes[place], members.losses[place] = members.genes[leader], members.losses[leader]

    def _sweep(self, island: Island, leader: int, generations: int, dearer: float) -> None:
        """The members' same units are the population for each of the leader's."""
        own, genes, rule = (
            self.start.integers,
            island.members.genes,
            self.rules[island.number % len(self.rules)],
        )
        features = self._features(self.network(genes[leader]).integers.gates, self.inputs)
        scores, objective = (
            scores_of(self.form, self._sums(genes[leader]), features).T,
            self.objective(features),
        )
        longest = np.bincount(own.units).max(initial=1)
        variants = blank_population(self.settings, longest)._replace(rates=island.members.rates)
        work = self.workspace(longest)

        def value(unit: int) -> np.ndarray:
            part = self.parts[unit]
            sums = np.einsum("f,fr->r", genes[leader, part], features[own.features[part]], dtype=np.int32)
            return self.arithmetic.unit(sums)

        for output in range(own.outputs):
            rival = self._rival(scores, output)
            for term in np.flatnonzero(own.term_outputs == output):
                units = np.flatnonzero(own.unit_terms == term).tolist()
                context = np.array([scores[output], rival, *map(value, units)], np.int32)
                context[REST] -= functools.reduce(self.arithmetic.product, context[FACTORS:])
                for position, unit in enumerate(units):
                    part = self.parts[unit]
                    if self.halt[0]:
                        return
                    if not (count := part.stop - part.start):
                        continue
                    variants.genes[:, :count] = genes[:, part]
                    task = self._task(output, position, context, part, dearer)
                    evolve_unit(objective, task, rule, variants, island.random, work, generations)
                    order, best = np.arange(len(genes)), variants.losses.argmin()
                    order[[leader, best]] = best, leader
                    genes[:, part] = variants.genes[order, :count]
                    context[FACTORS + position] = value(unit)
                scores[output] = context[REST] + functools.reduce(self.arithmetic.product, context[FACTORS:])
        for gate in range(len(own.gates)):
            if not self.halt[0]:
                self._move_thresholds(island, genes[leader], gate, features, scores)

    def _task(self, output: int, position: int, context: np.ndarray, part: slice, dearer: float) -> UnitTask:
        features, means, centred = (
            self.start.integers.features[part],
            self.means / self.arithmetic.one,
            self.centred,
        )
        covariances = np.einsum("fr,gr->fg", centred[features], centred[features])
        slopes = covariances / (covariances.diagonal() + 1) * (1 - np.eye(len(features)))
        prices = self._prices(part, np.array(self.allowed), dearer)
        return UnitTask(
            output, position, context, features, prices, slopes, means[features] * (features[0] == 0)
        )

    def _move_thresholds(
        self, island: Island, genes: np.ndarray, gate: int, features: np.ndarray, scores: np.ndarray
    ) -> None:
        """Only the rows near a gate's edges can change, and each adds a known loss if the gate holds."""
        own, count, reach = self.start.integers, int(self.literals[gate].sum()), self.reach
        first, feature = len(own.weights) + int(self.literals[:gate].sum()), own.first_gate + gate
        sources, aboves, senses = (own.gates[gate, :count, field] for field in (INPUT, ABOVE, SENSE))
        # A literal holds on a row until its threshold has moved inwards by more than this.
        slacks = (self.inputs[sources, : len(self.examples)] - aboves[:, None]) * senses[:, None]
        slacks -= senses[:, None] > 0
        tightest = slacks.min(axis=0)
        near = np.flatnonzero((-reach <= tightest) & (tightest < reach))
        off, on = self._scores_without_and_with(genes, feature, features, scores, near)
        # Summed from the far corner, the rows' changes give the loss of every move at once.
        table = np.zeros((2 * reach + 1,) * count, np.int64)
        corners = tuple(reach - slacks[:, near].clip(max=reach))
        np.add.at(table, corners, self._losses(on.T, near) - self._losses(off.T, near))
        for axis in range(count):
            table = table.cumsum(axis)
        self._added_up(table.reshape(-1))

        def losses_of(moves: np.ndarray) -> np.ndarray:
            return table[tuple((reach - moves * senses).T)] + self._move_prices(moves)

        rule = self.rules[island.number % len(self.rules)]._replace(limit=self.reach + 1)
        members, rng = blank_population(self.settings, count), np.random.default_rng(island.random[0])
        moves = members.genes[:, :count]
        moves[:] = genes[first : first + count]
        moves[np.arange(1, len(moves)), rng.integers(count, size=len(moves) - 1)] = rng.integers(
            -self.reach, self.reach + 1, len(moves) - 1
        )
        members.losses[:] = losses_of(moves)
        for _ in range(_GATE_GENERATIONS):
            trials = (
                trials_for(self.settings, rule, members, count, island.random)
                .genes[:, :count]
                .clip(-self.reach)
            )
            better = (found := losses_of(trials)) < members.losses
            moves[better], members.losses[better] = trials[better], found[better]
        best = moves[members.losses.argmin()]
        has_moved = (best != genes[first : first + count]).any()
        island.members.genes[:, first : first + count] = best
        if has_moved:
            [features[feature]] = self._gates(
                self.network(genes).integers.gates[gate : gate + 1], self.inputs
            )
            scores[:, near] = np.where(features[feature, near], on, off)

    def _scores_without_and_with(
        self, genes: np.ndarray, feature: int, features: np.ndarray, scores: np.ndarray, rows: np.ndarray
    ) -> tuple[np.ndarray, np.ndarray]:
        """These rows' [output, row] scores if a gate's feature were off, and if it were on."""
        own, arithmetic, present = self.start.integers, self.arithmetic, features[feature, rows]
        states = np.array([[0], [arithmetic.one]], np.int32) - present
        change = np.zeros((own.outputs, len(rows)), np.int32)

        def values(part: slice) -> np.ndarray:
            read, weights = own.features[part], genes[part]
            sums = np.einsum("f,fr->r", weights, features[read].take(rows, axis=1), dtype=np.int32)
            return arithmetic.unit(sums + states * int(weights[read == feature].sum()))

        for term in np.unique(own.unit_terms[own.units[own.features == feature]]):
            factors = (values(self.parts[unit]) for unit in np.flatnonzero(own.unit_terms == term))
            off, on = functools.reduce(arithmetic.product, factors)
            change[own.term_outputs[term]] += on - off
        off = scores[:, rows] - change * (present > 0)
        return off, off + change

    def _gates(self, gates: np.ndarray, inputs: np.ndarray) -> list[np.ndarray]:
        one = np.int16(self.arithmetic.one)
        tests = (
            [(inputs[i] > above) == (sense > 0) for i, above, sense in gate if sense]
            for gate in gates.tolist()
        )
        return [functools.reduce(np.logical_and, own) * one for own in tests]

    def _features(self, gates: np.ndarray, inputs: np.ndarray) -> np.ndarray:
        return np.vstack(
            [np.full(inputs.shape[1], self.arithmetic.one, np.int16), inputs, *self._gates(gates, inputs)]
        )

    def _sums(self, genes: np.ndarray) -> Sums:
        halvings = np.zeros(len(self.wiring.unit_ends), np.int64)
        return Sums(*self.wiring[:4], genes[: len(self.wiring.features)].astype(np.int32), halvings)

    def _losses(self, scores: np.ndarray, rows: np.ndarray | slice) -> np.ndarray:
        """Of these rows' [row, output] scores. They are integers, whose sum is the same on any ranks."""
        labels, weights = self.examples.labels[rows], self.examples.weights[rows]
        logits = np.asfortranarray(scores) * self.start.scale.step
        nats = self.examples.task.losses(logits, labels) / self.noise**2
        return np.rint(
            nats.clip(max=losses.MAX_NATS) * weights * (losses.LOSS_ONE / losses.WEIGHT_ONE)
        ).astype(np.int64)

    def _rival(self, scores: np.ndarray, output: int) -> np.ndarray:
        """The log-sum-exp of the other outputs' logits, in the kernel's units."""
        if len(scores) == 1:
            return np.zeros(scores.shape[1])
        logits = np.delete(scores, output, axis=0) * self.start.scale.step
        top = logits.max(axis=0)
        combined = top + np.log(np.exp(logits - top).sum(axis=0))
        return np.rint(combined.clip(-500, 500) * losses.LOGIT_ONE)

    def _prices(self, part: slice, values: np.ndarray, dearer: float = 1) -> np.ndarray:
        """[weight, value] prices of this part of the weights."""
        own, values, first = (
            self.prices,
            values.astype(np.int64),
            self.first[: len(self.prices.each)][part, None],
        )
        nats = (
            dearer * own.each[part, None] * own.values[values + self.allowed.stop]
            + own.decays[part, None] * values**2
        )
        return np.rint((nats + own.change * (values != first)).clip(max=2**24) * self.nat).astype(np.int64)

    def _move_prices(self, moves: np.ndarray) -> np.ndarray:
        return np.count_nonzero(moves, axis=1) * int(self.prices.move * self.nat)

    def _added_up(self, values: np.ndarray) -> np.ndarray:
        if self.add_up:
            self.add_up(values)
        return values
