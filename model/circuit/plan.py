"""A whole network as a circuit: features, sums, saturation, products and the choice of class."""

import functools
import itertools
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from operator import and_, mul, xor

from ..arithmetic import input_one, signed_bits
from ..features import Feature, Flag, Gate, One, Scaled, Threshold
from ..network import Network
from .graph import FALSE, STAGE_TIME, TRUE, Graph, Word
from .sharing import share
from .sums import span, weighted_sum

# Scores compared one after another need one inverted copy between them, and in a tree one for each pair.
# Runs of this length, joined by a tree, save most of those LUTs and add little latency.
_RUN = 5


@dataclass(frozen=True)
class Circuit:
    """A network as cells, from its inputs to its scores and its class.

    Where the network `decides_by_signs`, the score is only the sign of the reference's: -1, 0 or 1.
    """

    graph: Graph
    inputs: list[Word]
    scores: list[Word]
    winner: list[int]

    @property
    def results(self) -> list[int]:
        return [*(bit for score in self.scores for bit in score.bits), *self.winner]

    @property
    def stages(self) -> int:
        return max(-(-max(map(self.graph.ready, self.results)) // STAGE_TIME), 1)

    @property
    def luts(self) -> int:
        return self.graph.luts(self.results)


def plan(network: Network) -> Circuit:
    graph, inputs, features = _front(network)
    scores = _scores(graph, network, features[1:])
    graph.claim(bit for score in scores for bit in score.bits)
    graph.name = "winner"
    if network.classes > 2:
        winner = _argmax(graph, scores)
    else:
        winner = [_exceeds(graph, scores[0], 0)] if network.task.classifies else []
    return Circuit(graph, inputs, scores, winner)


def feature_luts(network: Network) -> int:
    """What the comparators and gates of the features that have a weight take."""
    graph, _, features = _front(network)
    return len(graph.usage([bit for number in network.read_features for bit in features[number].bits]).cells)


def _front(network: Network) -> tuple[Graph, list[Word], list[Word]]:
    """A new graph, with the inputs and the features."""
    graph, flags = Graph(), set(network.flags)
    inputs = [_input(graph, network, place in flags) for place in range(network.inputs)]
    graph.name = "link"
    passes = functools.cache(lambda bit: _exceeds(graph, inputs[bit.input], bit.above))
    return graph, inputs, [_feature(graph, network, feature, inputs, passes) for feature in network.features]


def _input(graph: Graph, network: Network, is_flag: bool) -> Word:
    if is_flag or network.input_bits == 1:
        return _flag(input_one(network.input_bits), graph.port())
    bounds = network.input_range
    return Word.of([graph.port() for _ in range(network.input_bits)], bounds[0], bounds[-1])


def _flag(one: int, bit: int) -> Word:
    return Word.of([FALSE] * (one.bit_length() - 1) + [bit], one * (bit == TRUE), one * (bit != FALSE))


def _feature(
    graph: Graph,
    network: Network,
    feature: Feature,
    inputs: Sequence[Word],
    passes: Callable[[Flag | Threshold], int],
) -> Word:
    """Each kind of feature, lowered to wires and LUTs. `passes` gives the bit of a flag or a threshold."""
    one = network.arithmetic.one
    match feature:
        case One():
            return Word.constant(one)
        case Scaled():
            word, shift = inputs[feature.input], feature.shift
            return Word.of(
                word.extended(network.input_bits + 1)[shift:], word.low >> shift, word.high >> shift
            )
        case Flag() | Threshold():
            return _flag(one, passes(feature))
        case Gate():
            return _flag(one, graph.table(feature.table, [passes(bit) for bit in feature.bits]))


def _exceeds(graph: Graph, word: Word, threshold: int) -> int:
    if not word.low <= threshold < word.high:
        return int(threshold < word.low)
    above = FALSE
    for place, bit in enumerate(word.bits):
        # The sign bit counts the other way round.
        is_sign = place == len(word.bits) - 1
        both = (threshold >> place & 1) != is_sign
        above = graph.gate(lambda a, b, both=both: a & b if both else a | b, above, bit ^ is_sign)
    return above


def _scores(graph: Graph, network: Network, words: list[Word]) -> list[Word]:
    arithmetic = network.arithmetic
    # A unit of zeros silences its term, whose other units then must not attract shared adders.
    units = [
        unit if term.is_live else {} for terms in network.outputs for term in terms for unit in term.units
    ]
    rows = [[unit.get(feature, 0) for feature in range(1, len(words) + 1)] for unit in units]
    graph.name = "shared"
    sums = iter(zip(units, rows, share(graph, words, rows), strict=True))

    def next_sum(output: int, position: int) -> Word:
        graph.name = f"score{output}_unit{position}"
        unit, row, (addends, constant) = next(sums)
        bias = unit.get(0, 0) * arithmetic.one
        return weighted_sum(graph, addends, bias + constant, *span(list(zip(words, row, strict=True)), bias))

    def narrowed(word: Word, shift: int, bounds: range) -> Word:
        return _narrow(graph, word, shift, bounds, arithmetic.keeps_sign)

    if network.decides_by_signs:
        return [_sign_of_product(graph, [next_sum(0, position) for position in range(len(units))])]
    scores = []
    for output, terms in enumerate(network.outputs):
        addends, positions, finest = [], itertools.count(), max(term.shift for term in terms)
        for number, term in enumerate(terms):
            product, *factors = [
                narrowed(next_sum(output, next(positions)), arithmetic.unit_shift, arithmetic.unit_range)
                for _ in term.units
            ]
            graph.name = f"score{output}_term{number}"
            for factor in factors:
                product = narrowed(
                    _multiply(graph, product, factor), arithmetic.product_shift, arithmetic.product_range
                )
            addends.append((product, 1 << finest - term.shift))
        graph.name = f"score{output}_total"
        scores.append(
            _narrow(graph, weighted_sum(graph, addends, 0, *span(addends)), finest, network.score_range)
        )
    return scores


def _sign_of_product(graph: Graph, factors: Sequence[Word]) -> Word:
    graph.name = "sign"
    nonzero = graph.any(graph.any(factor.bits) ^ 1 for factor in factors) ^ 1
    negative = graph.fold(xor, [factor.bits[-1] for factor in factors], FALSE)
    return Word.of([nonzero, graph.select(nonzero, negative, FALSE) if len(factors) > 1 else negative], -1, 1)


def _narrow(graph: Graph, word: Word, shift: int, bounds: range, keeps_sign: bool = False) -> Word:
    if keeps_sign and shift and word.high > 0:
        plain = _narrow(graph, word, shift, bounds)
        vanishes = graph.gate(and_, _exceeds(graph, word, 0), _exceeds(graph, plain, 0) ^ 1)
        lowest, *others = plain.extended(len(plain.bits) + 1)
        return Word.of([graph.any([lowest, vanishes]), *others], plain.low, max(plain.high, 1))
    width = signed_bits(bounds)
    low, high = word.low >> shift, word.high >> shift
    bits = word.extended(max(len(word.bits), shift + width))[shift:]
    if low in bounds and high in bounds:
        return Word.of(bits, low, high)
    sign, excess = bits[-1], bits[width - 1 : -1]
    overflow = graph.any(graph.gate(xor, bit, sign) for bit in excess[3:])
    overflow = graph.any([overflow, graph.gate(_differ, sign, *excess[:3])])
    saturated = [*(graph.select(overflow, sign ^ 1, bit) for bit in bits[: width - 1]), sign]
    return Word.of(saturated, *(min(max(end, bounds[0]), bounds[-1]) for end in (low, high)))


def _differ(first: int, *others: int) -> int:
    difference = 0
    for other in others:
        difference |= first ^ other
    return difference


def _multiply(graph: Graph, a: Word, b: Word) -> Word:
    """One row of adders for each bit of the narrower word, which switches that row on."""
    a, b = sorted((a, b), key=lambda word: -sum(bit > TRUE for bit in word.bits))
    corners = [x * y for x in (a.low, a.high) for y in (b.low, b.high)]
    low, high = min(corners), max(corners)
    if b.low == b.high:
        return weighted_sum(graph, [(a, b.low)], 0, low, high)
    if small := graph.look_up(mul, [a, b]):
        return small
    zeros = next((place for place, bit in enumerate(a.bits) if bit != FALSE), 0)
    total, most = Word.constant(0), 0
    for row, enable in enumerate(b.bits):
        if enable == FALSE:
            continue
        subtracts, most = row == len(b.bits) - 1, most + (1 << row)
        ends = (low, high) if subtracts else (min(a.low, 0) * most, max(a.high, 0) * most)
        width = signed_bits(range(ends[0], ends[1] + 1))
        kept, addend = total.extended(width), a.extended(max(width - row, 0))[zeros:]
        if total.low == total.high and not subtracts:
            upper = [graph.select(enable, bit, FALSE) for bit in addend]
        else:
            # x - y is ~(~x + y), and the row before gives ~x free.
            left = [bit ^ subtracts for bit in kept[row + zeros :]]
            upper = [bit ^ subtracts for bit in graph.add(left, addend, enable=enable)[:-1]]
        total = Word.of([*kept[: row + zeros], *upper], *ends)
    return Word.of(total.extended(signed_bits(range(low, high + 1))), low, high)


def _argmax(graph: Graph, scores: Sequence[Word]) -> list[int]:
    index_bits = (len(scores) - 1).bit_length()
    entries = [
        (score, [index >> place & 1 for place in range(index_bits)]) for index, score in enumerate(scores)
    ]
    run = _RUN
    while len(entries) > 1:
        leaders = []
        for start in range(0, len(entries), run):
            best, *rivals = entries[start : start + run]
            for rival in rivals:
                best = _better(graph, best, rival)
            leaders.append(best)
        entries, run = leaders, 2
    return entries[0][1]


def _better(
    graph: Graph, first: tuple[Word, list[int]], second: tuple[Word, list[int]]
) -> tuple[Word, list[int]]:
    """The score and index of the higher. A tie goes to `first`."""
    (a, a_index), (b, b_index) = first, second
    if b.high <= a.low or b.low > a.high:
        return first if b.high <= a.low else second
    width = max(len(a.bits), len(b.bits))
    a_bits, b_bits = a.extended(width), b.extended(width)
    # With both sign bits flipped, b + ~a carries exactly when b > a. Carries take no LUT.
    left, right = [*b_bits[:-1], b_bits[-1] ^ 1], [*(bit ^ 1 for bit in a_bits[:-1]), a_bits[-1]]
    wins = graph.add_either_way(left, right)[-1]
    bits = [graph.select(wins, *pair) for pair in zip(b_bits, a_bits, strict=True)]
    index = [graph.select(wins, *pair) for pair in zip(b_index, a_index, strict=True)]
    return Word.of(bits, max(a.low, b.low), max(a.high, b.high)), index
