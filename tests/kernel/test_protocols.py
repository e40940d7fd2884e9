"""Every protocol under random actions, compared with the rules in docs/protocols.md."""

import copy
import pickle
from functools import cache
from typing import NamedTuple

import numpy as np
import pytest
import torch

from negenv import NegenvError
from negenv.kernel.actions import Action, ActionType
from negenv.kernel.payoffs import compute_payoff
from negenv.kernel.protocols.registry import PROTOCOLS
from negenv.kernel.pytree import tree_leaves
from negenv.kernel.state import NegotiationState, TerminationReason
from negenv.kernel.step import apply_action, get_agreement
from tests.support import (
    apply_actions,
    make_discrete_scenario,
    make_negotiation_state,
    make_zero_sum_scenario,
)

NUM_ENVS = 1000
MAX_ROUNDS = 9
SHORT_DEADLINES = {"mediation": 2, "ws_partial": 3}  # Few random negotiations reach a late deadline.
BURST_SIZE = 5
ACTION_TYPE_PROBABILITIES = [0.28, 0.28, 0.02, 0.18, 0.06, 0.06, 0.06, 0.06]

# By protocol and state: "action type, next state" for each transition.
OFFER_OR_WITHDRAW = ["offer offered", "withdraw withdrawal"]
WS_OPEN = ["offer advisory", "solicit solicited", "withdraw withdrawal"]
WS_PARTIAL_OPEN = [*WS_OPEN, "partial_offer incomplete"]
DSL_OPEN = ["offer proposed", "add_issue proposed", "withdraw withdrawal"]
EXPECTED_TRANSITIONS = {
    "alternating": {"open": OFFER_OR_WITHDRAW, "offered": [*OFFER_OR_WITHDRAW, "accept deal"]},
    "burst": {"open": OFFER_OR_WITHDRAW, "offered": [*OFFER_OR_WITHDRAW, "accept deal"]},
    "confirm": {
        "open": OFFER_OR_WITHDRAW,
        "offered": [*OFFER_OR_WITHDRAW, "accept pending"],
        "pending": ["accept deal", "reject open"],
    },
    "ws_agreement": {
        "open": WS_OPEN,
        "advisory": [*WS_OPEN, "offer solicited", "accept acceptable", "reject rejected"],
        "solicited": ["accept acceptable", "reject rejected"],
        "acceptable": ["accept deal", "reject rejected"],
        "rejected": [*WS_OPEN, "offer solicited"],
    },
    "agenda": {
        "open": OFFER_OR_WITHDRAW,
        "offered": [*OFFER_OR_WITHDRAW, "accept open", "accept complete"],
        "complete": ["accept ratified", "reject withdrawal"],
        "ratified": ["accept deal", "reject withdrawal"],
    },
    "two_phase": {
        "open": OFFER_OR_WITHDRAW,
        "offered": [*OFFER_OR_WITHDRAW, "accept agreed"],
        "agreed": ["offer traded", "withdraw deal"],
        "traded": ["offer traded", "accept agreed", "withdraw deal"],
    },
    "dsl": {
        "open": DSL_OPEN,
        "proposed": [*DSL_OPEN, "accept deal", "reject rejected"],
        "rejected": DSL_OPEN,
    },
    "argumentation": {"open": OFFER_OR_WITHDRAW, "offered": [*OFFER_OR_WITHDRAW, "accept deal"]},
    "pre_negotiation": {
        "first_argument": ["offer second_argument", "withdraw withdrawal"],
        "second_argument": ["offer open", "withdraw withdrawal"],
        "open": OFFER_OR_WITHDRAW,
        "offered": [*OFFER_OR_WITHDRAW, "accept deal"],
    },
    "mediation": {
        "open": OFFER_OR_WITHDRAW,
        "offered": [*OFFER_OR_WITHDRAW, "accept deal", "offer mediated"],
        "mediated": ["accept endorsed", "reject withdrawal"],
        "endorsed": ["accept deal", "reject withdrawal"],
    },
    "dsl_removal": {
        "open": DSL_OPEN,
        "proposed": [*DSL_OPEN, "accept deal", "reject rejected", "remove_issue rejected"],
        "rejected": [*DSL_OPEN, "remove_issue rejected"],
    },
    "ws_partial": {
        "open": WS_PARTIAL_OPEN,
        "advisory": [*WS_PARTIAL_OPEN, "offer solicited", "accept acceptable", "reject rejected"],
        "solicited": ["accept acceptable", "reject rejected"],
        "acceptable": ["accept deal", "reject rejected"],
        "rejected": [*WS_PARTIAL_OPEN, "offer solicited"],
        "incomplete": [*WS_PARTIAL_OPEN, "offer solicited", "reject rejected"],
    },
}
every_protocol = pytest.mark.parametrize("protocol", PROTOCOLS)


class Step(NamedTuple):
    state: NegotiationState
    party_index: int
    action: Action
    next_state: NegotiationState


@cache
def run_random_actions(protocol):
    """Return the steps of a batch of negotiations. Many of the actions are illegal."""
    rng = np.random.default_rng(0)
    scenario_options = {"scenario": "dsl"} if protocol.startswith("dsl") else {"issues": (1, 3)}
    state = make_negotiation_state(
        num_envs=NUM_ENVS,
        protocol=protocol,
        rounds=SHORT_DEADLINES.get(protocol, MAX_ROUNDS),
        seat="random",
        reservations=0,
        **scenario_options,
    )
    steps = []
    # At most two free actions precede each turn, and two_phase adds four rounds.
    for party_index in (0, 1) * 3 * (MAX_ROUNDS + 4):
        level_counts = state.get_view(party_index).preferences.max_level.clamp(min=0) + 1
        fractions = torch.from_numpy(rng.random((BURST_SIZE, *level_counts.shape), np.float32))
        offers = (fractions * level_counts).floor()
        action_types = torch.from_numpy(rng.choice(len(ActionType), NUM_ENVS, p=ACTION_TYPE_PROBABILITIES))
        extra_offers = offers[1:] if protocol == "burst" else None
        action = Action(action_types.float(), offers[0], torch.zeros(NUM_ENVS), extra_offers)
        if protocol == "ws_partial":
            action = action._replace(open_issues=fractions[1].round())
        steps.append(Step(state, party_index, action, apply_action(state, party_index, action)))
        state = steps[-1].next_state
        if not state.is_running.any():
            break
    return steps


def get_state_names(state, party_index):
    state_indices = state.protocol.get_state_index(state.get_view(party_index))
    return np.array(list(state.protocol.transition_table))[state_indices.long()]


def get_applied_action_names(step):
    """Return the name of the action type that the protocol applied in each environment."""
    state = step.next_state
    last_action = state.parties[step.party_index].last_action
    if last_action is None:
        is_agreement = state.termination_reason == TerminationReason.AGREEMENT
        is_withdrawal = state.termination_reason == TerminationReason.WITHDRAWAL
        return np.where(is_agreement, "accept", np.where(is_withdrawal, "withdraw", "offer"))
    names = np.array(
        [ActionType.NAMES[transition.action_type] for _, transition in state.protocol.transitions]
    )
    return names[last_action.transition_index.long()]


def compute_payoffs(state):
    return torch.stack([compute_payoff(state, 0), compute_payoff(state, 1)])


@every_protocol
def test_exactly_the_documented_transitions_occur(protocol):
    observed = set()
    for step in run_random_actions(protocol):
        action_names = get_applied_action_names(step)
        reason_names = np.array(TerminationReason.NAMES)[step.next_state.termination_reason.long()]
        is_terminal_transition = np.isin(reason_names, ["deal", "withdrawal"])
        if protocol == "two_phase":  # A timeout in the second phase is an agreement, but not a transition.
            is_terminal_transition &= action_names == "withdraw"
        next_state_names = get_state_names(step.next_state, 1 - step.party_index)
        next_state_names = np.where(is_terminal_transition, reason_names, next_state_names)
        rows = np.stack([get_state_names(step.state, step.party_index), action_names, next_state_names], 1)
        observed.update(map(" ".join, rows[step.state.is_turn_of(step.party_index).numpy()]))
    expected = EXPECTED_TRANSITIONS[protocol]
    assert observed == {f"{state} {transition}" for state in expected for transition in expected[state]}


@every_protocol
def test_legal_action_is_applied_as_requested(protocol):
    for step in run_random_actions(protocol):
        view = step.state.get_view(step.party_index)
        requested_types = step.action.action_type.long()
        legal_mask = torch.stack([view.is_legal(action_type) for action_type in ActionType])
        is_legal = view.is_own_turn & legal_mask[requested_types, torch.arange(NUM_ENVS)]
        if protocol == "two_phase":  # The mask cannot show whether the other party would lose by a trade.
            is_legal &= ~(view.is_in("traded") & (requested_types == ActionType.ACCEPT))
        is_applied = get_applied_action_names(step) == np.array(ActionType.NAMES)[requested_types]
        assert is_applied[is_legal.numpy()].all()


@every_protocol
def test_action_does_not_change_environments_in_which_it_is_out_of_turn(protocol):
    for step in run_random_actions(protocol):
        is_own_turn = step.state.is_turn_of(step.party_index)
        for old, new in zip(tree_leaves(step.state), tree_leaves(step.next_state), strict=True):
            assert old is new or ((old == new) | is_own_turn).all()


@every_protocol
def test_every_negotiation_terminates_by_its_deadline(protocol):
    final_state = run_random_actions(protocol)[-1].next_state
    assert not final_state.is_running.any()
    assert final_state.clock.round.max() < MAX_ROUNDS


@every_protocol
def test_agreement_is_the_offer_that_the_other_party_accepted(protocol):
    standing_offers = {}
    accepted_levels = {env_index: [] for env_index in range(NUM_ENVS)}
    for step in run_random_actions(protocol):
        offers = step.action.offer[None]
        if step.action.extra_offers is not None:
            offers = torch.cat([offers, step.action.extra_offers])
        receiver = step.next_state.get_view(1 - step.party_index).preferences
        utilities = np.array([receiver.compute_utility(offer).tolist() for offer in offers])
        best_indices = utilities.round(5).argmax(0)
        state_names = get_state_names(step.state, step.party_index)
        action_names = get_applied_action_names(step)
        for env_index in np.flatnonzero(step.state.is_turn_of(step.party_index)).tolist():
            action_name = action_names[env_index]
            is_confirmation = state_names[env_index] in step.state.protocol.confirmation_states
            if action_name in ("offer", "solicit", "add_issue"):
                levels = offers[best_indices[env_index], :, env_index].tolist()
                standing_offers[env_index] = step.party_index, levels
            elif action_name == "accept" and not is_confirmation:
                proposer_index, levels = standing_offers.pop(env_index)
                assert proposer_index != step.party_index
                accepted_levels[env_index] = (
                    accepted_levels[env_index] + levels if protocol == "agenda" else levels
                )
            elif action_name == "accept" and state_names[env_index] == "mediated":
                proposal = step.state.get_view(step.party_index).received.latest
                accepted_levels[env_index] = proposal[:, env_index].tolist()
            elif action_name in ("reject", "remove_issue", "partial_offer"):
                standing_offers.pop(env_index, None)
                accepted_levels[env_index] = []

    final_state = step.next_state
    agreements = get_agreement(final_state)
    issue_counts = final_state.parties[0].preferences.has_issue.sum(0).int().tolist()
    agreement_indices = np.flatnonzero(final_state.termination_reason == TerminationReason.AGREEMENT).tolist()
    assert len(agreement_indices) > 100
    for env_index in agreement_indices:
        issue_count = issue_counts[env_index]
        assert agreements[:issue_count, env_index].tolist() == accepted_levels[env_index][:issue_count]


@every_protocol
def test_copied_or_unpickled_protocol_is_the_registered_instance(protocol):
    assert copy.deepcopy(PROTOCOLS[protocol]) is PROTOCOLS[protocol]
    assert pickle.loads(pickle.dumps(PROTOCOLS[protocol])) is PROTOCOLS[protocol]


def test_two_phase_never_pays_less_than_the_first_agreement():
    first_payoffs = torch.full((2, NUM_ENVS), torch.nan)
    for state, _, _, next_state in run_random_actions("two_phase"):
        starts_second_phase = next_state.protocol_state.stage > state.protocol_state.stage
        agreed_state = next_state._replace(
            termination_reason=torch.full((NUM_ENVS,), TerminationReason.AGREEMENT)
        )
        first_payoffs = torch.where(starts_second_phase, compute_payoffs(agreed_state), first_payoffs)
    has_first_agreement = ~first_payoffs[0].isnan()
    assert torch.equal(has_first_agreement, next_state.termination_reason == TerminationReason.AGREEMENT)
    gains = (compute_payoffs(next_state) - first_payoffs)[:, has_first_agreement]
    assert gains.min() > -1e-5
    assert (gains.sum(0) > 0.01).sum() > 10


def test_confirmation_consumes_no_round_and_cancellation_resumes_the_negotiation():
    state = make_negotiation_state(make_zero_sum_scenario(discounts=(0.5, 0.5)), protocol="confirm", rounds=2)
    confirmed = apply_actions(state, 0.9, 0.1, 0.6, "accept", "accept")
    assert compute_payoffs(confirmed)[:, 0].tolist() == pytest.approx([0.3, 0.2])
    resumed = apply_actions(state, 0.9, "accept", "reject", 0.1)
    assert (resumed.is_running, resumed.clock.round, resumed.current_party) == (True, 1, 0)


def test_ws_agreement_allows_no_counteroffer_to_a_last_round_offer():
    state = make_negotiation_state(make_zero_sum_scenario(), protocol="ws_agreement", rounds=2)
    view = apply_actions(state, 0.9, 0.1, 0.6).get_view(1)
    legal_types = [action_type for action_type in ActionType if view.is_legal(action_type)]
    assert legal_types == [ActionType.ACCEPT, ActionType.REJECT]


def test_agenda_gives_each_of_three_issues_six_of_twenty_rounds():
    scenario = make_discrete_scenario([[0, 0.5], [0, 0.3], [0, 0.2]], [[0.2, 0], [0.3, 0], [0.5, 0]])
    state = apply_actions(make_negotiation_state(scenario, protocol="agenda", rounds=20), 1, "accept")
    state = apply_actions(state, *[0, 1] * 5, 0)  # The last offer on the second issue.
    assert (state.is_running, state.get_view(0).time, state.clock.round) == (True, 1, 6)
    assert apply_actions(state, 1).termination_reason == TerminationReason.TIMEOUT
    ratified_once = apply_actions(state, "accept", 0, "accept", "accept")
    assert compute_payoffs(apply_actions(ratified_once, "accept"))[:, 0].tolist() == pytest.approx([0.5, 0.8])
    assert compute_payoffs(apply_actions(ratified_once, "reject"))[:, 0].tolist() == [0, 0]


def test_agenda_requires_two_rounds_for_each_issue():
    state = make_negotiation_state(
        "random", 500, protocol="agenda", rounds=(2, 16), private_deadline_chance=0.5
    )
    assert (state.parties[0].deadline >= 2 * state.parties[0].preferences.has_issue.sum(0)).all()
    assert state.clock.max_rounds.min() == 6
    with pytest.raises(NegenvError, match="8 issues need 16"):
        make_negotiation_state(protocol="agenda", rounds=15)


def test_burst_sender_cannot_observe_which_offer_stands():
    def send_burst(receiver_scores):
        scenario = make_discrete_scenario([[1, 0.9, 0.8]], [receiver_scores])
        extra_offers = torch.tensor([1.0, 2, 2, 2]).view(4, 1, 1)
        action = Action(torch.zeros(1), torch.zeros(1, 1), torch.ones(1), extra_offers)
        return apply_action(make_negotiation_state(scenario, protocol="burst"), 0, action)

    states = send_burst([0, 1, 0.5]), send_burst([0, 0.5, 1])
    assert all(map(torch.equal, *(tree_leaves(state.get_view(0)) for state in states)))
    assert [get_agreement(apply_actions(state, "accept")).item() for state in states] == [1, 2]
