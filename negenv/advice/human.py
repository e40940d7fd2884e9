"""A negotiator whose actions a person enters at a terminal. It displays only its party's view."""

from collections.abc import Callable, Sequence

import numpy as np
from torch import Tensor

from negenv.advice.history.values import FormatConventions, ValueReader
from negenv.errors import NegenvError
from negenv.kernel.actions import Action, ActionType
from negenv.kernel.monotonic import OfferInterval
from negenv.kernel.requirements import Requirement
from negenv.kernel.view import PartyView
from negenv.scenarios.issues import DiscreteIssue, Issue, decode_offer, format_issue_value
from negenv.simulation.transcript import decode_partial_offer, describe_argument, format_partial_offer
from negenv.strategies.constraints import build_constrained_action, get_repeated_offer, override_action_type
from negenv.strategies.partial_offers import complete_partial_offer, get_partial_offer
from negenv.text import escape_control_characters
from negenv.utils.tables.table import Cell, normalize_text

PromptFunction = Callable[[str, str], str]
"""`prompt(question, default)` returns the person's answer."""
DisplayFunction = Callable[[str], None]
"""`display(text)` prints one line."""

_MAX_DISPLAYED_VALUES = 12
_FLOAT32_DIGITS = 7


class HumanNegotiator:
    """Implements `Agent` and `Negotiator` for a batch of one environment."""

    requirements = Requirement.NONE
    provenance = None
    is_external = False

    def __init__(self, issues: Sequence[Issue], prompt: PromptFunction, display: DisplayFunction) -> None:
        self._issues = issues
        self._prompt = prompt
        self._display = display

    def init_memory(self, view: PartyView) -> None:
        return None

    def make_opening_offer(self, memory: None, view: PartyView) -> Action:
        _, action = self.act(memory, view)
        return action

    def act(self, memory: None, view: PartyView) -> tuple[None, Action]:
        """Prompt for an action. On the opponent's turn, return a placeholder that the kernel ignores."""
        offer = get_repeated_offer(view)
        action_type: int = ActionType.OFFER
        if view.is_own_turn and (argument := describe_argument(self._issues, view.received_arguments)):
            self._display(escape_control_characters(f'They say: "{argument}".'))
        if view.is_own_turn and not view.is_in(*view.protocol.argument_only_states):
            self._display_state(view)
            action_type = self._prompt_for_action_type(view)
            if view.is_in(*view.protocol.partial_offer_states):
                offer = complete_partial_offer(view).offer
            if action_type in (*ActionType.WITH_OFFER, ActionType.PARTIAL_OFFER):
                offer = self._prompt_for_offer(view, offer)
        if action_type == ActionType.ADD_ISSUE:
            self._display("The added issue can be bargained over from the next offer on.")
        action = build_constrained_action(
            view,
            offer,
            view.preferences.compute_utility(offer),
            action_type == ActionType.ACCEPT,
            action_type == ActionType.WITHDRAW,
        )
        if action_type == ActionType.PARTIAL_OFFER:
            action = action._replace(open_issues=self._prompt_for_omitted_issues(offer))
        return None, override_action_type(view, action, action_type, view.is_own_turn)

    def _prompt_for_omitted_issues(self, offer: Tensor) -> Tensor:
        """Prompt until at least one issue is left open, and return `Action.open_issues`."""
        open_issues = offer.new_zeros(offer.shape)
        while not open_issues.any():
            for index, issue in enumerate(self._issues):
                answer = self._prompt(
                    escape_control_characters(f"  Leave {issue.name} open (yes / no)"), "no"
                )
                open_issues[index] = normalize_text(answer) in ("y", "yes")
        return open_issues

    def _get_open_issues(self, view: PartyView) -> Sequence[Issue]:
        """Return the issues that an offer covers: under an issue-by-issue protocol, only the current one."""
        if view.protocol_state and view.protocol.is_issue_by_issue:
            stage = int(view.protocol_state.stage)
            return self._issues[stage : stage + 1]
        return self._issues

    def _display_state(self, view: PartyView) -> None:
        protocol_state, stage_info = view.protocol_state, view.stage_info
        is_confirmation = view.is_in(*view.protocol.confirmation_states)
        if protocol_state and stage_info and view.protocol.is_issue_by_issue:
            if is_confirmation:
                agreement = _format_offer(self._issues, protocol_state.partial_agreement)
                self._display(f"\nThe whole deal is {agreement}. Accept ratifies it, and reject vetoes it.")
                return
            self._display(
                f"\nIssue {int(protocol_state.stage) + 1} of {len(self._issues)}, with a weight of "
                f"{float(stage_info.stage_weight):.3f}. Worth is from 0 to 1 on it alone."
            )
        round_description = f"Round {int(view.clock.round) + 1} of {int(view.own.deadline)}"
        self._display(
            f"\n{round_description}. Your limit is {_format_utility(view, view.preferences.reservation)}."
        )
        if stage_info and stage_info.opponent_limit_utility >= 0:
            utility = _format_utility(view, stage_info.opponent_limit_utility)
            self._display(f"Their limit price is known: it is worth {utility} to you.")
        if view.has_standing_offer:
            subject = "They agree to" if is_confirmation else "They offer"
            if view.is_in(*view.protocol.mediated_states):
                subject = "The mediator proposes"
            offer = _format_offer(self._get_open_issues(view), view.received.latest)
            utility = _format_utility(view, view.own.received_stats.latest)
            self._display(f"{subject} {offer}, which is worth {utility} to you.")
        elif view.is_in(*view.protocol.partial_offer_states):
            values = decode_partial_offer(self._issues, get_partial_offer(view)[:, 0].tolist())
            offer = escape_control_characters(format_partial_offer(self._issues, values))
            utility = _format_utility(view, complete_partial_offer(view).utility.clamp(min=0))
            self._display(f"They suggest {offer}. With your best values, that is worth {utility} to you.")
        elif view.is_in("rejected"):
            self._display("They reject your offer.")
        if protocol_state and protocol_state.is_issue_removed:
            self._display("The added issue has been removed, and stays at its first value.")

    def _prompt_for_action_type(self, view: PartyView) -> int:
        """Prompt until the answer is a prefix of exactly one legal action's name."""
        if not view.preferences.meets_reservation(view.preferences.max_utility):
            self._display("No deal could meet your limit.")
            return ActionType.WITHDRAW
        legal_names = [
            name for action_type, name in enumerate(ActionType.NAMES) if view.is_legal(action_type)
        ]
        while True:
            answer = normalize_text(self._prompt(" / ".join(legal_names), legal_names[0]))
            matching_names = [name for name in legal_names if name.startswith(answer)]
            if len(matching_names) == 1:
                return ActionType.NAMES.index(matching_names[0])
            self._display(f"You may now: {', '.join(legal_names)}.")

    def _prompt_for_offer(self, view: PartyView, default_offer: Tensor) -> Tensor:
        """Prompt until the offer is available and meets the reservation value."""
        while True:
            offer = default_offer.clone()
            for index, issue in enumerate(self._get_open_issues(view)):
                offer[index] = prompt_for_level(
                    issue, float(default_offer[index]), self._prompt, self._display
                )
            utility = view.preferences.compute_utility(offer)
            if view.protocol.has_monotonic_offers and not OfferInterval.from_view(view).contains(
                view.preferences, offer
            ):
                self._display("Each issue must lie between your last offer and their latest. Try again.")
                continue
            if view.preferences.is_acceptable(offer, utility):
                self._display(f"That is worth {_format_utility(view, utility)} to you.")
                return offer
            self._display("That is below your limit, or not on the table. Try again.")


def prompt_for_level(
    issue: Issue, default_level: float, prompt: PromptFunction, display: DisplayFunction
) -> float:
    """Prompt until the answer is an unambiguous value of `issue`, and return its level."""
    if isinstance(issue, DiscreteIssue):
        choices = ", ".join(map(str, issue.values[:_MAX_DISPLAYED_VALUES]))
    else:
        choices = f"{_format_number(issue.low)} to {_format_number(issue.high)}"
    choices = f"{choices} {issue.unit}".strip()
    question = escape_control_characters(f"  {issue.name} ({choices})")
    default_value = issue.decode_level(default_level)
    default_text = str(default_value) if issue.size else _format_number(float(default_value))
    default_text = escape_control_characters(default_text)
    while True:
        answer = prompt(question, default_text)
        if answer == default_text:
            return default_level
        try:
            return ValueReader(issue).read_level(Cell.from_value(answer), FormatConventions())
        except NegenvError as error:
            display(f"  {escape_control_characters(str(error))}")


def _format_number(value: float) -> str:
    """Return the significant digits that a float32 level holds, without an exponent."""
    return np.format_float_positional(value, precision=_FLOAT32_DIGITS, fractional=False, trim="-")


def _format_offer(issues: Sequence[Issue], offer: Tensor) -> str:
    values = decode_offer(issues, offer[:, 0].tolist())
    return escape_control_characters(
        ", ".join(format_issue_value(issue, values[issue.name]) for issue in issues)
    )


def _format_utility(view: PartyView, normalized_utility: Tensor) -> str:
    """Return the utility on the scale of the user's profile."""
    return f"{float(view.preferences.denormalize_utility(normalized_utility)):.3f}"
