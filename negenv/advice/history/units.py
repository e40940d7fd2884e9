"""Currencies and other units, as cells, headings and issues state them. Only multiples are converted."""

import re
import unicodedata
from decimal import Decimal
from functools import cache, lru_cache
from typing import NamedTuple

from negenv.errors import NegenvError
from negenv.scenarios.issues import Issue
from negenv.utils.tables.table import normalize_unicode

_MAGNITUDE_SUFFIXES = {
    **dict.fromkeys(["k", "thousand"], 10**3),
    "lakh": 10**5,
    **dict.fromkeys(["m", "mn", "mio", "million"], 10**6),
    "crore": 10**7,
    **dict.fromkeys(["bn", "billion"], 10**9),
}
_UNIT_SYNONYMS = {
    **dict.fromkeys(["percent", "pct"], "%"),
    **dict.fromkeys(["msec", "millisecond"], "ms"),
    **dict.fromkeys(["s", "sec"], "second"),
    "min": "minute",
    **dict.fromkeys(["h", "hr"], "hour"),
    "d": "day",
    "wk": "week",
    **dict.fromkeys(["mo", "mth"], "month"),
    **dict.fromkeys(["y", "yr", "annum"], "year"),
}
_UNIT_SUBSTITUTIONS = (
    (r"\bUS ?\$|\$ ?US\b|(?i:\bUS dollars?\b)", " USD "),
    (r"\bAU\$", " AUD "),
    (r"\bC\$", " CAD "),
    (r"\b([kKM])(?=\$|(?:USD|EUR|GBP|CHF)\b)", r"\1 "),
    (r"\b([KMGT])b\b", r"\1bit"),  # so that case folding does not make it a byte
    (r"(?i)\b(hour|week|month|year)ly\b", r"/\1"),
    (r"(?i)\bp\.a\b|\bannual(?:ly)?\b", "/year"),
    (r"(?i)\bper\b", "/"),
    (r"(?i)^in\b(?= )|-(?=[^\W\d])|[()\[\],.:_]", " "),
)
_TOKEN_PATTERN = re.compile(r"[A-Z]{1,2}[$¥]|[^\W_]+|\S")
_DENOMINATION_WORDS = {"cent", "ct", "pence", "000"}  # "$5" is not 5 of "USD cents"
_CURRENCY_NAMES = {"dollar": "USD", "euro": "EUR", "pound": "GBP", "yen": "JPY", "rupee": "INR", "rs": "INR"}


class Unit(NamedTuple):
    """`k$/GPU-hr` has the currency USD, the multiplier 1000, and the words `/gpu` and `/hour`."""

    currencies: frozenset[str] = frozenset()
    multiplier: int = 1
    words: frozenset[str] = frozenset()


class UnitValidator:
    """Checks the units stated for one issue. If it has no unit, the first stated currency becomes its own."""

    def __init__(self, issue: Issue) -> None:
        self._issue = issue
        self._expected = parse_issue_unit(issue)
        self._currency_source = ""

    def get_multiplier(self, *unit_texts: str) -> Decimal:
        """Return the factor from a number with `unit_texts` (most specific first) to the issue's unit."""
        units = [self.validate_unit(text) for text in unit_texts if text]
        for unit in units:
            if unit.multiplier != 1:
                return Decimal(unit.multiplier) / self._expected.multiplier
        if self._expected.multiplier != 1 and any(unit.currencies for unit in units):
            raise NegenvError(
                f"the amount has no multiplier, but the issue is in {self._get_unit_name()!r}. "
                "Write the multiplier too, or the number alone"
            )
        return Decimal(1)

    def validate_unit(self, text: str) -> Unit:
        unit = parse_unit(text, self._expected)
        has_new_currency = not unit.currencies <= self._expected.currencies
        if has_new_currency and self._currency_source:
            raise NegenvError(
                f"{text!r} is another currency than {self._currency_source!r}, which is stated earlier. "
                "Convert the amounts to one currency"
            )
        if not is_compatible(unit, self._expected) or (
            has_new_currency and not can_have_currency(self._issue)
        ):
            raise self._make_mismatch_error(text)
        if has_new_currency:
            self._expected = self._expected._replace(currencies=unit.currencies)
            self._currency_source = text
        return unit

    def _get_unit_name(self) -> str:
        return self._issue.unit or self._issue.name

    def _make_mismatch_error(self, text: str) -> NegenvError:
        if self._issue.unit or parse_issue_unit(self._issue).currencies:
            return NegenvError(
                f"{text!r} is not the issue's unit, {self._get_unit_name()!r}. Write the value in that unit"
            )
        return NegenvError(
            f"{text!r} is not the issue's unit: it has none. Remove it, or set `unit` in the scenario"
        )


def parse_issue_unit(issue: Issue) -> Unit:
    """An issue without a unit may state one in its name, such as `Term (months)`."""
    return parse_unit(issue.unit or issue.name)


def can_have_currency(issue: Issue) -> bool:
    unit = parse_unit(issue.unit)
    return bool(unit.currencies) or all(word.startswith("/") for word in unit.words)


def is_compatible(unit: Unit, expected: Unit) -> bool:
    """Return whether `unit` is `expected` or an abbreviation of it, as `$/hr` is of `USD/GPU-hour`."""
    if len(unit.currencies | expected.currencies) > max(len(expected.currencies), 1):
        return False
    if unit.currencies and (expected.words & _DENOMINATION_WORDS) - unit.words:
        return False
    # A price per token does not abbreviate a price per 1000 tokens.
    divisors = {word for word in expected.words if re.match(r"/\d", word) or word[1:] in _MAGNITUDE_SUFFIXES}
    is_rate = any(word.startswith("/") for word in unit.words)
    return unit.words <= expected.words and (not is_rate or divisors <= unit.words)


@lru_cache(maxsize=4096)
def parse_unit(text: str, expected: Unit | None = None) -> Unit:
    """`expected` resolves what is ambiguous: `$` may be any dollar, and `m` a metre or a million."""
    expected = expected or Unit()
    text = normalize_unicode(text)
    for pattern, replacement in _UNIT_SUBSTITUTIONS:
        text = re.sub(pattern, replacement, text)
    tokens = _TOKEN_PATTERN.findall(text)
    likely_currencies = [token for token in tokens if is_currency_code(token)] or sorted(expected.currencies)
    currency_by_token = {token: _find_currency(token, likely_currencies) for token in tokens}
    currencies = frozenset(currency for currency in currency_by_token.values() if currency)

    multiplier, words, is_denominator = 1, set(), False
    for token in tokens:
        word = _normalize_word(token)
        is_metre = token == "m" and not (currencies or expected.currencies)
        if currency_by_token[token]:
            continue
        if token == "/":
            is_denominator = True
        elif is_denominator:
            words.add(f"/{word}")
        elif word in _MAGNITUDE_SUFFIXES and word not in expected.words and not is_metre:
            multiplier *= _MAGNITUDE_SUFFIXES[word]
        else:
            words.add(word)
    return Unit(currencies, multiplier, frozenset(words))


def _normalize_word(token: str) -> str:
    word = token.casefold()
    singular = word.removesuffix("s") if len(word) > 2 else word
    return _UNIT_SYNONYMS.get(singular, singular)


def is_currency_code(token: str) -> bool:
    from babel.numbers import is_currency

    return len(token) == 3 and token.isupper() and is_currency(token, "en")


def _find_currency(token: str, likely_currencies: list[str]) -> str | None:
    if is_currency_code(token):
        return token
    for currency in likely_currencies:
        if _normalize_word(token) in _get_local_spellings(currency):
            return currency
    is_symbol = any(unicodedata.category(character) == "Sc" for character in token)
    return _get_international_spellings().get(_normalize_word(token), token if is_symbol else None)


@cache
def _get_international_spellings() -> dict[str, str]:
    """Map symbols such as `€` and `CA$`, and the lowercase codes of their currencies, to ISO 4217 codes."""
    from babel import Locale

    spellings = dict(_CURRENCY_NAMES)
    for code, symbol in Locale("en").currency_symbols.items():
        spellings[_normalize_word(symbol)] = code
        spellings[_normalize_word(code)] = code
    return spellings


@cache
def _get_local_spellings(currency: str) -> set[str]:
    """Return how `currency` is written in its own country, such as `$` and `dollar` for CAD."""
    from babel import Locale, UnknownLocaleError
    from babel.numbers import get_currency_name, get_currency_symbol

    if not is_currency_code(currency):
        return set()
    try:
        locale = Locale.parse(f"und_{currency[:2]}")  # an ISO 4217 code starts with its country's code
    except UnknownLocaleError:
        locale = Locale("en")
    symbol = normalize_unicode(get_currency_symbol(currency, locale)).rstrip(".")
    name = get_currency_name(currency, locale="en").split()[-1]
    return {_normalize_word(spelling) for spelling in (currency, symbol, name)}
