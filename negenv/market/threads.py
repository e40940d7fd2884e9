"""Writes a market's live values into one party of a batch of bilateral threads.

Each function takes a `NegotiationState` and returns a new one. Compiled code needs a fixed state structure,
so call `with_party_counts` and `with_utilisation` when a thread starts, and again whenever a value changes.
`with_workload_weights` and `with_reputation` change the utility function: call them once, before any action.
"""

from collections.abc import Sequence

import torch
from torch import Tensor

from negenv.kernel.preferences.additive import UNAVAILABLE_LOSS, Preferences
from negenv.kernel.pytree import broadcast_arange
from negenv.kernel.requirements import MarketInfo
from negenv.kernel.state import AGENT, NegotiationState
from negenv.simulation.reservations import compute_utility_error
from negenv.strategies.strategy import Strategy

_UNSPECIFIED = -1.0
_MIN_TOTAL_WEIGHT = 1e-9


def with_party_counts(
    state: NegotiationState, party: int, competitors: Tensor | None = None, counterparts: Tensor | None = None
) -> NegotiationState:
    """Set the counts [B] that `market_driven` and `rule_based` read. `competitors` includes the party."""
    preferences = state.parties[party].preferences
    market = _get_market(preferences)
    if competitors is not None:
        market = market._replace(competitors=competitors.clamp(min=1))
    if counterparts is not None:
        market = market._replace(counterparts=counterparts.clamp(min=1))
    return _with_preferences(state, party, preferences._replace(market=market))


def with_utilisation(
    state: NegotiationState, party: int, utilisation: Tensor, resource_issues: Sequence[int] = ()
) -> NegotiationState:
    """Set the utilisation that `resource_aware` reads. The data centre's is that of its busiest resource.

    Args:
        state: The threads.
        party: The provider's index.
        utilisation: [R, B] of each resource, usually from `forecast_utilisation`, which adds the trend.
        resource_issues: The issue index of each resource, or nothing if resources are not negotiated.
    """
    preferences = state.parties[party].preferences
    preferences = preferences._replace(
        market=_get_market(preferences)._replace(utilisation=utilisation.amax(0))
    )
    if preferences.price_info is not None and resource_issues:
        by_issue = _scatter_to_issues(preferences, utilisation, resource_issues, _UNSPECIFIED)
        preferences = preferences._replace(price_info=preferences.price_info._replace(utilisation=by_issue))
    return _with_preferences(state, party, preferences)


def uses_workload_weights(agent: object) -> bool:
    return isinstance(agent, Strategy) and agent.uses_workload_weights


def with_workload_weights(
    state: NegotiationState, party: int, utilisation: Tensor, resource_issues: Sequence[int]
) -> NegotiationState:
    """Multiply each resource's weight by 1 + its `utilisation` [R, B], and restore the sum of all weights.

    This is for strategies that have `uses_workload_weights`. In a batch with other strategies, pass a
    utilisation of 0 for those. The profile must have no coupled terms, whose offers are precomputed.
    """
    preferences = state.parties[party].preferences
    assert preferences.interactions is None
    factors = 1 + _scatter_to_issues(preferences, utilisation, resource_issues, 0.0)
    weights = preferences.weights
    factors = factors * (weights.sum(0) / (weights * factors).sum(0).clamp(min=_MIN_TOTAL_WEIGHT))
    loss = preferences.utility_loss
    segments = preferences.segments
    preferences = preferences._replace(
        utility_loss=torch.where(loss < UNAVAILABLE_LOSS, loss * factors, loss),
        segments=segments and segments._replace(slope=segments.slope * factors),
        weights=weights * factors,
    )
    return _with_preferences(state, party, _with_reservation(preferences, preferences.reservation))


def with_reputation(
    state: NegotiationState, party: int, reputation: Tensor, weight: Tensor
) -> NegotiationState:
    """Replace the party's utility u by (1 − `weight`) × u + `weight` × `reputation`. `weight` is below 1.

    `reputation` [B] is the other party's. The reservation value stays, so a lower reputation makes fewer
    offers acceptable. The map is affine, so only the scale changes, and no table.
    """
    preferences = state.parties[party].preferences
    reservation = preferences.denormalize_utility(preferences.reservation)
    offset = (1 - weight) * preferences.offset + weight * reputation
    scale = (1 - weight) * preferences.scale
    transform = preferences.transform
    preferences = preferences._replace(
        offset=offset,
        scale=scale,
        transform=transform and transform._replace(depreciation=transform.depreciation / (1 - weight)),
    )
    return _with_preferences(state, party, _with_reservation(preferences, (reservation - offset) / scale))


def _with_reservation(preferences: Preferences, reservation: Tensor) -> Preferences:
    """The scenario's exact reservation test does not hold for a changed utility, so add the error bound."""
    margin = float(compute_utility_error(len(preferences.weights)))
    return preferences.with_reservation(reservation)._replace(min_utility=reservation + margin)


def _get_market(preferences: Preferences) -> MarketInfo:
    unspecified = torch.full_like(preferences.max_utility, _UNSPECIFIED)
    return preferences.market or MarketInfo(unspecified, unspecified, unspecified)


def _scatter_to_issues(
    preferences: Preferences, values: Tensor, issue_indices: Sequence[int], default: float
) -> Tensor:
    """Return [I, B] with `values` [R, B] at `issue_indices`, and `default` at the other issues."""
    all_indices = broadcast_arange(len(preferences.weights), preferences.max_utility)
    by_issue = torch.full_like(preferences.weights, default)
    for issue_index, value in zip(issue_indices, values, strict=True):
        by_issue = torch.where(all_indices == issue_index, value, by_issue)
    return by_issue


def _with_preferences(state: NegotiationState, party: int, preferences: Preferences) -> NegotiationState:
    agent, opponent = state.parties
    if party == AGENT:
        return state._replace(parties=(agent._replace(preferences=preferences), opponent))
    return state._replace(parties=(agent, opponent._replace(preferences=preferences)))
