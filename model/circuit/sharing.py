"""Finding pairs of addends that several sums have in common, so that each pair is added once."""

import heapq
from collections import defaultdict
from collections.abc import Mapping, Sequence

from .cells import TRUE, Word
from .graph import Graph
from .sums import Addend, partial_sum, signed_digits

# Pairs are sought among this many words at a time, which keeps the work linear in the inputs.
_BLOCK = 32
# A shared adder may need inverters, which the saving does not count.
_LEAST_SAVING = 2

# A word's index and a signed power of two.
_Digit = tuple[int, int]
# Two digits, scaled so that the first is positive and the smaller is 1 or -1.
_Pair = tuple[_Digit, _Digit]


def share(
    graph: Graph, words: Mapping[int, Word], units: Sequence[Mapping[int, int]]
) -> list[tuple[list[Addend], int]]:
    """For each unit, addends and a constant that make up the sum of its weights times their `words`."""
    # A word of one bit overlaps any other in one place at most.
    wide = [index for index, word in words.items() if _places(word).bit_count() > 1]
    narrow = set(words).difference(wide)
    sums = [[(words[index], weight) for index, weight in unit.items() if index in narrow] for unit in units]
    constants = [0] * len(units)
    for start in range(0, len(wide), _BLOCK):
        block = wide[start : start + _BLOCK]
        search = _Subexpressions(
            graph, [words[index] for index in block], [[unit.get(i, 0) for i in block] for unit in units]
        )
        search.run()
        for row, digits in enumerate(search.digits):
            sums[row] += [(search.words[index], weight) for index, weight in digits]
            constants[row] += search.constants[row]
    return list(zip(sums, constants, strict=True))


class _Subexpressions:
    """Greedy: the pair that takes the most bits out of the heaps becomes a new word, until none does."""

    def __init__(self, graph: Graph, words: list[Word], weights: list[list[int]]) -> None:
        self.graph, self.words = graph, words
        self.constants = [0] * len(weights)
        self.digits: list[dict[_Digit, int]] = [{} for _ in weights]
        self._places = [_places(word) for word in words]
        self._uses: dict[_Pair, dict[tuple[int, int], None]] = defaultdict(dict)
        self._queue: list[tuple[int, _Pair]] = []
        self._grown: set[_Pair] = set()
        for row, row_weights in enumerate(weights):
            for index, weight in enumerate(row_weights):
                for digit in signed_digits(weight):
                    self._insert(row, (index, digit))

    def run(self) -> None:
        self._enqueue()
        while self._queue:
            promised, pair = heapq.heappop(self._queue)
            uses = self._uses[pair] = {use: None for use in self._uses[pair] if self._holds(pair, *use)}
            saving = self._saving(pair, len(uses))
            if saving >= -promised:
                self._extract(pair, list(uses))
                self._enqueue()
            elif saving >= _LEAST_SAVING:
                heapq.heappush(self._queue, (-saving, pair))

    def _insert(self, row: int, digit: _Digit) -> None:
        places = self._places[digit[0]] * abs(digit[1])
        for other, other_places in self.digits[row].items():
            # Adding words that overlap in one place takes out no bit.
            if (places & other_places).bit_count() < 2:
                continue
            (first, a), (second, b) = (other, digit) if other < digit else (digit, other)
            if first == second and abs(a) > abs(b):
                a, b = b, a
            scale = min(abs(a), abs(b)) * (1 if a > 0 else -1)
            pair = (first, a // scale), (second, b // scale)
            self._uses[pair][row, scale] = None
            self._grown.add(pair)
        self.digits[row][digit] = places

    def _enqueue(self) -> None:
        for pair in self._grown:
            if (saving := self._saving(pair, len(self._uses[pair]))) >= _LEAST_SAVING:
                heapq.heappush(self._queue, (-saving, pair))
        self._grown.clear()

    def _holds(self, pair: _Pair, row: int, scale: int) -> bool:
        return all((index, digit * scale) in self.digits[row] for index, digit in pair)

    def _saving(self, pair: _Pair, uses: int) -> int:
        a, b = (self._places[index] * abs(digit) for index, digit in pair)
        overlap = a & b
        adders = (a | b).bit_length() - (overlap & -overlap).bit_length() + 1
        return uses * (overlap.bit_count() - 1) - adders

    def _extract(self, pair: _Pair, uses: list[tuple[int, int]]) -> None:
        word, offset = partial_sum(self.graph, [(self.words[index], digit) for index, digit in pair])
        self.words.append(word)
        self._places.append(_places(word))
        for row, scale in uses:
            if self._holds(pair, row, scale):
                for index, digit in pair:
                    del self.digits[row][index, digit * scale]
                self._insert(row, (len(self.words) - 1, scale))
                self.constants[row] += offset * scale


def _places(word: Word) -> int:
    """A mask of the bits that vary."""
    return sum(1 << place for place, bit in enumerate(word.bits) if bit > TRUE)
