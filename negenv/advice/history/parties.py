"""Decides whose offer each row is, and which counterparty it belongs to."""

import re
from collections.abc import Sequence
from difflib import get_close_matches

from negenv.advice.history.columns import NOTE_WORDS, Layout
from negenv.errors import NegenvError
from negenv.utils.tables.table import Table, normalize_text, split_words

_OWN_NAMES = frozenset({"me", "us", "we", "i", "mine", "myself", "ours", "self"})
_OPPONENT_NAMES = frozenset({"them", "they", "theirs", "other", "opponent"})
_COUNTERPARTY_WORDS = {
    "vendor", "supplier", "seller", "provider", "bidder", "contractor", "counterparty", "counterpart",
    "opponent", "buyer", "customer", "client", "consumer",
}  # fmt: skip
_ORGANIZATION_WORDS = {"company", "firm", "organization", "organisation", "partner", "dealer", "account"}
_IDENTIFIER_WORDS = frozenset({"name", "id", "code", "no", "number", "#"})
_LEGAL_FORMS = {
    "inc", "llc", "ltd", "limited", "corp", "corporation", "co", "plc", "gmbh", "ag", "sa", "sas", "bv", "nv",
    "oy", "ab", "pty",
}  # fmt: skip
# Headings, and words in cells, that show that a column of short texts does not hold names.
_ATTRIBUTE_HEADINGS = {
    "status", "stage", "channel", "region", "location", "incoterm", "incoterms", "tier", "plan", "type",
    "support", "warranty", "color", "colour",
}  # fmt: skip
_COMMON_WORDS = {
    "yes", "no", "y", "n", "true", "false", "none", "na", "ok", "tbd", "tbc", "low", "medium", "high",
    "basic", "standard", "premium", "included", "excluded", "free", "initial", "opening", "first", "second",
    "third", "last", "final", "best", "latest", "new", "old", "revised", "revision", "updated", "improved",
    "draft", "offer", "offered", "quote", "quoted", "bid", "ask", "counter", "counteroffer", "countered",
    "proposal", "reply", "response", "bafo", "list", "discount", "open", "closed", "pending", "sent",
    "received", "accepted", "rejected", "declined", "expired", "superseded", "approved", "current", "firm",
    "email", "mail", "phone", "call", "meeting", "chat", "portal", "verbal", "written", "monthly",
    "quarterly", "annual", "annually", "yearly", "upfront", "gold", "silver", "bronze", "waived", "question",
    "pushback", "concession", "deadline", "and",
}  # fmt: skip
_NUMBER_OR_REFERENCE = re.compile(r"\b\w?\d|\d\d|^#")  # such as "2 years", "v2" or "RFQ1043"
_MIN_TYPO_SIMILARITY = 0.8
_MAX_NAME_WORDS = 4
_MAX_NAMES_SHOWN = 5


def read_ownership(table: Table, party_index: int, role: str) -> list[bool]:
    """Return, for each row, whether it is the user's offer. The opponent has any one name unlike `role`."""
    is_own_by_row = []
    for row in table.rows:
        text = row.get_cell(party_index).text
        name = _normalize_party(text)
        is_own = _is_own_name(text, role)
        resembles_role = name not in _OPPONENT_NAMES and get_close_matches(
            name, [normalize_text(role)], cutoff=_MIN_TYPO_SIMILARITY
        )
        if not name:
            raise NegenvError(
                f"{table.locate_cell(row, party_index)}: the cell is empty. Write {role}, me or them, "
                "or remove the row if it is not an offer, such as a total or a row of units"
            )
        if not is_own and (name == "you" or resembles_role):
            raise NegenvError(
                f"{table.locate_cell(row, party_index)}: whose offer is {text!r:.80}? "
                f"Write {role} or me for yours, and them for theirs"
            )
        is_own_by_row.append(is_own)
    return is_own_by_row


def group_rows(
    table: Table, layout: Layout, is_own_by_row: Sequence[bool], role: str
) -> tuple[int | None, dict[str | None, list[int]]]:
    """Return the column that names several counterparties, and the row indices for each name.

    With one counterparty, the column and the name are None.
    """
    indices = [
        index
        for index in layout.other_indices
        if _is_name_heading(set(split_words(table.headings[index])), _COUNTERPARTY_WORDS)
    ]
    for index in [*indices, layout.party_index]:
        names = _get_distinct_names([cell.text for cell in table.get_column(index)], role)
        if len(names) < 2:
            continue
        if index == layout.party_index and len(names) == 2 and not any(is_own_by_row):
            raise _make_counterparties_error(table, index, names, f"If one is you, write {role} or me")
        return index, _assign_members(table, index, names, is_own_by_row)
    return None, {None: list(range(len(table.rows)))}


def _assign_members(
    table: Table, column_index: int, names: Sequence[str], is_own_by_row: Sequence[bool]
) -> dict[str | None, list[int]]:
    """A row of the user's that has no name answers the rows just above it, if they all have the same."""
    names_by_key = {_get_name_key(name): name for name in names}
    row_indices: dict[str | None, list[int]] = {name: [] for name in names}
    unanswered_names: set[str] = set()
    for row_index, (row, is_own) in enumerate(zip(table.rows, is_own_by_row, strict=True)):
        name = names_by_key.get(_get_name_key(row.get_cell(column_index).text))
        if name is None and is_own and len(unanswered_names) == 1:
            (name,) = unanswered_names
        if name is None:
            raise NegenvError(
                f"{table.locate_cell(row, column_index)}: the history has several counterparties, so which "
                "does this row belong to? Name it in a `vendor` column, in every row"
            )
        row_indices[name].append(row_index)
        unanswered_names = set() if is_own else unanswered_names | {name}
    for name, indices in row_indices.items():
        if all(is_own_by_row[index] for index in indices):
            raise NegenvError(
                f"the column {table.get_column_name(column_index)!r} has {name!r:.60} only in your own rows. "
                "If it is you, write the counterparty's name there. If it has not answered, remove those rows"
            )
    return row_indices


def validate_single_counterparty(
    table: Table, party_index: int, other_indices: Sequence[int], is_own_by_row: Sequence[bool], role: str
) -> None:
    """Raise `NegenvError` if one of the columns `other_indices` may name several counterparties."""
    party_names = _get_distinct_names([cell.text for cell in table.get_column(party_index)], role)
    is_counterparty_named = any(_normalize_party(name) not in _COUNTERPARTY_WORDS for name in party_names)
    for index in other_indices:
        texts = [cell.text for cell in table.get_column(index)]
        heading_words = set(split_words(table.headings[index]))
        if heading_words & _ATTRIBUTE_HEADINGS:
            continue
        names = _find_names_by_content(texts, heading_words, is_own_by_row, role)
        hint = f"If all offers are from one, write its name in {table.headings[party_index]!r}"
        # Beside the counterparty's name, other names are contact persons or products.
        if is_counterparty_named:
            if _get_name_key(party_names[0]) not in map(_get_name_key, names):
                continue
            hint = "If they are not counterparties, remove the column"
        if len(names) > 1:
            raise _make_counterparties_error(table, index, names, hint)


def _find_names_by_content(
    texts: Sequence[str], heading_words: set[str], is_own_by_row: Sequence[bool], role: str
) -> list[str]:
    """Return the distinct names in one side's rows, since a `To` column names the user in the other's."""
    own_indices = [index for index, is_own in enumerate(is_own_by_row) if is_own]
    opponent_indices = [index for index, is_own in enumerate(is_own_by_row) if not is_own]
    # In a column of contract terms, the user asks for a value of their own. In one of names, they do not.
    has_own_values = any(
        _get_distinct_names([texts[index]], role)
        and texts[max(index - 1, 0) : index + 2].count(texts[index]) == 1
        for index in own_indices
    )
    is_note = bool(heading_words & NOTE_WORDS)
    if not _is_name_heading(heading_words, _ORGANIZATION_WORDS):
        texts = [_extract_name(text, is_note, requires_capitals=is_note or has_own_values) for text in texts]
    names_by_side = [
        _get_distinct_names([texts[index] for index in indices], role)
        for indices in (opponent_indices, own_indices)
    ]
    return max(names_by_side, key=len)


def _is_name_heading(heading_words: set[str], party_words: set[str]) -> bool:
    """`Supplier` and `Supplier ID` identify a party. `Supplier comment` does not."""
    return bool(heading_words & party_words) and heading_words <= party_words | _IDENTIFIER_WORDS


def _extract_name(text: str, is_note: bool, requires_capitals: bool) -> str:
    """Return the name of an organization that `text` could be, or an empty string."""
    if address := re.fullmatch(r"[^@]{1,100}@([\w.-]+)>?", text):
        return address[1]
    words = re.findall(r"\w+", normalize_text(text))
    if not 0 < len(words) <= _MAX_NAME_WORDS:
        return ""
    is_numbered_party = words[0] in _COUNTERPARTY_WORDS and len(words[-1]) <= 2  # such as "Vendor 2"
    if len(words) > 1 and (words[-1] in _LEGAL_FORMS or is_numbered_party):
        return text
    is_common_phrase = bool(_COMMON_WORDS.intersection(words)) if is_note else _COMMON_WORDS.issuperset(words)
    if is_common_phrase or _NUMBER_OR_REFERENCE.search(text):
        return ""
    is_capitalized = all(word != word.lower() for word in text.split() if word[0].isalpha())
    return text if is_capitalized or (len(words) == 1 and not requires_capitals) else ""


def _normalize_party(text: str) -> str:
    return normalize_text(text).removesuffix(".")


def _is_own_name(text: str, role: str) -> bool:
    return _normalize_party(text) in {*_OWN_NAMES, _normalize_party(role)}


def _get_name_key(text: str) -> str:
    """`Acme` and `ACME, Inc.` have the same key."""
    words = re.findall(r"\w+", normalize_text(text))
    while len(words) > 1 and words[-1] in _LEGAL_FORMS:
        words.pop()
    return "".join(words) or text


def _get_distinct_names(texts: Sequence[str], role: str) -> list[str]:
    names: dict[str, str] = {}
    for text in texts:
        if (
            text.strip("-–— ")
            and not _is_own_name(text, role)
            and _normalize_party(text) not in _OPPONENT_NAMES
        ):
            names.setdefault(_get_name_key(text), text)
    return list(names.values())


def _make_counterparties_error(table: Table, index: int, names: Sequence[str], hint: str) -> NegenvError:
    shown_names = ", ".join(f"{name!r:.60}" for name in names[:_MAX_NAMES_SHOWN])
    ellipsis = ", ..." if len(names) > _MAX_NAMES_SHOWN else ""
    return NegenvError(
        f"the column {table.get_column_name(index)!r} names several counterparties: {shown_names}{ellipsis}. "
        f"To compare them, give each row its counterparty in a `vendor` column. {hint}"
    )
