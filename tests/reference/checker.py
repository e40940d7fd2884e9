"""Compares a `BatchedEnv` with the scalar reference, action by action."""

from collections import Counter

import numpy as np
import pytest

from negenv.kernel.pytree import tree_map
from negenv.kernel.state import AGENT, OPPONENT, TerminationReason
from tests.reference import action_decoders, monotonic, opponents
from tests.reference.negotiation import ACCEPT, WITHDRAW, Negotiation, Party, ScalarAction
from tests.support import REFERENCE_STRATEGIES, sample_actions

TARGET_OFFSETS = 0, 2e-6, -2e-6, 2e-5, -2e-5
"""Rounding can put the kernel's float32 target on the other side of an outcome's utility."""


class ReferenceChecker:
    """Replays one episode of one environment, and checks each action before applying it.

    The reference implements only the opponents in `REFERENCE_STRATEGIES`. Another opponent's actions need
    only meet its reservation value. The agent's actions, the termination and the payoffs are still compared.
    """

    def __init__(self, env, state, env_index, opponent_name):
        self.env_index = env_index
        self.opponent_name = opponent_name
        self.action_mode = env.codec.name
        self.has_monotonic_offers = state.protocol.has_monotonic_offers
        scenario = env.get_scenario(env_index)
        role = int(env.episode.role[env_index])
        profiles = scenario.profiles[role], scenario.profiles[1 - role]
        self.negotiation = create_negotiation(state, env_index, scenario.issues, profiles)
        if self.negotiation.current_party == OPPONENT:
            self._check_action(state, agent_action=None)

    def check_step(self, state, agent_action, info):
        negotiation = self.negotiation
        for _ in (AGENT, OPPONENT):
            if negotiation.is_running:
                self._check_action(state, agent_action)
        assert TerminationReason.NAMES[info["ending"][self.env_index]] == negotiation.termination_reason
        assert info["rounds"][self.env_index] == negotiation.round + 1
        expected_payoffs = [negotiation.compute_payoff(AGENT), negotiation.compute_payoff(OPPONENT)]
        assert info["payoffs"][self.env_index].tolist() == pytest.approx(expected_payoffs, abs=2e-6)

    def _check_action(self, state, agent_action):
        party_index = self.negotiation.current_party
        actual = self._read_action(state, party_index)
        if self.has_monotonic_offers and actual.action_type == "offer":
            assert monotonic.is_allowed(self.negotiation.parties[party_index], actual.offer)
        if party_index == OPPONENT and self.opponent_name not in REFERENCE_STRATEGIES:
            assert_individually_rational(self.negotiation.parties[OPPONENT], actual)
        else:
            self._assert_matches_reference(party_index, actual, agent_action)
        self.negotiation.apply_action(actual)

    def _assert_matches_reference(self, party_index, actual, agent_action):
        party = self.negotiation.parties[party_index]
        expected = []
        for offset in TARGET_OFFSETS:
            if party_index == AGENT:
                expected.append(action_decoders.decode_action(self.action_mode, party, agent_action, offset))
            else:
                expected.extend(opponents.compute_valid_actions(self.opponent_name, party, offset))
            if any(self._is_expected_action(party, actual, candidate) for candidate in expected):
                return
        raise AssertionError(
            f"env_index={self.env_index}, party_index={party_index}, opponent={self.opponent_name}: "
            f"got {actual}, expected {expected[0]}"
        )

    def _is_expected_action(self, party, actual, expected):
        are_offers = actual.action_type == expected.action_type == "offer"
        if self.has_monotonic_offers and are_offers and not monotonic.is_allowed(party, expected.offer):
            has_same_target = abs(actual.target_utility - expected.target_utility) < 1e-4
            return has_same_target and monotonic.is_projection(party, actual.offer, expected.offer)
        return are_actions_equal(party, actual, expected)

    def _read_action(self, state, party_index):
        """Return the action that the kernel applied for the party in the current round."""
        party_state = state.parties[party_index]
        party = self.negotiation.parties[party_index]
        if party_state.offers.offer_count[self.env_index] > party.round:
            levels = party_state.offers.latest[: len(party.issues), self.env_index].tolist()
            return ScalarAction("offer", levels, float(party_state.target_utility[self.env_index]))
        final_actions = {TerminationReason.AGREEMENT: ACCEPT, TerminationReason.WITHDRAWAL: WITHDRAW}
        return final_actions[int(state.termination_reason[self.env_index])]


def create_negotiation(state, env_index, issues, profiles, first_round=0):
    """Return the reference's copy of one environment's initial conditions."""
    parties = [
        Party(
            issues=issues,
            profile=profile,
            deadline=int(party_state.deadline[env_index]),
            key=party_state.key[:, env_index].tolist(),
            moves_first=bool(party_state.moves_first[env_index]),
            round_offset=int(state.clock.round_offset[env_index]),
            first_round=first_round,
        )
        for profile, party_state in zip(profiles, state.parties, strict=True)
    ]
    return Negotiation(
        parties=parties,
        max_rounds=int(state.clock.max_rounds[env_index]),
        breakdown_probability=state.breakdown_probability[env_index],
        key=state.key[:, env_index].tolist(),
        round=first_round,
    )


def assert_individually_rational(party, action):
    if action == ACCEPT:
        assert party.can_accept
    elif action != WITHDRAW:
        assert party.meets_reservation(party.compute_utility(action.offer))


def are_actions_equal(party, actual, expected):
    if actual.action_type != "offer" or expected.action_type != "offer":
        return actual.action_type == expected.action_type
    # Float32 cannot distinguish two values whose scores are almost equal.
    return abs(actual.target_utility - expected.target_utility) < 1e-4 and all(
        abs(level - expected_level) < 1e-3 or 0 < abs(score(level) - score(expected_level)) < 5e-6
        for score, level, expected_level in zip(
            party.profile.value_functions, actual.offer, expected.offer, strict=True
        )
    )


def compare_with_reference(env, step_count, stride=1):
    """Step `env` with random actions, and check every `stride`-th environment.

    Returns the number of checked episodes for each termination reason, and for each opponent name.
    """
    env_indices = range(0, env.num_envs, stride)
    checkers = {}
    reason_counts, opponent_counts = Counter(), Counter()
    rng = np.random.default_rng(0)
    env.reset(seed=1)
    for _ in range(step_count):
        state = get_state_arrays(env)
        opponent_names = env.get_current_opponents()
        for index in env_indices:
            if index not in checkers:
                checkers[index] = ReferenceChecker(env, state, index, opponent_names[index])

        actions = sample_actions(env, rng)
        if env.codec.name == "concession":
            actions[:, 3] = 1
        _, terminated, info = env.step_without_reset(actions)

        state = get_state_arrays(env)
        for index in env_indices:
            checkers[index].check_step(state, actions[index].tolist(), info)
            if terminated[index]:
                reason_counts[checkers.pop(index).negotiation.termination_reason] += 1
                opponent_counts[opponent_names[index]] += 1
        env.reset_envs(terminated)
    return reason_counts, opponent_counts


def get_state_arrays(env):
    return tree_map(lambda tensor: tensor.cpu().numpy(), env.episode.state)
