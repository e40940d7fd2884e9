"""Checks of the float32 kernel's offers and payoffs against a scenario's float64 utilities."""

from typing import NamedTuple

import numpy as np

import negenv
from negenv.kernel.state import TerminationReason
from tests.support import sample_actions

MAX_STEP_COUNT = 12
KERNEL_TOLERANCE = 3e-6
"""The float32 error that is allowed in a payoff or a target utility, relative to the utility scale."""
RESERVATION_TOLERANCE = 1e-12
"""The float64 error that is allowed below a reservation value, relative to the utility scale."""
FLOAT32_ROUNDING = 5e-7


class SentOffers(NamedTuple):
    """N offers by one party, from all environments and steps."""

    env_indices: np.ndarray  # [N]
    levels: np.ndarray  # [N, I]
    target_utilities: np.ndarray  # [N] on the scenario's scale


def assert_payoffs_match_scenario(scenario, episodes=300, compile=False, **options):
    """Run `episodes` short episodes with random actions, and return the number of agreements.

    Every offer must be valid, not vetoed, and meet its target utility. No offer or agreement may be below a
    reservation value. Every payoff must equal the discounted float64 utility. `options` go to `BatchedEnv`.
    """
    options = {"rounds": (2, MAX_STEP_COUNT), "opponents": ["random", "conceder", "boulware"], **options}
    env = negenv.BatchedEnv(episodes, compile=compile, scenario=scenario, **options)
    info, offers_by_party = _run_episodes(env)
    assert any(len(offers.env_indices) for offers in offers_by_party)

    is_agreement = _to_numpy(info["ending"], env) == TerminationReason.AGREEMENT
    agreed_levels = _to_numpy(info["agreement"], env)[is_agreement]
    scenario_indices = _to_numpy(env.episode.scenario_index, env).astype(int)
    scenarios = {index: env.scenarios[index] for index in set(scenario_indices.tolist())}
    for party_index, offers in enumerate(offers_by_party):
        roles = _to_numpy(info["role"], env).astype(int) ^ party_index
        profiles = [
            scenarios[index].profiles[role] for index, role in zip(scenario_indices, roles, strict=True)
        ]

        env_indices = np.r_[offers.env_indices, np.flatnonzero(is_agreement)]
        levels = np.r_[offers.levels, agreed_levels]
        utilities = _compute_utilities(scenarios, scenario_indices[env_indices], roles[env_indices], levels)
        offer_utilities, agreed_utilities = np.split(utilities, [len(offers.env_indices)])

        preferences = env.episode.state.parties[party_index].preferences
        scales = _to_numpy(preferences.scale, env)
        reservations = _restore_float64(
            _to_numpy(preferences.offset + preferences.scale * preferences.reservation, env),
            [profile.reservation for profile in profiles],
        )
        _assert_at_least(utilities, (reservations - RESERVATION_TOLERANCE * scales)[env_indices])
        _assert_at_least(
            offer_utilities, offers.target_utilities - KERNEL_TOLERANCE * scales[offers.env_indices]
        )

        final_utilities = reservations.copy()
        final_utilities[is_agreement] = agreed_utilities
        expected_payoffs = _compute_payoffs(env, preferences, profiles, final_utilities)
        payoffs = _to_numpy(info["payoffs"], env)[:, party_index]
        np.testing.assert_array_less(np.abs(payoffs - expected_payoffs), KERNEL_TOLERANCE * scales)
    return int(is_agreement.sum())


def _run_episodes(env):
    """Step until every episode has terminated. Return the last `info` and each party's `SentOffers`."""
    rng = np.random.default_rng(0)
    env.reset(seed=0)
    snapshots = [_get_last_offers(env)]
    for _ in range(MAX_STEP_COUNT):
        *_, info = env.step_without_reset(sample_actions(env, rng))
        snapshots.append(_get_last_offers(env))
        if (info["ending"] != TerminationReason.NONE).all():
            break
    assert (info["ending"] != TerminationReason.NONE).all()

    offers_by_party = []
    for party_snapshots in zip(*snapshots, strict=True):
        offer_counts, levels, target_utilities = map(np.stack, zip(*party_snapshots, strict=True))
        is_checked = np.diff(offer_counts, axis=0, prepend=0) > 0
        is_checked[-1] = offer_counts[-1] > 0
        _, env_indices = np.nonzero(is_checked)
        offers_by_party.append(SentOffers(env_indices, levels[is_checked], target_utilities[is_checked]))
    return info, offers_by_party


def _get_last_offers(env):
    """Return each party's offer count [B], last offer [B, I] and target utility [B]."""
    snapshot = []
    for party in env.episode.state.parties:
        preferences = party.preferences
        target = preferences.offset + preferences.scale * party.target_utility.minimum(
            preferences.max_utility
        )
        tensors = party.offers.offer_count, party.offers.latest.T, target
        snapshot.append([_to_numpy(tensor, env) for tensor in tensors])
    return snapshot


def _compute_payoffs(env, preferences, profiles, utilities):
    """Return `utilities` [B], discounted to the time at which each episode ended."""
    discounts = _restore_float64(
        _to_numpy(preferences.discount, env), [profile.discount for profile in profiles]
    )
    depreciations = np.array([profile.depreciation for profile in profiles])
    times = _to_numpy(env.episode.state.clock.public_time, env)
    return utilities * discounts**times - depreciations * times


def _compute_utilities(scenarios, scenario_indices, roles, offers):
    """Return the utility of each offer [N, I] as a user would compute it, from its decoded values."""
    utilities = np.full(len(offers), np.nan)
    for scenario_index, role in set(zip(scenario_indices.tolist(), roles.tolist(), strict=True)):
        mask = (scenario_indices == scenario_index) & (roles == role)
        scenario = scenarios[scenario_index]
        profile = scenario.profiles[role]
        levels_by_issue = []
        for issue_index, issue in enumerate(scenario.issues):
            levels = offers[mask, issue_index]
            if issue_index in profile.allowed_intervals:
                assert profile.is_allowed(issue_index, levels).all(), f"vetoed value of {issue.name}"
            levels_by_issue.append(_round_trip_levels(issue, levels.tolist()))
        utilities[mask] = profile.compute_utility(levels_by_issue)
    return utilities


def _round_trip_levels(issue, levels):
    """Decode `levels` to values and encode them again, which must not change them."""
    encoded_by_level = {level: issue.encode_value(issue.decode_level(level)) for level in set(levels)}
    for level, encoded in encoded_by_level.items():
        assert abs(encoded - level) <= 1e-12 + 1e-6 * abs(level), f"invalid level of {issue.name}"
    return np.array([encoded_by_level[level] for level in levels])


def _restore_float64(kernel_values, scenario_values):
    """Return what `BatchedEnv.get_scenario` reports: the scenario's value, unless an option replaced it."""
    is_scenario_value = np.isclose(kernel_values, scenario_values, rtol=FLOAT32_ROUNDING, atol=0)
    return np.where(
        is_scenario_value, scenario_values, kernel_values.astype(np.float32).astype(str).astype(float)
    )


def _assert_at_least(utilities, lower_bounds):
    is_below = ~(utilities >= lower_bounds)
    assert not is_below.any(), f"{utilities[is_below].tolist()} below {lower_bounds[is_below].tolist()}"


def _to_numpy(tensor, env):
    """Return a float64 copy, without the environments that only pad a compiled batch."""
    return tensor[: env.num_envs].cpu().numpy().astype(float)
