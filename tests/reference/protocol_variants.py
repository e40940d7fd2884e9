"""The protocols `dsl_removal` and `ws_partial` in plain Python and float64, without their kernel's tables."""

from dataclasses import dataclass, field

from negenv.scenarios.scenario import Scenario


@dataclass
class _Negotiation:
    """Party 0 moves first. An open issue's level is None."""

    scenario: Scenario
    max_rounds: int
    current_party: int = 0
    round: int = 0
    termination_reason: str = "none"
    standing_offer: list | None = None
    agreement: list | None = None
    received_utilities: tuple = field(default_factory=lambda: ([], []))

    def apply_action(self, action_type, offer, open_issues):
        legal_types = self.list_legal_types()
        ends_turn = self._apply(
            action_type if action_type in legal_types else legal_types[0], offer, open_issues
        )
        if ends_turn and self.current_party == 1:
            self.round += 1
            if self.round == self.max_rounds:
                self.termination_reason = "timeout"
        self.current_party = 1 - self.current_party

    def _send_offer(self, offer):
        receiver = 1 - self.current_party
        self.standing_offer = offer
        self.received_utilities[receiver].append(self._compute_utility(receiver, offer))

    def _compute_utility(self, party, offer):
        return float(self.scenario.profiles[party].compute_utility(offer))

    def _agree(self):
        self.termination_reason, self.agreement = "deal", self.standing_offer


@dataclass
class DslRemovalNegotiation(_Negotiation):
    issue_status: str = "withheld"

    def list_legal_types(self):
        """The first is the default."""
        types = ["offer", "withdraw"]
        types += {"withheld": ["add_issue"], "added": ["remove_issue"], "removed": []}[self.issue_status]
        return types if self.standing_offer is None else [*types, "accept", "reject"]

    def _apply(self, action_type, offer, open_issues):
        if action_type == "accept":
            self._agree()
            return False
        if action_type == "withdraw":
            self.termination_reason = "withdrawal"
            return False
        self.issue_status = {"add_issue": "added", "remove_issue": "removed"}.get(
            action_type, self.issue_status
        )
        self.standing_offer = None
        if action_type in ("offer", "add_issue"):
            self._send_offer(offer)
        return True

    def _compute_utility(self, party, offer):
        issue_index = self.scenario.profiles[1].withheld_issue
        is_available = self.issue_status == "added" or offer[issue_index] == 0
        return super()._compute_utility(party, offer) if is_available else 0


@dataclass
class WsPartialNegotiation(_Negotiation):
    offer_state: str | None = None
    partial_offer: list | None = None

    def list_legal_types(self):
        """The first is the default."""
        if self.offer_state == "solicited":
            return ["reject", "accept"]
        if self.offer_state == "acceptable":
            return ["accept", "reject"]
        types = ["offer", "withdraw", "solicit"]
        types += {"advisory": ["accept", "reject"], "incomplete": ["reject"], None: []}[self.offer_state]
        return types if self._is_last_round() else [*types, "partial_offer"]

    def _is_last_round(self):
        return self.round == self.max_rounds - 1

    def _apply(self, action_type, offer, open_issues):
        is_commitment = self.offer_state == "acceptable"
        if action_type == "withdraw":
            self.termination_reason = "withdrawal"
        elif action_type == "accept" and is_commitment:
            self._agree()
        elif action_type == "accept":
            self.offer_state = "acceptable"
            self._send_offer(self.standing_offer)
        elif action_type == "reject":
            self.offer_state = self.standing_offer = None
        elif action_type == "partial_offer":
            self.offer_state, self.standing_offer = "incomplete", None
            self.partial_offer = [
                None if is_open else level for level, is_open in zip(offer, open_issues, strict=True)
            ]
        else:
            self.offer_state = (
                "solicited" if action_type == "solicit" or self._is_last_round() else "advisory"
            )
            self._send_offer(offer)
        return action_type not in ("accept", "withdraw") and not is_commitment
