"""The schema of a party in native YAML: how its value functions combine into a utility function."""

import math
from collections.abc import Mapping
from dataclasses import replace
from typing import Annotated, Any, Literal

from pydantic import BeforeValidator, Field, NonNegativeFloat

from negenv.errors import NegenvError, add_error_context, make_unknown_name_error
from negenv.scenarios import grid
from negenv.scenarios.formats.common import validate_issue_names
from negenv.scenarios.formats.native.preference_schema import SCORE_TOLERANCE, FunctionEntry, PreferenceEntry
from negenv.scenarios.issues import Issue, RangeIssue, encode_offer, parse_number
from negenv.scenarios.profile import InteractionTerm, Market, Profile
from negenv.scenarios.value_functions import ValueFunction, get_numeric_values, interpolate_points
from negenv.utils.schema import Schema, UnitInterval

_IssuesByName = Mapping[str, Issue]

_MAX_PARTY_COUNT = 1e6


def _parse_factor(factor: Any) -> Any:
    """The word `value`, which means the identity function, becomes None."""
    if factor == "value":
        return None
    if not isinstance(factor, dict):
        raise NegenvError(f"expected `value`, or a `table`, `points` or `steps`, not {factor!r:.80}")
    return factor


class _InteractionEntry(Schema):
    amount: float
    times: dict[str, Annotated[FunctionEntry | None, BeforeValidator(_parse_factor)]] = Field(min_length=1)
    adds_to: str | None = None

    def build_factors(self, issues: _IssuesByName) -> dict[int, ValueFunction]:
        factors = {}
        for issue_name, entry in self.times.items():
            issue_index = _find_issue_index(issues, issue_name)
            issue = issues[issue_name]
            with add_error_context(f"times.{issue_name}"):
                if entry is None:
                    identity_points = [(value, value) for value in set(get_numeric_values(issue))]
                    factors[issue_index] = interpolate_points(issue, identity_points)
                else:
                    factors[issue_index] = entry.build_function(issue)
        return factors


class _ReputationEntry(Schema):
    opinion: UnitInterval
    weight: UnitInterval = 0.2


class _ProspectEntry(Schema):
    reference: UnitInterval = 0.5


class MarketEntry(Schema):
    """The party counts are floats, which are rounded, because they may be sampled from a `between` range."""

    competitors: float | None = Field(None, ge=1, le=_MAX_PARTY_COUNT)
    counterparts: float | None = Field(None, ge=1, le=_MAX_PARTY_COUNT)
    utilisation: UnitInterval | None = None

    def build_market(self) -> Market:
        return Market(
            competitors=None if self.competitors is None else round(self.competitors),
            counterparts=None if self.counterparts is None else round(self.counterparts),
            utilisation=self.utilisation,
        )


class PartyEntry(Schema):
    """One entry of `parties`, after its `between` ranges are resolved."""

    preferences: dict[str, PreferenceEntry]
    normalise: Literal["weights", "extremes", "none"] = "weights"
    reputation: _ReputationEntry | None = None
    coupled: dict[str, _InteractionEntry] = Field(default_factory=dict)
    offset: float = 0.0
    cap: float | None = None
    prospect: _ProspectEntry | None = None
    reservation: Any = 0.0
    initial_reservation: Any = None
    discount: float = Field(1.0, gt=0, le=1)
    depreciation: NonNegativeFloat = 0.0
    market: MarketEntry | None = None
    holds_back: str | None = None
    discloses_at: NonNegativeFloat | None = None

    def build_profile(self, name: str, issues: _IssuesByName) -> Profile:
        with add_error_context("preferences"):
            validate_issue_names(self.preferences, issues)
        functions = {}
        allowed_intervals = {}
        utilisation = {}
        for index, (issue_name, issue) in enumerate(issues.items()):
            preference = self.preferences[issue_name]
            with add_error_context(f"preferences.{issue_name}"):
                functions[issue_name] = self._build_normalized_function(issue, preference)
                intervals = preference.compute_allowed_intervals(issue, functions[issue_name])
            if intervals is not None:
                allowed_intervals[index] = intervals
            if preference.utilisation is not None:
                utilisation[index] = preference.utilisation

        weights, offset = self._compute_weights_and_offset(issues, functions)
        if self.reputation is not None:
            weights = {key: weight * (1 - self.reputation.weight) for key, weight in weights.items()}
            offset += self.reputation.weight * (self.reputation.opinion - offset)

        profile = Profile(
            name,
            tuple(function.scale_scores(weights[issue_name]) for issue_name, function in functions.items()),
            discount=self.discount,
            depreciation=self.depreciation,
            offset=offset + self.offset,
            interaction_terms=self._build_interaction_terms(issues, weights),
            allowed_intervals=allowed_intervals,
            cap=math.inf if self.cap is None else self.cap,
            prospect_reference=self.prospect.reference if self.prospect else None,
            utilisation=utilisation,
            market=self.market.build_market() if self.market else None,
            withheld_issue=self._find_withheld_issue(issues),
            discloses_at=self.discloses_at,
        )
        with add_error_context("reservation"):
            profile = replace(
                profile, reservation=self._compute_reservation(self.reservation, profile, issues)
            )
        if self.initial_reservation is None:
            return profile
        with add_error_context("initial_reservation"):
            utility = self._compute_reservation(self.initial_reservation, profile, issues)
            if utility < profile.reservation:
                raise NegenvError(
                    f"its utility, {utility:g}, is below that of `reservation`, {profile.reservation:g}. "
                    "`reservation` is the lowest acceptable utility"
                )
        return replace(profile, initial_reservation=utility)

    def _build_normalized_function(self, issue: Issue, preference: PreferenceEntry) -> ValueFunction:
        function = preference.build_function(issue)
        if self.normalise != "weights":
            return function
        if preference.table is not None and max(function.scores) > 0:
            function = function.scale_scores(1 / max(function.scores))
        if preference.weight < 0 or not all(0 <= score <= 1 + SCORE_TOLERANCE for score in function.scores):
            raise NegenvError(
                "expected a weight of at least 0 and scores from 0 to 1, not the weight "
                f"{preference.weight:g} and scores from {min(function.scores):g} to "
                f"{max(function.scores):g}. To allow these, give the party `normalise: extremes` or "
                "`normalise: none`"
            )
        return function

    def _compute_weights_and_offset(
        self, issues: _IssuesByName, functions: Mapping[str, ValueFunction]
    ) -> tuple[dict[str, float], float]:
        """Return the affine map that `normalise` specifies: a weight for each issue, and an offset."""
        weights = {
            name: entry.weight * (1 + (entry.utilisation or 0)) for name, entry in self.preferences.items()
        }
        if self.normalise == "none":
            return weights, 0.0
        if self.normalise == "extremes":
            weighted_scores = [
                weights[name] * function(grid.compute_knots(issues[name], function.levels))
                for name, function in functions.items()
            ]
            min_total = float(sum(scores.min() for scores in weighted_scores))
            span = float(sum(scores.max() - scores.min() for scores in weighted_scores))
        else:
            min_total = 0.0
            span = sum(weights.values())
        if not span > 0:
            raise NegenvError("all outcomes have the same utility. Give an issue a weight above 0")
        return {name: weight / span for name, weight in weights.items()}, -min_total / span

    def _build_interaction_terms(
        self, issues: _IssuesByName, weights: Mapping[str, float]
    ) -> tuple[InteractionTerm, ...]:
        terms = []
        for name, entry in self.coupled.items():
            with add_error_context(f"coupled.{name}"):
                amount = entry.amount
                if entry.adds_to is not None:
                    with add_error_context("adds_to"):
                        amount *= self._compute_marginal_utility(entry.adds_to, weights)
                terms.append(InteractionTerm(name, amount, entry.build_factors(issues)))
        return tuple(terms)

    def _compute_marginal_utility(self, issue_name: str, weights: Mapping[str, float]) -> float:
        """Return the utility of one more unit of a linearly scored issue."""
        if issue_name not in self.preferences:
            raise make_unknown_name_error("issue", issue_name, self.preferences)
        entry = self.preferences[issue_name]
        if entry.best is None or entry.worst is None or entry.concave:
            raise NegenvError(
                f"{issue_name} has no constant slope. Score it with `best` and `worst`, without `concave`"
            )
        return weights[issue_name] * (entry.at_best - entry.at_worst) / (entry.best - entry.worst)

    def _find_withheld_issue(self, issues: _IssuesByName) -> int | None:
        if self.holds_back is None:
            return None
        with add_error_context("holds_back"):
            issue_index = _find_issue_index(issues, self.holds_back)
            if isinstance(issues[self.holds_back], RangeIssue):
                raise NegenvError(
                    f"{self.holds_back} needs a list of `values`, of which the first is its default"
                )
        return issue_index

    def _compute_reservation(self, value_or_offer: Any, profile: Profile, issues: _IssuesByName) -> float:
        if isinstance(value_or_offer, dict):
            offer = {
                name: _round_sampled_value(issues.get(name), value) for name, value in value_or_offer.items()
            }
            return float(profile.compute_utility(encode_offer(list(issues.values()), offer)))
        reservation = parse_number(value_or_offer)
        if self.normalise != "none" and not 0 <= reservation <= 1:
            raise NegenvError(f"should be a utility from 0 to 1 or an offer, not {value_or_offer!r:.80}")
        if not math.isfinite(reservation):
            raise NegenvError(f"should be a utility or an offer, not {value_or_offer!r:.80}")
        return reservation


def _find_issue_index(issues: _IssuesByName, name: str) -> int:
    if name not in issues:
        raise make_unknown_name_error("issue", name, issues)
    return list(issues).index(name)


def _round_sampled_value(issue: Issue | None, value: Any) -> Any:
    """Round a float, which only a `between` range produces, to the issue's nearest value."""
    if issue is None or issue.size is None or not isinstance(value, float):
        return value
    if isinstance(issue, RangeIssue):
        return issue.decode_level(issue.compute_level(value))
    distances = [abs(number - value) for number in get_numeric_values(issue)]
    return issue.values[distances.index(min(distances))]
