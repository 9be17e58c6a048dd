"""Truth tables of up to four inputs, as 16-bit integers."""

import functools

LUT_INPUTS = 4
ALWAYS = 0xFFFF
# The tables of a LUT's own four inputs.
INPUT_TABLES: tuple[int, ...] = 0xAAAA, 0xCCCC, 0xF0F0, 0xFF00


@functools.lru_cache(1 << 14)
def composed(table: int, inputs: tuple[int, ...]) -> int:
    """The truth table of a LUT whose inputs have these truth tables."""
    cases = [ALWAYS]
    for given in inputs:
        cases = [case & ~given for case in cases] + [case & given for case in cases]
    return sum(case for index, case in enumerate(cases) if table >> index & 1)


@functools.lru_cache(1 << 14)
def essential(table: int) -> tuple[tuple[int, ...], int]:
    """The places of the inputs that matter, and the table over only those."""
    cases, places = [0], []
    for place, high in enumerate(INPUT_TABLES):
        if (table & high) >> (1 << place) != table & ~high:
            places.append(place)
            cases += [case | 1 << place for case in cases]
    return tuple(places), sum((table >> case & 1) << index for index, case in enumerate(cases))
