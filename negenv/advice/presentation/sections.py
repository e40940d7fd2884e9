"""The content of the advice as a reader sees it, independent of the medium."""

from collections.abc import Sequence
from typing import TYPE_CHECKING, NamedTuple

from negenv.advice.explanation.records import AdvisedPackage, IssueComparison
from negenv.advice.explanation.values import format_number, format_quantity, format_term, join_phrases
from negenv.scenarios.issues import Issue, Value

if TYPE_CHECKING:
    from negenv.advice.advice import Advice

_PROBABILITY_STEP = 5
"""In percent. The simulation supports no finer figure."""
_PACKAGE_LABELS = "ABC"
_MODEL_DESCRIPTIONS = {"ranges": "your ranges for them", "prior": "a neutral prior"}


class Section(NamedTuple):
    heading: str
    paragraphs: Sequence[str] = ()
    table: Sequence[Sequence[str]] = ()  # The first row has the headings.
    footnotes: Sequence[str] = ()


def format_headline(advice: "Advice") -> str:
    clock = f"Round {advice.round} of {advice.rounds}."
    if not advice.is_deadline_known:
        clock = f"Round {advice.round}, deadline unknown."
    prefix = f"{advice.counterparty}. {clock}" if advice.counterparty else clock
    if advice.decision == "counter":
        verb = "Open with" if advice.offered is None else "Counter"
        return f"{prefix} {verb}: {advice.packages[0].trade}."
    action = {"accept": "Accept their offer", "walk away": "Walk away", "wait": "Wait for their answer"}
    return f"{prefix} {action[advice.decision]}."


def list_sections(advice: "Advice") -> list[Section]:
    """Return what follows the headline."""
    sections = [
        Section("Why", [advice.reason, *_describe_money(advice)]),
        _build_terms_section(advice),
        _build_options_section(advice),
        _build_draft_section(advice),
        _build_opponent_section(advice),
    ]
    return [section for section in sections if section is not None]


def build_ranking_section(advice: "Advice") -> Section | None:
    if not advice.others:
        return None
    rows = [["Counterparty", "Latest quote's value", "Advice"]]
    for part in [advice, *advice.others]:
        value = "none yet" if part.offered is None else "vetoed" if part.vetoes else f"{part.offered:.3f}"
        rows.append([str(part.counterparty), value, part.decision])
    footnote = "The best other quote within your limits is each one's outside option, so it must still stand."
    return Section("Quotes, best first", table=rows, footnotes=[footnote])


def build_notes_section(advice: "Advice") -> Section | None:
    notes = list(dict.fromkeys(note for part in [advice, *advice.others] for note in part.notes))
    if not advice.is_deadline_known:
        notes.append(
            "No deadline was given, so the advice concedes in every round and allows for a sudden end. "
            "If you know how many rounds there will be, give `rounds`."
        )
    names_by_kind = {"columns": advice.unused_columns, "sheets": advice.unused_sheets}
    notes += [
        f"The advice does not use these {kind} of the history: {', '.join(map(repr, names))}."
        for kind, names in names_by_kind.items()
        if names
    ]
    return Section("Notes", notes) if notes else None


def get_price_issue(advice: "Advice") -> Issue | None:
    return next((issue for issue in advice.issues if advice.price and issue.name == advice.price.issue), None)


def _describe_money(advice: "Advice") -> list[str]:
    price, issue = advice.price, get_price_issue(advice)
    if price is None or issue is None:
        return []
    fallback = f"{advice.outside_option}'s quote" if advice.outside_option else "no deal"
    sentences = []
    if price.gain_over_reservation is not None and price.gain_over_offer is not None:
        amount = format_quantity(issue, price.gain_over_reservation)
        if advice.decision == "accept":
            return [f"In money, it is worth about {amount} more than {fallback}."]
        sentences.append(
            f"In money, the counteroffer is worth about {amount} more than {fallback}, and "
            f"{format_number(issue, price.gain_over_offer)} more than their offer."
        )
    direction = "or less" if price.is_lower_better else "or more"
    if price.limit_price is None:
        sentences.append("No price makes their present terms acceptable.")
    elif price.acceptance_price is None or advice.decision == "walk away":
        limit = format_quantity(issue, price.limit_price)
        sentences.append(f"Their present terms beat {fallback} at {limit} {direction}.")
    else:
        sentence = (
            f"Accept their present terms at {format_quantity(issue, price.acceptance_price)} {direction}"
        )
        if price.limit_price != price.acceptance_price:
            sentence += f", or at your limit of {format_number(issue, price.limit_price)} as a last resort"
        sentences.append(f"{sentence}.")
    return [" ".join(sentences)]


def _build_terms_section(advice: "Advice") -> Section | None:
    if not advice.history and advice.offer is None:
        return None
    pairs = list(zip(advice.issues, advice.comparison, strict=True))
    columns = {
        "Issue": [f"{issue.name} ({issue.unit})" if issue.unit else issue.name for issue, _ in pairs],
        "Your last": [_format_cell(issue, row.own_value) for issue, row in pairs],
        "Their latest": [_format_cell(issue, row.opponent_value) for issue, row in pairs],
    }
    footnotes = []
    if advice.decision == "counter":
        for label, package in zip(_PACKAGE_LABELS, advice.packages, strict=False):
            heading = "Advised (A)" if package is advice.packages[0] else f"Or {label}"
            heading = heading if len(advice.packages) > 1 else "Advised"
            columns[heading] = [format_number(issue, package.offer[issue.name]) for issue, _ in pairs]
        if price_issue := get_price_issue(advice):
            columns["Gap"] = [_format_gap(price_issue, row) for _, row in pairs]
            unit = price_issue.unit or f"units of {price_issue.name}"
            footnotes.append(f"Gap: what the advised value is worth to you over theirs, in {unit}.")
    shown = [[heading, *cells] for heading, cells in columns.items() if any(cells)]
    return Section("Terms", table=list(zip(*shown, strict=True)), footnotes=footnotes)


def _format_cell(issue: Issue, value: Value | None) -> str:
    return "" if value is None else format_number(issue, value)


def _format_gap(price_issue: Issue, row: IssueComparison) -> str:
    if row.advised_value == row.opponent_value:
        return "agreed"
    return _format_cell(price_issue, row.money_equivalent)


def _build_options_section(advice: "Advice") -> Section | None:
    if not advice.packages:
        return None
    has_labels = len(advice.packages) > 1
    rows = [["Option", "Value to you", "Accepted now", "Deal in the end", "Expected value"]]
    trades = []
    for label, package in zip(_PACKAGE_LABELS, advice.packages, strict=False):
        rows.append([f"Counter {label}" if has_labels else "Counter", *_format_estimates(package)])
        if has_labels or advice.decision != "counter":
            trades.append(f"{label if has_labels else 'Counter'}: {package.trade}.")
    if advice.offered is not None:
        value = "vetoed" if advice.vetoes else f"{advice.offered:.3f}"
        rows.append(["Accept now", value, "", *(("", "") if advice.vetoes else ("100%", value))])
    fallback = f"Take {advice.outside_option}'s quote" if advice.outside_option else "Walk away"
    rows.append([fallback, f"{advice.reservation:.3f}", "", "", f"{advice.reservation:.3f}"])
    if advice.packages[0].expected_utility is None:
        return Section("Options", trades, [row[:2] for row in rows])
    footnote = (
        "Values are on your own utility scale. The counteroffers' figures are simulated estimates, against "
        f"counterparties sampled from {_MODEL_DESCRIPTIONS[advice.counterpart_model]} that fit the offers. "
        "Early offers rarely show whether a party will hold firm. If you expect it to, a deal is less likely."
    )
    return Section("Options", trades, rows, [footnote])


def _format_estimates(package: AdvisedPackage) -> list[str]:
    probabilities = package.acceptance_probability, package.agreement_probability
    expected = "" if package.expected_utility is None else f"{package.expected_utility:.3f}"
    return [f"{package.utility:.3f}", *map(_format_probability, probabilities), expected]


def _format_probability(probability: float | None) -> str:
    if probability is None:
        return ""
    percent = _PROBABILITY_STEP * round(100 * probability / _PROBABILITY_STEP)
    return {0: f"<{_PROBABILITY_STEP}%", 100: f">{100 - _PROBABILITY_STEP}%"}.get(percent, f"{percent}%")


def _build_draft_section(advice: "Advice") -> Section | None:
    draft = advice.draft
    if draft is None:
        return None
    terms = join_phrases([format_term(issue, draft.offer[issue.name]) for issue in advice.issues])
    sentence = f"It is worth {draft.utility:.3f} to you"
    if draft.money_equivalent and (issue := get_price_issue(advice)):
        amount = format_quantity(issue, abs(draft.money_equivalent))
        sentence += (
            f", about {amount} {'more' if draft.money_equivalent > 0 else 'less'} than the advised offer"
        )
    verdict = "It is within your limits, and takes nothing back."
    if draft.problems:
        verdict = f"Before you send it: {'; '.join(draft.problems)}."
    return Section("Your draft", [f"{terms}.", f"{sentence}. {verdict}"])


def _build_opponent_section(advice: "Advice") -> Section | None:
    if advice.trend is None:
        return None
    first_values = {estimate.issue: estimate.first for estimate in advice.concerns}
    phrases: dict[str | None, list[str]] = {"conceded": [], "hardened": [], "held": []}
    for issue, row in zip(advice.issues, advice.comparison, strict=True):
        phrase = issue.name
        if row.movement != "held":
            first_value = format_number(issue, first_values[issue.name])
            phrase += f" ({first_value} to {_format_cell(issue, row.opponent_value)})"
        phrases[row.movement].append(phrase)
    sentences = [f"They are {advice.trend.manner}."]
    if phrases["conceded"]:
        sentences.append(
            f"Since their first offer, they have conceded on {join_phrases(phrases['conceded'])}."
        )
    if phrases["hardened"]:
        sentences.append(f"They have gone back on {join_phrases(phrases['hardened'])}.")
    if phrases["held"] and len(phrases["held"]) < len(advice.issues):
        sentences.append(f"They have given nothing on {join_phrases(phrases['held'])}.")
    return Section("Their moves", [" ".join(sentences)])
