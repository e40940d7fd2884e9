"""The record of one negotiation, action by action."""

from collections.abc import Sequence
from dataclasses import dataclass, field
from typing import NamedTuple

from negenv.kernel.actions import OPEN_LEVEL, ActionType
from negenv.kernel.arguments import ArgumentHistory, ArgumentType
from negenv.kernel.protocols.registry import PROTOCOLS
from negenv.kernel.protocols.transitions import Effect
from negenv.kernel.pytree import tree_index, tree_map_batched
from negenv.kernel.state import AGENT, OPPONENT, NegotiationState, TerminationReason
from negenv.scenarios.issues import Issue, Offer, decode_offer, format_issue_value
from negenv.scenarios.scenario import Scenario
from negenv.scenarios.sources.base import ScenarioSource
from negenv.simulation.sampler import Episode, get_episode_scenario
from negenv.simulation.terminal_stats import compute_terminal_stats
from negenv.strategies.constraints import get_best_offer
from negenv.text import escape_control_characters

ARGUMENT_ONLY = -1
"""The `decision` of an action that sends an argument and no offer."""
_VERBS_BY_ACTION_TYPE: dict[int, str] = {
    ActionType.OFFER: "offers",
    ActionType.ACCEPT: "accepts",
    ActionType.WITHDRAW: "withdraws",
    ActionType.REJECT: "rejects",
    ActionType.SOLICIT: "solicits",
    ActionType.ADD_ISSUE: "adds an issue and offers",
    ActionType.REMOVE_ISSUE: "removes the added issue",
    ActionType.PARTIAL_OFFER: "suggests",
    ARGUMENT_ONLY: "opens",
}
_ARGUMENT_TEXTS: dict[int, str] = {
    ArgumentType.NONE: "",
    ArgumentType.PRIORITY: "{issue} matters {rank}most to me",
    ArgumentType.CRITIQUE: "Move {issue} my way",
    ArgumentType.OUTSIDE_OPTION: "I can get this elsewhere",
}


def describe_argument(issues: Sequence[Issue], arguments: ArgumentHistory | None) -> str:
    """Return the latest argument in a batch of one environment, or "" if there is none."""
    if arguments is None:
        return ""
    argument_type, issue_index = map(int, arguments.latest)
    rank = "next " if arguments.priority_ranks[issue_index] > 1 else ""
    return _ARGUMENT_TEXTS[argument_type].format(issue=issues[issue_index].name, rank=rank)


def decode_partial_offer(issues: Sequence[Issue], levels: Sequence[float]) -> Offer:
    """Return the values of the issues whose level is not `OPEN_LEVEL`."""
    pairs = zip(issues, levels, strict=False)
    return {issue.name: issue.decode_level(level) for issue, level in pairs if level != OPEN_LEVEL}


def format_partial_offer(issues: Sequence[Issue], offer: Offer) -> str:
    return ", ".join(
        format_issue_value(issue, offer[issue.name]) if issue.name in offer else f"{issue.name} open"
        for issue in issues
    )


class TranscriptEntry(NamedTuple):
    """One action. Under an issue-by-issue protocol, `offer` has only the current issue.

    A partial offer lacks its open issues.
    """

    round: int  # from 1
    side: int  # the acting party: `AGENT` or `OPPONENT`
    offer: Offer  # the offer that was made or answered
    # The agent's and the opponent's. Each assumes that party's best value for the open and later issues.
    utilities: tuple[float, float]
    decision: int = ActionType.OFFER
    state: str = "offered"  # the protocol state in which the party acted
    protocol: str = "alternating"
    argument: str = ""  # in words

    @property
    def verb(self) -> str:
        confirmation_verbs = PROTOCOLS[self.protocol].confirmation_verbs.get(self.state)
        if confirmation_verbs is None:
            return _VERBS_BY_ACTION_TYPE[self.decision]
        accept_verb, reject_verb = confirmation_verbs
        return accept_verb if self.decision == ActionType.ACCEPT else reject_verb


@dataclass
class Transcript:
    """Pairs give the agent's value first. `scenario` has this episode's reservation values and discounts."""

    scenario: Scenario
    role: int  # the index of the agent's profile in `scenario`
    names: tuple[str, str]
    rounds: int  # the public deadline
    moves: list[TranscriptEntry] = field(default_factory=list)  # one entry for each offer of a burst
    agreement: Offer | None = None
    ending: str | None = None  # one of `TerminationReason.NAMES`, or None before termination
    last_mover: int = AGENT
    payoffs: tuple[float, float] = (0.0, 0.0)
    _turn_count: int = 0

    @classmethod
    def from_episode(
        cls, scenarios: ScenarioSource, episode: Episode, env_index: int, names: tuple[str, str]
    ) -> "Transcript":
        """Start the transcript of one environment, in which each party has acted at most once."""
        transcript = cls(
            scenario=get_episode_scenario(scenarios, episode, env_index),
            role=int(episode.role[env_index]),
            names=names,
            rounds=int(episode.state.clock.max_rounds[env_index]),
        )
        transcript.update(episode.state, env_index)
        return transcript

    @property
    def offers(self) -> list[TranscriptEntry]:
        return [entry for entry in self.moves if entry.decision in ActionType.WITH_OFFER]

    @property
    def reservations(self) -> tuple[float, float]:
        return self.scenario.reservations[self.role], self.scenario.reservations[1 - self.role]

    def update(self, state: NegotiationState, env_index: int) -> None:
        """Append the new actions in `state`. Each party may have acted at most once since the last call."""
        if self.ending is not None:
            return
        state = tree_index(state, slice(env_index, env_index + 1))
        state = tree_map_batched(lambda tensor: tensor.cpu(), state)
        while entries := self._read_next_turn(state):
            self.moves += entries
            self._turn_count += 1
        if not state.is_running:
            self._record_termination(state)

    def compute_utilities(self, offer: Offer) -> tuple[float, float]:
        """Return the agent's and the opponent's utility of a complete `offer`."""
        utilities = self.scenario.utilities(offer)
        return utilities[self.role], utilities[1 - self.role]

    def _record_termination(self, state: NegotiationState) -> None:
        stats = compute_terminal_stats(state)
        self.ending = TerminationReason.NAMES[int(stats.ending)]
        self.last_mover = int(state.current_party)
        self.payoffs = float(stats.payoffs[0, AGENT]), float(stats.payoffs[0, OPPONENT])
        if stats.ending == TerminationReason.AGREEMENT:
            self.agreement = decode_offer(self.scenario.issues, stats.agreement[0].tolist())

    def _read_next_turn(self, state: NegotiationState) -> list[TranscriptEntry]:
        """Return the entries of the first unrecorded turn, or no entries if it has not been taken."""
        first_party = AGENT if state.parties[AGENT].moves_first else OPPONENT
        party = (first_party + self._turn_count) % 2
        recorded_action_count = self._turn_count // 2
        offers = state.parties[party].offers
        last_action = state.parties[party].last_action
        if last_action is None:  # Alternating offers keeps only the offers.
            if offers.offer_count <= recorded_action_count:
                return []
            offer = decode_offer(self.scenario.issues, offers.latest[:, 0].tolist())
            return [TranscriptEntry(recorded_action_count + 1, party, offer, self.compute_utilities(offer))]
        if last_action.action_count <= recorded_action_count:
            return []

        state_name, transition = state.protocol.transitions[int(last_action.transition_index)]
        encoded_offers = last_action.offers[:, :, 0].tolist()
        if transition.action_type not in ActionType.WITH_OFFER:
            encoded_offers = encoded_offers[:1]
        entries = []
        # A burst is padded to its maximum length with repeats.
        for levels in dict.fromkeys(map(tuple, encoded_offers)):
            offer, utilities = self._decode_offer(state, int(last_action.stage), levels)
            entry = TranscriptEntry(
                round=int(last_action.round) + 1,
                side=party,
                offer=offer,
                utilities=utilities,
                decision=ARGUMENT_ONLY if Effect.OMIT_OFFER in transition.effect else transition.action_type,
                state=state_name,
                protocol=state.protocol.name,
                argument=describe_argument(self.scenario.issues, state.parties[party].arguments),
            )
            entries.append(entry)
        return entries

    def _decode_offer(
        self, state: NegotiationState, stage: int, levels: Sequence[float]
    ) -> tuple[Offer, tuple[float, float]]:
        """Return the `offer` and `utilities` of a `TranscriptEntry`."""
        issues = self.scenario.issues
        if state.protocol.is_issue_by_issue:
            assert state.protocol_state is not None
            settled_levels = state.protocol_state.partial_agreement[:stage, 0].tolist()
            all_levels = [*settled_levels, *levels, *[OPEN_LEVEL] * (len(issues) - stage - 1)]
            return decode_offer(issues[stage:], levels), self._compute_best_case_utilities(state, all_levels)
        if OPEN_LEVEL in levels:
            return decode_partial_offer(issues, levels), self._compute_best_case_utilities(state, levels)
        offer = decode_offer(issues, levels)
        return offer, self.compute_utilities(offer)

    def _compute_best_case_utilities(
        self, state: NegotiationState, levels: Sequence[float]
    ) -> tuple[float, float]:
        """Return each party's utility if it selects the value of each issue at `OPEN_LEVEL`."""

        def compute_utility(party: int) -> float:
            best_levels = get_best_offer(state.parties[party].preferences)[:, 0].tolist()
            pairs = zip(levels, best_levels, strict=False)
            completed_levels = [best if level == OPEN_LEVEL else level for level, best in pairs]
            return self.compute_utilities(decode_offer(self.scenario.issues, completed_levels))[party]

        return compute_utility(AGENT), compute_utility(OPPONENT)

    def __str__(self) -> str:
        # Escaped first, so that the column width counts the printed characters.
        roles = [
            escape_control_characters(self.scenario.roles[index]) for index in (self.role, 1 - self.role)
        ]
        role_width = max(map(len, roles))
        lines = [
            f"{self.scenario.name}: {roles[AGENT]} ({self.names[AGENT]}) and "
            f"{roles[OPPONENT]} ({self.names[OPPONENT]}), at most {self.rounds} rounds"
        ]
        for entry in self.moves:
            line = f"{entry.round:>3}  {roles[entry.side].ljust(role_width)}  {entry.verb}"
            utilities = f"[{entry.utilities[AGENT]:.3f} | {entry.utilities[OPPONENT]:.3f}]"
            if entry.decision == ActionType.PARTIAL_OFFER:
                line += f" {format_partial_offer(self.scenario.issues, entry.offer)}  {utilities}"
            elif (
                entry.decision in ActionType.WITH_OFFER
                or entry.state in PROTOCOLS[entry.protocol].mediated_states
            ):
                line += f" {self._format_offer(entry.offer)}  {utilities}"
            lines.append(f'{line}  "{entry.argument}"' if entry.argument else line)
        if self.ending is not None:
            lines.append(
                f"{self._format_ending(self.ending, roles[self.last_mover])}. Payoffs: "
                f"{roles[AGENT]} {self.payoffs[AGENT]:.3f}, {roles[OPPONENT]} {self.payoffs[OPPONENT]:.3f}"
            )
        return "\n".join(map(escape_control_characters, lines))

    def _format_ending(self, ending: str, last_role: str) -> str:
        if self.agreement is None:
            causes = {
                "withdrawal": f"{last_role} withdraws",
                "timeout": "time runs out",
                "breakdown": "talks break down",
            }
            return f"No deal: {causes[ending]}"
        if len(self.offers) == len(self.moves):  # The acceptance has no line of its own.
            return f"Deal: {last_role} accepts"
        return f"Deal: {self._format_offer(self.agreement)}"

    def _format_offer(self, offer: Offer) -> str:
        issues = [issue for issue in self.scenario.issues if issue.name in offer]
        return ", ".join(format_issue_value(issue, offer[issue.name]) for issue in issues)
