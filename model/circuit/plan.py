"""A whole network as a circuit: features, sums, products and the choice of class."""

from collections.abc import Iterator
from typing import NamedTuple

from ...support.errors import InputError
from ..features import Bit, Flag, Gate, GateBit, Scaled, Threshold, Wire, simple_features
from ..network import Network
from .cells import Word, varying_bits
from .circuit import Circuit
from .comparing import argmax, at_least
from .form import DEFAULT_FORM, FrozenForm
from .graph import Graph
from .inputs import RowBits
from .mapping import mapped
from .products import multiplied, narrowed, sign_of_product
from .sharing import share
from .sums import Addend, reaches, span, weighted_sum


def plan(network: Network, form: FrozenForm = DEFAULT_FORM) -> Circuit:
    if not (form.scores or network.task.classifies):
        raise InputError("a regression's score is its answer; leave out --no-scores")
    graph = Graph(form.saves_luts)
    sums = _unit_sums(graph, network, _features(graph, network, form))
    if network.decides_by_signs:
        scores, winner = _by_signs(graph, list(sums), form)
    else:
        totals = [_total(graph, network, output, sums) for output in range(len(network.outputs))]
        scores, winner = _by_scores(graph, network, totals, form)
    scores = scores if form.scores else []
    cells = mapped(graph, [*(bit for score in scores for bit in score.bits), *winner])
    return Circuit(form, graph.ports, cells, scores, winner)


def feature_luts(network: Network, form: FrozenForm = DEFAULT_FORM) -> int:
    """What the features that have a weight take."""
    graph = Graph(form.saves_luts)
    words = _features(graph, network, form).values()
    return sum(len(cell.outputs) for cell in mapped(graph, [bit & ~1 for word in words for bit in word.bits]))


def _features(graph: Graph, network: Network, form: FrozenForm) -> dict[int, Word]:
    """Each feature that has a weight, but for the constant one."""
    graph.name, row, one = "feature", RowBits(graph, network, form.raw), network.arithmetic.one
    needed = {number: network.features[number] for number in network.needed_features if number}
    # An input is scaled once, down to the lowest bit that anything reads.
    lowest: dict[int, int] = {}
    for part in simple_features(list(needed.values())):
        if isinstance(part, Bit | Scaled):
            place = part.place if isinstance(part, Bit) else part.shift
            lowest[part.input] = min(place, lowest.get(part.input, place))
    bits: dict[int, int] = {}

    def bit_of(part: GateBit | Gate) -> int:
        match part:
            case Wire():
                return bits[part.feature]
            case Bit():
                word = row.top(part.input, lowest[part.input])
                return word.bits[min(part.place - lowest[part.input], len(word.bits) - 1)]
            case Flag() | Threshold():
                return row.exceeds(part.input, part.above)
            case Gate():
                return graph.table(part.table, [bit_of(bit) for bit in part.bits])

    words, read = {}, set(network.read_features)
    for number, feature in needed.items():
        if isinstance(feature, Scaled):
            shift = lowest[feature.input]
            words[number] = row.top(feature.input, shift).shifted(feature.shift - shift)
        elif isinstance(feature, Flag | Threshold | Gate):
            bits[number] = bit_of(feature)
            if number in read:
                words[number] = Word.flag(bits[number], one)
    return words


class _Sum(NamedTuple):
    """Addends and a constant that are not yet added up, their range, and the shift that their sum is due."""

    name: str
    addends: list[Addend]
    constant: int
    low: int
    high: int
    shift: int = 0

    def word(self, graph: Graph, less: int = 0, unread: int = 0) -> Word:
        graph.name = self.name
        return weighted_sum(
            graph, self.addends, self.constant - less, self.low - less, self.high - less, unread
        )

    def is_positive(self, graph: Graph) -> int:
        """After its shift. That needs only the carries."""
        graph.name, constant = self.name, self.constant
        return reaches(
            graph, self.addends, (1 << self.shift) - constant, self.low - constant, self.high - constant
        )


def _unit_sums(graph: Graph, network: Network, words: dict[int, Word]) -> Iterator[_Sum]:
    # A unit of zeros silences its term, whose other units then must not attract shared adders.
    named = [
        (f"score{output}_unit{position}", unit)
        for output, terms in enumerate(network.outputs)
        for position, unit in enumerate(unit if term.is_live else {} for term in terms for unit in term.units)
    ]
    graph.name = "shared"
    shared = share(graph, words, [unit for _, unit in named])
    for (name, unit), (addends, constant) in zip(named, shared, strict=True):
        bias = unit.get(0, 0) * network.arithmetic.one
        ends = span([(words[feature], weight) for feature, weight in unit.items() if feature], bias)
        yield _Sum(name, addends, bias + constant, *ends)


def _by_signs(graph: Graph, sums: list[_Sum], form: FrozenForm) -> tuple[list[Word], list[int]]:
    if len(sums) == 1 and not form.scores:
        return [], [sums[0].is_positive(graph)]
    sign = sign_of_product(graph, [each.word(graph) for each in sums])
    nonzero, negative = sign.extended(2)
    return [sign], [graph.select(negative, 0, nonzero)]


def _total(graph: Graph, network: Network, output: int, sums: Iterator[_Sum]) -> _Sum:
    """An output's score, but for its last addition."""
    arithmetic, terms = network.arithmetic, network.outputs[output]
    shift, bounds, keeps_sign = arithmetic.unit_shift, arithmetic.unit_range, arithmetic.keeps_sign
    addends, finest = [], max(term.shift for term in terms)
    for number, term in enumerate(terms):
        units = [next(sums) for _ in term.units]
        only = units[0]
        is_plain = only.low >> shift in bounds and only.high >> shift in bounds and not (keeps_sign and shift)
        if len(terms) == len(units) == 1 and is_plain:
            return only._replace(shift=shift + finest)
        product, *factors = [
            narrowed(graph, unit.word(graph, unread=shift * (not keeps_sign)), shift, bounds, keeps_sign)
            for unit in units
        ]
        graph.name = f"score{output}_term{number}"
        for factor in factors:
            product = multiplied(graph, product, factor)
            product = narrowed(graph, product, arithmetic.product_shift, arithmetic.product_range, keeps_sign)
        addends.append((product, 1 << finest - term.shift))
    return _Sum(f"score{output}_total", addends, 0, *span(addends), finest)


def _by_scores(
    graph: Graph, network: Network, totals: list[_Sum], form: FrozenForm
) -> tuple[list[Word], list[int]]:
    if network.classes == 2 and not form.scores:
        return [], [totals[0].is_positive(graph)]
    # Scores that are only compared may all move alike, and from zero up they need no sign.
    floor = 0
    if not form.scores:
        low, high = (
            min(each.low >> each.shift for each in totals),
            max(each.high >> each.shift for each in totals),
        )
        floor = low * ((high - low).bit_length() < varying_bits(low, high) or low > 0)
    scores = [each.word(graph, floor << each.shift, each.shift).shifted(each.shift) for each in totals]
    if form.scores:
        graph.claim(bit for score in scores for bit in score.bits)
    graph.name = "winner"
    if network.classes > 2:
        return scores, argmax(graph, scores)
    return scores, [at_least(graph, scores[0], 1)] if network.task.classifies else []
