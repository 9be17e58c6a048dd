"""Comparisons with constants, and the choice of the highest score."""

import itertools
from collections.abc import Sequence
from functools import partial

from .cells import FALSE, TRUE, Word
from .graph import Graph
from .truth import LUT_INPUTS

# Scores compared one after another on chains need one inverted copy between them, and in a tree one for each
# pair. Runs of this length, joined by a tree, save most of those LUTs and add little latency.
_RUN = 5
# Beyond this, a priority encoder of cascades is slower than a tournament, and no smaller.
_MOST_CASCADED = 16

# A bit, and the answer that it gives when it is set, whatever the weaker ones say.
_Override = tuple[int, bool]
# A score, and the bits of its class.
_Entry = tuple[Word, list[int]]


def at_least(graph: Graph, word: Word, least: int) -> int:
    if not word.low < least <= word.high:
        return int(least <= word.low)
    width = len(word.bits)
    wanted = [bool(least + (1 << width - 1) >> place & 1) for place in range(width)]
    # The highest bit that differs from the constant's decides.
    overrides = [(bit ^ one, not one) for bit, one in zip(word.unsigned(width), wanted, strict=True)]
    return _cascade(graph, overrides[::-1], True)


def _cascade(graph: Graph, overrides: Sequence[_Override], otherwise: bool) -> int:
    """The answer of the first override whose bit is set. Every LUT but the last takes in three more bits."""
    live: list[_Override] = []
    for bit, answer in overrides:
        if bit == TRUE:
            otherwise = answer
            break
        live += [(bit, answer)] * (bit != FALSE)
    while live and live[-1][1] == otherwise:
        live.pop()
    steps: list[_Override] = []
    for answer, run in itertools.groupby(live, key=lambda override: override[1]):
        # Four bits with one answer are joined apart, which is faster, and other cascades may share that LUT.
        bits = [bit for bit, _ in run]
        while len(bits) >= LUT_INPUTS:
            steps.append((graph.any(bits[:LUT_INPUTS]), answer))
            del bits[:LUT_INPUTS]
        steps += [(bit, answer) for bit in bits]
    if not steps:
        return int(otherwise)
    result = steps.pop()[0] ^ otherwise
    while steps:
        bits, answers = zip(*steps[:-LUT_INPUTS:-1], strict=True)
        del steps[1 - LUT_INPUTS :]
        result = graph.gate(partial(_overridden, answers), result, *bits)
    return result


def _overridden(answers: Sequence[bool], result: int, *tables: int) -> int:
    for answer, table in zip(answers, tables, strict=True):
        result = result | table if answer else result & ~table
    return result


def argmax(graph: Graph, scores: Sequence[Word]) -> list[int]:
    """The bits of the highest score's index. A tie goes to the lowest."""
    places = range((len(scores) - 1).bit_length())
    columns = _telling_columns(scores)
    if len(columns) == 1 and len(scores) <= _MOST_CASCADED:
        flags = columns[0][1]
        return [
            _cascade(graph, [(flag, bool(index >> place & 1)) for index, flag in enumerate(flags)], False)
            for place in places
        ]
    entries = [(score, [index >> place & 1 for place in places]) for index, score in enumerate(scores)]
    run = _RUN if graph.saves_luts else 2
    while len(entries) > 1:
        leaders = []
        for start in range(0, len(entries), run):
            best, *rivals = entries[start : start + run]
            for rival in rivals:
                best = _better(graph, best, rival)
            leaders.append(best)
        entries, run = leaders, 2
    return entries[0][1]


def _telling_columns(scores: Sequence[Word]) -> list[tuple[int, tuple[int, ...]]]:
    """Each place at which the unsigned scores may differ, with every score's bit there."""
    width = max(len(score.bits) for score in scores)
    columns = zip(*(score.unsigned(width) for score in scores), strict=True)
    return [(place, column) for place, column in enumerate(columns) if len(set(column)) > 1]


def _better(graph: Graph, first: _Entry, second: _Entry) -> _Entry:
    """The score and index of the higher. A tie goes to `first`."""
    (a, a_index), (b, b_index) = first, second
    if b.low > a.high:
        return second
    if b.high <= a.low or not (columns := _telling_columns([a, b])):
        return first
    places, pairs = zip(*columns, strict=True)
    a_bits, b_bits = zip(*pairs, strict=True)
    # b + ~a carries exactly when b > a.
    wins = graph.add(b_bits, [bit ^ 1 for bit in a_bits], unread=len(places))[-1]
    best = [graph.select(wins, *pair[::-1]) for pair in pairs[:-1]] + [graph.any(pairs[-1])]
    if len(places) == 2:
        # This fits one LUT without waiting for the comparison.
        best[0] = graph.gate(lambda a0, a1, b0, b1: a0 & (a1 | ~b1) | b0 & (b1 | ~a1), *a_bits, *b_bits)
    bits = list(a.unsigned(max(len(a.bits), len(b.bits))))
    for place, bit in zip(places, best, strict=True):
        bits[place] = bit
    bits[-1] ^= 1
    index = [graph.select(wins, *pair) for pair in zip(b_index, a_index, strict=True)]
    return Word.of(bits, max(a.low, b.low), max(a.high, b.high)), index
