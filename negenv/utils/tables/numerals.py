"""Numbers in text, and the decimal separator of a file."""

import re
from collections.abc import Sequence
from contextlib import suppress
from decimal import Decimal
from functools import lru_cache
from typing import NamedTuple

from negenv.errors import NegenvError
from negenv.utils.tables.table import normalize_unicode

# The locales whose digit grouping is accepted, by decimal separator.
_LOCALES_BY_SEPARATOR = {".": ("en_US", "en_IN"), ",": ("de_DE",)}
_GROUP_SEPARATORS = {".": ",", ",": "."}
_SEPARATOR_NAMES = {".": "point", ",": "comma"}
_MAX_QUANTITY_LENGTH = 200

_QUANTITY_PATTERN = re.compile(
    r"""
    (?P<prefix>\D*?)
    (?P<digits>(?:(?<![^\W\d])[.,])?\d(?:[\d.,]|[ '\u2019](?=\d))*)  # in "Rs.500", the point ends the prefix
    (?:(?<=[.,])[-–]+)?  # "1.500,-" has no cents
    (?P<exponent>[eE][-+]?\d{1,3})?
    (?P<suffix>\D.*)?
    """,
    re.VERBOSE,
)
_MINUS_SIGN = re.compile(r"^[-−–]|[-−–]$")
_SUPERSCRIPT_AFTER_DIGIT = re.compile(r"\d[¹²³⁰⁴-⁹]")


class Quantity(NamedTuple):
    interpretations: dict[str, Decimal]  # the number under each decimal separator for which it is well-formed
    unit_text: str  # the text around the number

    @property
    def is_ambiguous(self) -> bool:
        return len(set(self.interpretations.values())) > 1


class DecimalSeparator(NamedTuple):
    symbol: str
    is_assumed: bool  # no cell shows it, so it is the default of the file format


class SeparatorEvidence(NamedTuple):
    location: str
    text: str
    symbol: str


@lru_cache(maxsize=4096)
def parse_quantity(text: str) -> Quantity | None:
    """Split `text` into a number and its unit. Return None if it has no well-formed number."""
    if len(text) > _MAX_QUANTITY_LENGTH or _SUPERSCRIPT_AFTER_DIGIT.search(text):
        return None
    if text.startswith("#"):  # a spreadsheet error, such as "#DIV/0!"
        return None
    match = _QUANTITY_PATTERN.fullmatch(normalize_unicode(text))
    if match is None:
        return None
    prefix, minus_count = _MINUS_SIGN.subn("", match["prefix"].strip().removeprefix("+"))
    suffix = match["suffix"] or ""
    is_parenthesized = prefix.count("(") > prefix.count(")") and ")" in suffix
    sign = -1 if minus_count or is_parenthesized else 1

    interpretations = {}
    for separator, group_separator in _GROUP_SEPARATORS.items():
        if match["exponent"] and group_separator in match["digits"]:
            continue
        number = _parse_digits(match["digits"], separator)
        if number is not None:
            interpretations[separator] = sign * number * Decimal(f"1{match['exponent'] or ''}")
    return Quantity(interpretations, f"{prefix} {suffix}".strip()) if interpretations else None


def _parse_digits(digits: str, separator: str) -> Decimal | None:
    from babel.numbers import NumberFormatError, parse_decimal

    group_separator = _GROUP_SEPARATORS[separator]
    grouped_digits, space_count = re.subn("[ '\u2019]", group_separator, digits)
    if space_count and group_separator in digits:
        return None
    grouped_digits = grouped_digits.removesuffix(separator)
    for locale in _LOCALES_BY_SEPARATOR[separator]:
        with suppress(NumberFormatError, ArithmeticError):
            return parse_decimal(grouped_digits, locale, strict=True)
    return None


def infer_decimal_separator(evidence: Sequence[SeparatorEvidence]) -> DecimalSeparator | None:
    """Return the separator on which all `evidence` agrees, or None if there is no evidence."""
    if not evidence:
        return None
    first, *others = evidence
    for other in others:
        if other.symbol != first.symbol:
            raise NegenvError(
                f"{other.location}: {other.text!r} implies a decimal {_SEPARATOR_NAMES[other.symbol]}, but "
                f"{first.text!r} ({first.location}) implies a decimal {_SEPARATOR_NAMES[first.symbol]}. "
                "Use one decimal separator in the whole file"
            )
    return DecimalSeparator(first.symbol, is_assumed=False)


def format_number(number: Decimal) -> str:
    return repr(float(number)).removesuffix(".0")
