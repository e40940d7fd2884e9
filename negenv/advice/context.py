"""The inputs of one piece of advice: the user's preferences, one counterparty's offers and the deadline."""

from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property

from negenv.advice.history.offers import History
from negenv.advice.scoring import compute_issue_scores, find_price_index, is_permitted
from negenv.config.episode import MAX_ROUNDS
from negenv.errors import NegenvError
from negenv.scenarios.issues import Issue
from negenv.scenarios.profile import Profile
from negenv.utils.schema import validate_integer

TYPICAL_ROUND_COUNT = 8
"""Without a deadline, the advice plans for this many rounds."""
_MIN_PLANNED_EXTRA_ROUNDS = 2
MIN_CONCESSION = 0.005
"""A smaller change in utility counts as none."""


@dataclass(frozen=True)
class AdviceContext:
    """`deadline` is in rounds, and None if it is unknown."""

    issues: Sequence[Issue]
    profile: Profile
    history: History
    deadline: int | None

    def __post_init__(self) -> None:
        if self.deadline is None:
            return
        if validate_integer("rounds", self.deadline, 2, MAX_ROUNDS) < self.history.current_round:
            raise NegenvError(
                f"rounds: expected at least {self.history.current_round}, the round that the history has "
                f"reached, not {self.deadline}"
            )

    @property
    def horizon(self) -> int:
        """The deadline or, if it is unknown, the round by which the advice plans to finish."""
        if self.deadline is not None:
            return int(self.deadline)
        return max(TYPICAL_ROUND_COUNT, self.history.current_round + _MIN_PLANNED_EXTRA_ROUNDS)

    @property
    def remaining_offer_count(self) -> int:
        """How many more of the user's offers, the next included, would be answered within the horizon."""
        return self.horizon - self.history.current_round + self.history.moves_first

    @cached_property
    def own_offer(self) -> list[float] | None:
        """The user's last offer."""
        return next(reversed(self.history.own_offers), None)

    @cached_property
    def standing_offer(self) -> list[float] | None:
        """The counterparty's latest offer."""
        return next(reversed(self.history.opponent_offers), None)

    @cached_property
    def can_accept(self) -> bool:
        return self.standing_offer is not None and bool(is_permitted(self.profile, self.standing_offer))

    @cached_property
    def utility_span(self) -> float:
        """The difference between the user's best and worst totals, apart from interaction terms."""
        return sum(max(function.scores) - min(function.scores) for function in self.profile.value_functions)

    @cached_property
    def price_index(self) -> int | None:
        return find_price_index(self.issues, self.profile)

    @cached_property
    def is_opponent_stalled(self) -> bool:
        """Whether the counterparty's latest offer is no better for the user than its previous one."""
        offers = self.history.opponent_offers[-2:]
        if len(offers) < 2:
            return False
        previous, latest = compute_issue_scores(self.profile, offers).sum(1)
        return bool(latest - previous <= MIN_CONCESSION)

    def compute_utility(self, levels: Sequence[float]) -> float:
        return float(self.profile.compute_utility(levels))
