"""The result of `negenv.advise`."""

from collections.abc import Sequence
from dataclasses import dataclass, field, fields
from typing import Any

from negenv.advice.decision import DecisionName
from negenv.advice.explanation.records import (
    AdvisedPackage,
    DraftAssessment,
    IssueComparison,
    PriceSummary,
    ScoredOffer,
    VetoViolation,
)
from negenv.advice.forecast.profiles import CounterpartModel
from negenv.advice.opponent_analysis import ConcessionTrend, IssueWeightEstimate
from negenv.advice.presentation.text import format_advice
from negenv.errors import NegenvError
from negenv.scenarios.formats.ws_agreement import format_agreement
from negenv.scenarios.issues import Issue, Offer


@dataclass(frozen=True)
class Advice:
    """A recommended action. Utilities are the user's own, undiscounted. `str(advice)` formats it as text.

    Attributes:
        decision: "accept", "counter" or "walk away". With several counterparties, "wait" means that it is
            this one's turn.
        offer: The counteroffer or the offer to accept, by issue name. Otherwise None.
        utility: The utility of `offer` or, without one, the reservation value.
        reservation: The user's reservation value or, if that is higher, the utility of the best other quote.
        offered: The utility of the opponent's latest offer, or None if there is none.
        round: The current round, counted from 1.
        rounds: The deadline or, if it is unknown, the round by which the advice plans to finish.
        is_deadline_known: Whether `rounds` was given.
        reason: Why this is the decision, in words.
        packages: Up to three counteroffers of about equal value, best first, with their trades in words and
            their simulated estimates. For another decision, the counteroffer that it was compared with.
        comparison: For each issue, the two positions, the advised value and the opponent's movement.
        vetoes: The user's vetoes that the opponent's latest offer breaks.
        price: Money equivalents and the price at which to accept. None without a price or an offer.
        draft: The assessment of the user's draft, if there is one.
        concerns: The opponent's estimated issue weights, highest first. Empty before its second offer.
        trend: How the opponent concedes. None before its second offer.
        history: Each offer so far, with its utility.
        role: The name of the user's party.
        counterpart_model: "ranges" if the scenario's ranges describe the opponent, and otherwise "prior".
        counterparty: The opponent's name, if the history has several.
        outside_option: The counterparty whose quote is `reservation`, if any.
        others: The advice on the other counterparties, by descending utility of their latest quotes.
        issues: The scenario's issues.
        notes: What was assumed in reading the inputs.
        unused_columns: The history's columns that hold data and did not affect the advice.
        unused_sheets: Likewise, the sheets of a workbook.
    """

    decision: DecisionName
    offer: Offer | None
    utility: float
    reservation: float
    offered: float | None
    round: int
    rounds: int
    is_deadline_known: bool
    reason: str
    packages: list[AdvisedPackage]
    comparison: list[IssueComparison]
    vetoes: list[VetoViolation]
    price: PriceSummary | None
    draft: DraftAssessment | None
    concerns: list[IssueWeightEstimate]
    trend: ConcessionTrend | None
    history: list[ScoredOffer] = field(repr=False)
    role: str
    counterpart_model: CounterpartModel
    issues: Sequence[Issue] = field(repr=False)
    counterparty: str | None = None
    outside_option: str | None = None
    others: list["Advice"] = field(default_factory=list)
    notes: list[str] = field(default_factory=list, compare=False)
    unused_columns: list[str] = field(default_factory=list, compare=False)
    unused_sheets: list[str] = field(default_factory=list, compare=False)

    def to_dict(self) -> dict[str, Any]:
        """Return all attributes except `issues`, as JSON-serializable data."""
        names = [entry.name for entry in fields(self) if entry.name != "issues"]
        return {name: _convert_to_json_data(getattr(self, name)) for name in names}

    def to_html(self) -> str:
        """Return one self-contained HTML page with the advice and a plot of the offers."""
        from negenv.advice.presentation.html import render_advice  # Matplotlib is slow to import.

        return render_advice(self)

    def to_ws_agreement(self) -> str:
        """Return `offer` as a WS-Agreement XML document: an agreement if it is accepted, else an offer.

        Raises:
            NegenvError: If the decision has no offer.
        """
        if self.offer is None:
            raise NegenvError(f"there is no agreement to export: the advice is to {self.decision}")
        parties = self.role, self.counterparty or "counterparty"
        return format_agreement(self.issues, self.offer, parties, is_accepted=self.decision == "accept")

    def __str__(self) -> str:
        return format_advice(self)


def _convert_to_json_data(value: Any) -> Any:
    if isinstance(value, Advice):
        return value.to_dict()
    if isinstance(value, tuple) and hasattr(value, "_asdict"):
        return {name: _convert_to_json_data(item) for name, item in value._asdict().items()}
    if isinstance(value, list):
        return list(map(_convert_to_json_data, value))
    return value
