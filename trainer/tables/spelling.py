"""The spellings of numbers, dates, names and missing values. Patterns suit both `re` and Polars."""

import re
import unicodedata

SPREADSHEET_ERRORS = ("#N/A", "#NA", "#DIV/0!", "#VALUE!", "#REF!", "#NAME?", "#NUM!", "#NULL!")
NEVER_A_VALUE = frozenset({"", "?", "nan", "NaN", "NAN", "<NA>", "\\N", *SPREADSHEET_ERRORS})
MISSING_TEXT = NEVER_A_VALUE | {"NA", "N/A", "n/a", "N.A.", "n.a.", "null", "NULL", "Null"}
# In lower case. Among words, "none" and "-" are categories like any other.
MISSING_NUMBER = frozenset(
    {text.lower() for text in MISSING_TEXT}
    | {"none", "nil", "missing", "-nan", ".", "-", "--", "---", "\N{EN DASH}", "\N{EM DASH}"}
)

CURRENCY = "[$€£¥]"
_SIGN = "[-+\N{MINUS SIGN}]?"
_NUMBER = re.compile(
    rf"\(?{_SIGN}{CURRENCY}? ?(\d+([.,'\s]\d{{3}})*(\.\d*|,\d+)?|[.,]\d+)(e[-+]?\d+)? ?(%|{CURRENCY})?[-)]?"
    rf"|{_SIGN}inf(inity)?|0x[0-9a-f]+",
    re.IGNORECASE,
)
_ZERO = "0+(?:[.,]0*)?(?:[eE][-+]?0+)?"
_SIGNED_ZERO = re.compile(rf"{_SIGN}({_ZERO})-?|\(({_ZERO})\)")

_MONTH = r"(jan|feb|mar|apr|may|jun|jul|aug|sep|oct|nov|dec)[a-z]*\.?"
_CLOCK = r"\d{1,2}:\d\d(:\d\d)?([.,:]\d+)? ?([ap]m)?"
_DATE = (
    r"\d{4}[-/.]\d\d?[-/.]\d\d?|\d\d?[-/.]\d\d?[-/.]\d{4}|\d\d?/\d\d?/\d\d|\d\d[-.]\d\d[-.]\d\d"
    rf"|\d\d?[-. ]+{_MONTH}[-, ]+\d{{2,4}}|{_MONTH} +\d\d?,? +(\d{{4}}|{_CLOCK})|\d{{8}}T\d{{4,6}}"
)
_TIMESTAMP = re.compile(rf"\[?(([a-z]{{3,9}},? )?({_DATE})([T_, ].*|Z)?|{_CLOCK}(Z|[-+][\d:]+)?)\]?", re.I)
_WRAPPED_NUMBER = re.compile(
    r"[-+<>~]?[\d.,]+ ?([^\d\s.,]\D{0,7}|[dD][-+]\d+)|.*([=>]|[A-Za-z]:) ?[-+]?[\d.]+\D{0,8}"
)
_UNPRINTABLE = re.compile(r"\x1b\[[0-9;]*m|[\ufeff\u200b]")
_BLANKS = re.compile(r"[\x00-\x1f\x7f-\xa0\u2028\u2029]+")


def is_number(cell: str) -> bool:
    """Whether the cell is a number in any locale."""
    return _NUMBER.fullmatch(cell) is not None


def wraps_number(cell: str) -> bool:
    """Whether the cell is a reading with some text attached, such as 12 kg or ax=0.5."""
    return _WRAPPED_NUMBER.fullmatch(cell) is not None


def unsigned_zero(cell: str) -> str:
    """The cell, with -0.0 as 0.0: rounding leaves a sign that means nothing."""
    return found[1] or found[2] if (found := _SIGNED_ZERO.fullmatch(cell)) else cell


def is_timestamp(cell: str) -> bool:
    return _TIMESTAMP.fullmatch(cell) is not None


def as_float(cell: str) -> float | None:
    try:
        return None if "_" in cell else float(cell)
    except ValueError:
        return None


def tidy(cell: str) -> str:
    """The cell on one line, without padding, single quotes or colour codes, and with accents composed."""
    if not (cell.isascii() and cell.isprintable()):
        cell = unicodedata.normalize("NFC", _BLANKS.sub(" ", _UNPRINTABLE.sub("", cell)))
    cell = cell.strip()
    return cell[1:-1].strip() if len(cell) > 1 and cell[0] == cell[-1] == "'" else cell


def name_key(name: str) -> str:
    """Equal for column names that differ only in case, padding or what stands between their words."""
    return re.sub(r"[\s_]+|^#(?=.)", "", unicodedata.normalize("NFKC", tidy(name)).casefold())


def value_key(value: str) -> str:
    """Equal for values that may be one value spelled in two ways: Yes and yes, 1 and 1.0, ok and ok."""
    folded = " ".join(unicodedata.normalize("NFKC", unsigned_zero(tidy(value))).casefold().split())
    if plain := re.fullmatch(r"\+?(-?)0*(\d+)(?:[.,](\d*?)0*)?", folded):
        return f"{plain[1]}{plain[2]}.{plain[3] or ''}"
    return folded.removesuffix(".") or folded
