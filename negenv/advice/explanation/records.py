"""The parts of an `Advice`, as plain data. Values are in the issues' own units."""

from typing import Literal, NamedTuple

from negenv.scenarios.issues import Offer, Value

ConcessionDirection = Literal["conceded", "held", "hardened"]


class AdvisedPackage(NamedTuple):
    """A counteroffer. The last three fields are simulated estimates, and None without simulation."""

    offer: Offer
    utility: float
    trade: str  # what it gives and what it asks in return, in words
    acceptance_probability: float | None = None  # that the opponent accepts this very offer
    agreement_probability: float | None = None  # of any agreement by the deadline
    expected_utility: float | None = None


class IssueComparison(NamedTuple):
    issue: str
    own_value: Value | None  # in the user's last offer
    opponent_value: Value | None  # in the opponent's latest offer
    advised_value: Value | None
    movement: ConcessionDirection | None  # of the opponent since its first offer, as the user values it
    money_equivalent: float | None  # of the advised value over the opponent's, in the price's unit


class VetoViolation(NamedTuple):
    issue: str
    value: Value
    limit: Value  # the nearest value that is not vetoed
    excess: float | None  # the distance from `limit`; None if the values are not numbers


class PriceSummary(NamedTuple):
    """The two prices apply to the opponent's present terms, and are None if no price is good enough."""

    issue: str
    is_lower_better: bool
    acceptance_price: float | None  # as good as continuing to negotiate
    limit_price: float | None  # as good as no deal
    gain_over_offer: float | None  # the advised offer's money equivalent over the opponent's latest
    gain_over_reservation: float | None


class DraftAssessment(NamedTuple):
    offer: Offer
    utility: float
    money_equivalent: float | None  # over the advised offer
    problems: list[str]


class ScoredOffer(NamedTuple):
    is_own: bool
    offer: Offer
    utility: float
    utility_without_vetoes: float
