"""One alternating-offers negotiation in plain Python and float64. Each party stores its full history."""

import math
from dataclasses import dataclass, field
from functools import cached_property
from typing import NamedTuple

import numpy as np

from negenv.scenarios.profile import Profile
from tests.reference import rng

TOLERANCE = 1e-6


class ScalarAction(NamedTuple):
    action_type: str
    offer: list | None = None
    target_utility: float | None = None


ACCEPT = ScalarAction("accept")
WITHDRAW = ScalarAction("withdraw")


@dataclass
class Party:
    issues: tuple
    profile: Profile
    deadline: int
    key: tuple
    moves_first: bool
    round_offset: int
    first_round: int = 0
    outside_option: float = -math.inf
    sent_offers: list = field(default_factory=list)
    targets: list = field(default_factory=list)
    received_offers: list = field(default_factory=list)
    received_utilities: list = field(default_factory=list)

    @property
    def reservation(self):
        return max(self.profile.reservation, self.outside_option)

    @property
    def round(self):
        return self.first_round + len(self.sent_offers)

    @property
    def time(self):
        return self.compute_time(self.round)

    @property
    def turns_left(self):
        return self.deadline - self.round

    @property
    def is_last_decision(self):
        return self.turns_left == 1 and not self.moves_first

    @property
    def previous_target(self):
        return self.targets[-1] if self.targets else 1.0

    @property
    def can_accept(self):
        return bool(self.received_offers) and self.meets_reservation(self.received_utilities[-1])

    @cached_property
    def level_scores(self):
        """For each issue, the score of each level, or of the two bounds if the issue is continuous."""
        return [
            value_function(np.arange(issue.size or 2))
            for issue, value_function in zip(self.issues, self.profile.value_functions, strict=True)
        ]

    @cached_property
    def level_losses(self):
        return [scores.max() - scores for scores in self.level_scores]

    @cached_property
    def max_utility(self):
        return sum(scores.max() for scores in self.level_scores)

    def compute_time(self, round_index):
        if round_index < 0:
            return 0.0
        return (round_index + self.round_offset) / (self.deadline - 1 + 2 * self.round_offset)

    def compute_utility(self, offer):
        return float(self.profile.compute_utility(offer))

    def meets_reservation(self, utility):
        return utility >= self.reservation - TOLERANCE

    def clip_target(self, target):
        return min(max(target, self.reservation), self.max_utility)


@dataclass
class Negotiation:
    parties: tuple[Party, Party]
    max_rounds: int
    breakdown_probability: float
    key: tuple
    round: int = 0
    termination_reason: str = "none"
    agreement: list | None = None

    @property
    def is_running(self):
        return self.termination_reason == "none"

    @property
    def current_party(self):
        first_mover = 0 if self.parties[0].moves_first else 1
        return first_mover if self.parties[0].round == self.parties[1].round else 1 - first_mover

    def apply_action(self, action):
        sender = self.parties[self.current_party]
        receiver = self.parties[1 - self.current_party]
        if action == ACCEPT:
            self.termination_reason = "deal"
            self.agreement = sender.received_offers[-1]
        elif action == WITHDRAW:
            self.termination_reason = "withdrawal"
        else:
            sender.sent_offers.append(action.offer)
            sender.targets.append(action.target_utility)
            receiver.received_offers.append(action.offer)
            receiver.received_utilities.append(receiver.compute_utility(action.offer))
            if not sender.moves_first:
                self._end_round()

    def _end_round(self):
        if self.round == min(party.deadline for party in self.parties) - 1:
            self.termination_reason = "timeout"
        elif rng.sample_uniform(self.key, "breakdown", self.round) < self.breakdown_probability:
            self.termination_reason = "breakdown"
        else:
            self.round += 1

    def compute_payoff(self, party_index):
        if self.is_running:
            return 0
        party = self.parties[party_index]
        time = (self.round + party.round_offset) / (self.max_rounds - 1 + 2 * party.round_offset)
        utility = (
            party.profile.reservation if self.agreement is None else party.compute_utility(self.agreement)
        )
        return utility * party.profile.discount**time
