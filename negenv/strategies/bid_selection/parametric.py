"""The bid selector whose parameter a policy's action sets on each turn. `tuned` fixes it."""

import torch
from torch import Tensor

from negenv.kernel.preferences.additive import is_at_least
from negenv.kernel.pytree import broadcast_arange, tree_where
from negenv.kernel.requirements import Requirement
from negenv.strategies.bid_selection.targets import find_best_bid_for_opponent
from negenv.strategies.opponent_models.statistics import OpponentStats, impressions
from negenv.strategies.parts import Parameter, Proposal, Turn, generator
from negenv.strategies.tensor_ops import normalize

_MAX_EXTRA_OFFER_FAVOUR = 0.4
"""The extra offers of a burst need a pseudorandom term, or they would all be equal."""
_PSEUDORANDOM_PERIOD = 64
_VARIANT_STRIDE = 13


@generator(model=impressions.__name__, needs=Requirement.VARIANTS, favour=Parameter(1.0, low=-1.0, high=1.0))
def steered(turn: Turn, target: Tensor, *, favour: Tensor) -> Proposal:
    """Returns the opponent's best earlier offer if it meets the target, and otherwise searches as `greedy`.

    The search's objective is interpolated from pseudorandom utilities at `favour` −1 to the opponent's
    estimated utilities at 1.
    """
    preferences = turn.view.preferences
    stats: OpponentStats = turn.belief
    is_extra_offer = turn.variant is not None
    if is_extra_offer:
        favour = favour.clamp(max=_MAX_EXTRA_OFFER_FAVOUR)
    opponent_utilities = stats.frequency_state.estimate_opponent_utilities(preferences)
    objective = torch.lerp(_make_pseudorandom_utilities(turn), opponent_utilities, (favour + 1) / 2)
    proposal = find_best_bid_for_opponent(preferences, target, objective)
    if is_extra_offer:
        return proposal
    fallback = Proposal(stats.fallback, stats.fallback_utility)
    return tree_where(is_at_least(fallback.utility, target), fallback, proposal)


def _make_pseudorandom_utilities(turn: Turn) -> Tensor:
    """Return [V, I, B] utilities that depend on the round and variant alone, so a policy is deterministic."""
    preferences = turn.view.preferences
    round_index = turn.view.clock.round
    counter = round_index if turn.variant is None else round_index + _VARIANT_STRIDE * turn.variant
    # A Weyl sequence: multiples of irrational numbers are as uniform as a hash here, and far cheaper.
    irrationals = (broadcast_arange(len(preferences.weights), round_index) + 2.5).sqrt()
    stride = ((counter % _PSEUDORANDOM_PERIOD + 1) * irrationals).frac()
    segment_numbers = broadcast_arange(len(preferences.utility_loss), stride) + 1
    return (7 * stride * segment_numbers).frac() * normalize(preferences.has_issue)
