"""The rules of `dsl_removal` and `ws_partial`, and what negotiators do under them."""

from dataclasses import replace
from pathlib import Path

import numpy as np
import pytest
import torch

import negenv
from negenv.advice.human import HumanNegotiator
from negenv.agents.policy import Policy
from negenv.agents.policy_files import save_policy
from negenv.kernel.actions import OPEN_LEVEL, Action, ActionType
from negenv.kernel.pytree import tree_leaves
from negenv.kernel.state import AGENT, OPPONENT, TerminationReason
from negenv.kernel.step import apply_action, get_agreement
from negenv.reporting.offer_plots import render_frame
from negenv.spaces.actions.inversion import encode_action
from negenv.strategies.batching.pool import NegotiatorPool, PoolEntry
from negenv.strategies.strategy import compose_strategy
from tests.reference.protocol_variants import DslRemovalNegotiation, WsPartialNegotiation
from tests.strategies.helpers import run_negotiation
from tests.support import ACTION_MODES, apply_actions, make_discrete_scenario, make_negotiation_state

NUM_ENVS = 200
THREE_ISSUES = make_discrete_scenario(
    [[0, 0.3, 0.6], [0, 0.15, 0.3], [0, 0.05, 0.1]], [[0.1, 0.05, 0], [0.3, 0.15, 0], [0.6, 0.3, 0]]
)
WITHHELD_ISSUE = replace(
    THREE_ISSUES, profiles=(THREE_ISSUES.profiles[0], replace(THREE_ISSUES.profiles[1], withheld_issue=1))
)


def make_action(action_type, levels, open_issues=None, target_utility=1.0):
    def to_column(values):
        return None if values is None else torch.tensor(values, dtype=torch.float32)[:, None]

    type_tensor, target = torch.tensor([float(action_type)]), torch.tensor([target_utility])
    return Action(type_tensor, to_column(levels), target, open_issues=to_column(open_issues))


def apply_typed_action(state, *arguments, **keywords):
    return apply_action(state, int(state.current_party), make_action(*arguments, **keywords))


@pytest.mark.parametrize(
    ("protocol", "reference_class"),
    [("dsl_removal", DslRemovalNegotiation), ("ws_partial", WsPartialNegotiation)],
)
def test_kernel_matches_the_scalar_reference(protocol, reference_class):
    rng = np.random.default_rng(0)
    state = make_negotiation_state(WITHHELD_ISSUE, NUM_ENVS, protocol=protocol, rounds=5)
    references = [reference_class(WITHHELD_ISSUE, 5) for _ in range(NUM_ENVS)]
    for party in (0, 1) * 15:
        view = state.get_view(party)
        is_allowed = torch.stack([state.protocol.is_allowed(view, action_type) for action_type in ActionType])
        action_types = rng.choice(8, NUM_ENVS, p=[0.15, 0.12, 0.01, 0.1, 0.07, 0.2, 0.15, 0.2])
        offers, open_issues = rng.integers(3, size=(3, NUM_ENVS)), rng.integers(2, size=(3, NUM_ENVS))
        tensors = [torch.from_numpy(array).float() for array in (action_types, offers, open_issues)]
        state = apply_action(state, party, Action(*tensors[:2], torch.ones(NUM_ENVS), open_issues=tensors[2]))
        for index, reference in enumerate(references):
            if reference.termination_reason != "none":
                continue
            assert set(np.array(ActionType.NAMES)[is_allowed[:, index]]) == set(reference.list_legal_types())
            action_name = ActionType.NAMES[action_types[index]]
            reference.apply_action(action_name, offers[:, index].tolist(), open_issues[:, index])
            if getattr(reference, "offer_state", None) == "incomplete":
                levels = state.protocol_state.partial_offer[:, index].tolist()
                assert [None if level == OPEN_LEVEL else level for level in levels] == reference.partial_offer

    agreements = get_agreement(state).T.tolist()
    assert sum(reference.agreement is not None for reference in references) > 30
    for index, reference in enumerate(references):
        assert TerminationReason.NAMES[int(state.termination_reason[index])] == reference.termination_reason
        assert reference.agreement in (None, agreements[index])
        for party, utilities in enumerate(reference.received_utilities):
            stats = state.parties[party].received_stats
            assert state.get_view(party).received.offer_count[index] == len(utilities)
            if utilities:
                actual = [float(field[index]) for field in (stats.first, stats.latest, stats.mean)]
                assert actual == pytest.approx([utilities[0], utilities[-1], np.mean(utilities)], abs=1e-5)


@pytest.mark.parametrize(
    ("protocol", "column_count"), [("dsl", 6), ("ws_agreement", 6), ("dsl_removal", 7), ("ws_partial", 8)]
)
def test_legal_moves_has_further_columns_only_under_the_variants(protocol, column_count):
    env = negenv.BatchedEnv(2, protocol=protocol, scenario=THREE_ISSUES, opponents="linear")
    env.reset(seed=0)
    assert env.legal_moves().shape == (2, column_count)


def test_dsl_provider_removes_the_issue_if_the_deadlock_persists():
    transcript = run_negotiation("hardliner", "dsl_provider", "dsl", 6, "first", protocol="dsl_removal")
    verbs = [move.verb for move in transcript.moves if move.side == OPPONENT]
    assert verbs[:5] == [
        "rejects",
        "adds an issue and offers",
        "rejects",
        "removes the added issue",
        "rejects",
    ]
    extras = [offer.offer["Extra"] for offer in transcript.offers if offer.side == AGENT]
    assert extras == ["none", "none", "modem", "modem", "none", "none"]


@pytest.mark.parametrize("name", ["tuned", "agenda_genetic"])
def test_offer_from_before_the_removal_is_neither_returned_nor_a_threshold(name):
    """The first offer is the receiver's best outcome, which it would otherwise return."""
    state = make_negotiation_state(WITHHELD_ISSUE, protocol="dsl_removal", seat="second", rounds=4)
    pool = NegotiatorPool([PoolEntry(name, negenv.load_agent(name))], 1)
    state = apply_typed_action(state, ActionType.ADD_ISSUE, [2, 2, 2])
    memory, _ = pool.act(pool.init_memory(state.get_view(AGENT)), state.get_view(AGENT))
    state = apply_actions(state, [2, 2, 2], "remove_issue")
    memory, action = pool.act(memory, state.get_view(AGENT))
    assert (action.action_type, action.offer[1]) == (ActionType.OFFER, 0)
    state = apply_actions(state, [2, 0, 2], [2, 0, 2])
    assert pool.act(memory, state.get_view(AGENT))[1].action_type == ActionType.ACCEPT


def test_learner_adds_and_then_removes_the_issue_with_a_high_manner():
    options = {"scenario": WITHHELD_ISSUE, "role": 0, "seat": "first", "rounds": 9}
    env = negenv.BatchedEnv(1, protocol="dsl_removal", opponents="hardliner", **options)
    observations = [env.reset(seed=0).clone(), *(env.step([[-1, -1, -1, 1, 1]])[0].clone() for _ in range(3))]
    names = "may_add_issue", "may_remove_issue", "is_issue_removed"
    features = torch.cat(observations)[:, [env.observation_names.index(name) for name in names]]
    assert features.tolist() == [[1, -1, -1], [-1, 1, -1], [-1, -1, 1], [-1, -1, 1]]


def test_receiver_cannot_observe_the_values_of_open_issues():
    state = apply_actions(make_negotiation_state(THREE_ISSUES, protocol="ws_partial"), [2, 2, 2], [0, 0, 0])
    views = [
        apply_typed_action(state, ActionType.PARTIAL_OFFER, [2, 1, level], [0, 0, 1], level / 2).get_view(1)
        for level in (0, 2)
    ]
    assert all(map(torch.equal, *map(tree_leaves, views)))
    assert not views[0].is_legal(ActionType.ACCEPT)


def test_partial_offer_changes_no_opponent_model():
    codec = negenv.BatchedEnv(protocol="ws_partial").codec
    state = apply_actions(make_negotiation_state(THREE_ISSUES, protocol="ws_partial"), [2, 2, 2])
    memory = codec.update_memory(codec.init_memory(state.get_view(1)), state.get_view(1))
    state = apply_typed_action(
        apply_actions(state, [0, 0, 0]), ActionType.PARTIAL_OFFER, [1, 1, 1], [0, 1, 1]
    )
    assert all(
        map(torch.equal, tree_leaves(codec.update_memory(memory, state.get_view(1))), tree_leaves(memory))
    )


@pytest.mark.parametrize(("level", "is_completed"), [(0.7, True), (0.8, False)])
def test_strategy_completes_a_partial_offer_if_that_meets_its_target(level, is_completed):
    state = make_negotiation_state(THREE_ISSUES, protocol="ws_partial")
    view = apply_typed_action(state, ActionType.PARTIAL_OFFER, [2, 1, 2], [0, 0, 1]).get_view(1)
    strategy = compose_strategy("constant", "uniform").with_parameters({"level": (level, level)})
    pool = NegotiatorPool([PoolEntry("", strategy)], 1)
    _, action = pool.act(pool.init_memory(view), view)
    assert (action.offer[:, 0].tolist() == [2, 1, 0]) == is_completed  # Its utility is 0.75.


def test_transcript_shows_open_issues_and_their_completion():
    strategy = compose_strategy("constant", "uniform", ["at_target", "leave_open"])
    strategy = strategy.with_parameters({"level": (0.9, 0.9), "max_open_cost": (0.1, 0.1)})
    opponent = compose_strategy("constant", "uniform").with_parameters({"level": (0.6, 0.6)})
    transcript = run_negotiation(strategy, opponent, THREE_ISSUES, 4, "first", protocol="ws_partial")
    assert str(transcript).splitlines()[3:5] == [
        "  2  A  suggests i0 2, i1 2, i2 open  [1.000 | 0.600]",
        "  2  B  offers i0 2, i1 2, i2 0  [0.900 | 0.600]",
    ]
    assert transcript.moves[2].offer == {"i0": 2, "i1": 2}
    assert transcript.agreement == {"i0": 2, "i1": 2, "i2": 0}
    assert render_frame(transcript).ndim == 3


@pytest.mark.parametrize(
    ("openness", "expected"),
    [(0.4, {"i0": 2, "i1": 2, "i2": 2}), (0.51, {"i0": 2, "i1": 2}), (0.85, {"i0": 2}), (1, {"i0": 2})],
)
def test_saved_policy_leaves_more_issues_open_as_its_openness_rises(openness, expected):
    codec = negenv.BatchedEnv(protocol="ws_partial").codec
    save_policy(Policy.constant(codec, [-1, 0, -1, 1, 0, openness]), Path("policy"))
    transcript = run_negotiation("policy", "hardliner", THREE_ISSUES, 2, "first", protocol="ws_partial")
    assert [transcript.moves[index].offer for index in (0, 2)] == [expected, {"i0": 2, "i1": 2, "i2": 2}]
    assert len(run_negotiation("policy", "hardliner", THREE_ISSUES, 2).offers) == 4


@pytest.mark.parametrize("action_mode", ACTION_MODES)
def test_encoded_partial_offer_decodes_to_the_same_open_issue(action_mode):
    codec = negenv.BatchedEnv(protocol="ws_partial", scenario=THREE_ISSUES, action=action_mode).codec
    view = make_negotiation_state(THREE_ISSUES, protocol="ws_partial").get_view(0)
    stats = codec.init_memory(view).opponent_stats
    move = make_action(ActionType.PARTIAL_OFFER, [2, 2, 2], [0, 0, 1])
    action, _ = codec.decode(stats, view, encode_action(codec, stats, view, move))
    assert action.action_type == ActionType.PARTIAL_OFFER
    assert torch.equal(action.open_issues, move.open_issues)


def test_offer_mode_observes_the_completion_of_a_partial_offer():
    codec = negenv.BatchedEnv(protocol="ws_partial", scenario=THREE_ISSUES, action="offer").codec
    state = make_negotiation_state(THREE_ISSUES, protocol="ws_partial")
    view = apply_typed_action(state, ActionType.PARTIAL_OFFER, [2, 1, 2], [0, 0, 1]).get_view(1)
    observation = (codec.observe(codec.init_memory(view), view)[0] + 1) / 2
    features = dict(zip(codec.observation_names, observation.tolist(), strict=True))
    expected = {f"issue_{index}/received_value": value for index, value in enumerate([1, 0.5, 0])}
    expected |= {
        "has_partial_offer": 1,
        "open_fraction": 1 / 3,
        "open_weight": 0.6,
        "completion_utility": 0.75,
    }
    assert {name: features[name] for name in expected} == pytest.approx(expected, abs=1e-6)


def test_person_reads_a_partial_offer_and_answers_with_another():
    state = make_negotiation_state(THREE_ISSUES, protocol="ws_partial")
    view = apply_typed_action(state, ActionType.PARTIAL_OFFER, [2, 1, 2], [0, 0, 1]).get_view(1)
    answers, displayed = iter(["partial", "", "", "", "", "", "", "yes", "", ""]), []
    human = HumanNegotiator(
        THREE_ISSUES.issues, lambda _, default: next(answers) or default, displayed.append
    )
    _, action = human.act(None, view)
    assert "They suggest i0 2, i1 1, i2 open. With your best values, that is worth 0.750 to you." in displayed
    assert action.action_type == ActionType.PARTIAL_OFFER
    assert (action.offer[:, 0].tolist(), action.open_issues[:, 0].tolist()) == ([2, 1, 0], [1, 0, 0])
