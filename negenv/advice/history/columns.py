"""Finds the header row of a history, and the columns of the party, the issues and their units."""

import re
from collections.abc import Sequence
from difflib import get_close_matches
from functools import lru_cache
from typing import NamedTuple

from negenv.advice.history.units import (
    UnitValidator,
    can_have_currency,
    is_compatible,
    parse_issue_unit,
    parse_unit,
)
from negenv.errors import NegenvError, add_error_context
from negenv.scenarios.issues import Issue
from negenv.utils.tables.table import Table, normalize_text, normalize_unicode, split_words

NO_COLUMN = -1
PARTY_HEADINGS = ("party", "by", "from", "who", "side", "sender", "offered by")
NOTE_WORDS = frozenset({"note", "notes", "comment", "comments", "remark", "remarks"})
_CURRENCY_WORDS = frozenset({"currency", "ccy", "curr"})
_UNIT_WORDS = frozenset({"unit", "units", "uom"})
_CODES_WITH_OTHER_MEANINGS = frozenset({"ALL", "AMD", "BOB", "CUP", "GEL", "PEN", "PHP", "SOS", "TOP"})
_CURRENCY_IN_TITLE = re.compile(r"(?i:\bin|\bcurrency)[\s:;,=\"]+([^\s,;\"]+)")


class IssueColumn(NamedTuple):
    column_index: int
    heading_unit: str  # the rest of a heading such as "Price (EUR)"
    unit_column_indices: list[int]  # the columns that state its currency or unit


class Layout(NamedTuple):
    party_index: int
    issue_columns: Sequence[IssueColumn]  # one for each issue
    other_indices: Sequence[int]  # the remaining columns that hold data


def score_header_row(texts: Sequence[str], issues: Sequence[Issue]) -> int:
    """Count the required columns that `texts` name. The best row is the header, even below a title."""
    has_party = any(normalize_text(text) in PARTY_HEADINGS for text in texts)
    named_issues = [
        issue for issue in issues if any(_remove_name(text, issue.name) is not None for text in texts)
    ]
    return has_party + len(named_issues)


def make_missing_header_error(issues: Sequence[Issue]) -> NegenvError:
    return NegenvError(
        f"there is no row of headings, such as: party,{','.join(issue.name for issue in issues)}"
    )


def resolve_layout(table: Table, issues: Sequence[Issue], has_parties: bool = True) -> Layout:
    issue_columns = _find_issue_columns(table, issues)
    used_indices = {column.column_index for column in issue_columns}
    other_indices = [
        index
        for index in range(len(table.headings))
        if index not in used_indices and any(cell.text for cell in table.get_column(index))
    ]
    party_index = NO_COLUMN
    if has_parties:
        party_index = _find_party_column(table, other_indices)
        other_indices.remove(party_index)

    _validate_title_currency(table.title, issues)

    unused_indices = []
    for index in other_indices:
        issue_indices = _find_issues_of_unit_column(table, index, issues, issue_columns)
        for issue_index in issue_indices:
            issue_columns[issue_index].unit_column_indices.append(index)
        if not issue_indices:
            unused_indices.append(index)
    return Layout(party_index, issue_columns, unused_indices)


@lru_cache(maxsize=4096)
def _compile_name_pattern(name: str) -> re.Pattern[str]:
    words = re.split(r"[ _]", normalize_unicode(name))
    return re.compile("[ _]".join(map(re.escape, words)) + r"(?![^\W_])", re.IGNORECASE)


def _remove_name(heading: str, name: str) -> str | None:
    """Return the rest of `heading` if it starts with `name`, and None otherwise."""
    if normalize_text(heading) == normalize_text(name):
        return ""
    heading = normalize_unicode(heading)
    match = _compile_name_pattern(name).match(heading)
    return heading[match.end() :].strip(" _,:") if match else None


def _find_issue_columns(table: Table, issues: Sequence[Issue]) -> list[IssueColumn]:
    # The longest name first, so that "Price cap (EUR)" goes to `Price cap` and not to `Price`.
    columns_by_name: dict[str, IssueColumn] = {}
    free_headings = dict(enumerate(table.headings))
    for issue in sorted(issues, key=lambda issue: -len(issue.name)):
        column = _find_issue_column(free_headings, issue)
        columns_by_name[issue.name] = column
        del free_headings[column.column_index]
    return [columns_by_name[issue.name] for issue in issues]


def _find_issue_column(headings: dict[int, str], issue: Issue) -> IssueColumn:
    candidates = []
    for index, heading in headings.items():
        if (rest := _remove_name(heading, issue.name)) is not None:
            candidates.append(IssueColumn(index, rest, []))
    if not candidates:
        similar_headings = get_close_matches(issue.name, headings.values(), n=1)
        hint = f". Is it {similar_headings[0]!r}?" if similar_headings else ""
        raise NegenvError(f"{issue.name} is missing{hint}")

    expected = parse_issue_unit(issue)
    matches = (
        [column for column in candidates if headings[column.column_index] == issue.name]
        or [column for column in candidates if not column.heading_unit]
        or [
            column
            for column in candidates
            if is_compatible(parse_unit(column.heading_unit, expected), expected)
        ]
        or candidates[:1]
    )
    if len(matches) > 1:
        names = " and ".join(repr(headings[column.column_index]) for column in matches[:2])
        raise NegenvError(f"{issue.name} is given twice, as {names}. Remove or rename one")
    with add_error_context(f"the heading {headings[matches[0].column_index]!r}"):
        UnitValidator(issue).validate_unit(matches[0].heading_unit)
    return matches[0]


def _find_party_column(table: Table, indices: Sequence[int]) -> int:
    for heading in PARTY_HEADINGS:
        for index in indices:
            if normalize_text(table.headings[index]) == heading:
                return index
    raise NegenvError(
        "there is no `party` that says whose offer each row is. Add it, with me or them in each row"
    )


def _find_issues_of_unit_column(
    table: Table, column_index: int, issues: Sequence[Issue], issue_columns: Sequence[IssueColumn]
) -> list[int]:
    """Return the indices of the issues whose currency or unit is in column `column_index`."""
    heading = table.headings[column_index]
    for issue_index, issue in enumerate(issues):
        rest_words = set(split_words(_remove_name(heading, issue.name) or ""))
        if rest_words and rest_words <= _CURRENCY_WORDS | _UNIT_WORDS:
            return [issue_index]

    words = set(split_words(heading))
    texts = [cell.text for cell in table.get_column(column_index) if cell.text]
    if words & _CURRENCY_WORDS or all(map(_is_currency, texts)):
        with_currency = [index for index, issue in enumerate(issues) if parse_issue_unit(issue).currencies]
        return with_currency or [index for index, issue in enumerate(issues) if can_have_currency(issue)]
    if words and words <= _UNIT_WORDS and not any(text[0].isdigit() for text in texts):
        return [
            index for index, column in enumerate(issue_columns) if column.column_index == column_index - 1
        ]
    return []


def _is_currency(text: str) -> bool:
    unit = parse_unit(text[:40])
    return bool(unit.currencies - _CODES_WITH_OTHER_MEANINGS) and not unit.words


def _validate_title_currency(title: str, issues: Sequence[Issue]) -> None:
    """Reject a title such as "All prices in EUR" if the issues have another currency."""
    expected_units = [unit for unit in map(parse_issue_unit, issues) if unit.currencies]
    for text in filter(_is_currency, _CURRENCY_IN_TITLE.findall(title)):
        is_mismatch = [not parse_unit(text, unit).currencies <= unit.currencies for unit in expected_units]
        if is_mismatch and all(is_mismatch):
            raise NegenvError(
                f"the title states the currency {text!r}, but the scenario is in "
                f"{min(expected_units[0].currencies)}. Convert the amounts, and correct the title"
            )
