"""Expresses any negotiator's move as the closest action of a codec, so that a learner can imitate it."""

from itertools import pairwise

import torch
from torch import Tensor

from negenv.kernel.actions import Action, ActionType
from negenv.kernel.arguments import Argument
from negenv.kernel.preferences.additive import is_at_least
from negenv.kernel.view import PartyView
from negenv.spaces.actions.arguments import ARGUMENT_ENTRY_NAMES, encode_argument
from negenv.spaces.actions.base import (
    DECISION_THRESHOLD,
    OPENNESS_ENTRY_NAME,
    PROTOCOL_ENTRY_NAME,
    ActionCodec,
)
from negenv.spaces.actions.offer import OfferCodec
from negenv.spaces.actions.target import (
    TACTIC_HASTES,
    TacticCodec,
    convert_haste_to_pace,
    convert_pace_to_haste,
)
from negenv.spaces.observations.value_features import pad_or_truncate
from negenv.strategies.acceptance.thresholds import get_next_offer_utility
from negenv.strategies.bid_selection.parametric import steered
from negenv.strategies.concession.parametric import paced
from negenv.strategies.constraints import clip_target
from negenv.strategies.opponent_models.statistics import OpponentStats
from negenv.strategies.partial_offers import compute_open_costs
from negenv.strategies.tensor_ops import safe_divide
from negenv.strategies.turn import Turn

_MIN_ESTIMATE_DIFFERENCE = 1e-4
_OPENNESS_MARGIN = 1e-4


def encode_action(codec: ActionCodec, stats: OpponentStats, view: PartyView, move: Action) -> Tensor:
    """Return the float32 action [B, ...] that `codec.decode` converts to `move`, or to the closest move."""
    if isinstance(codec, TacticCodec):
        return _encode_tactic(codec, view, move)
    if isinstance(codec, OfferCodec):
        entries = _encode_offer(codec, view, move)
    else:
        entries = _encode_concession(Turn(view, belief=stats), move)
    if PROTOCOL_ENTRY_NAME in codec.action_names:
        is_rejection = move.action_type == ActionType.REJECT
        is_high = (move.action_type > ActionType.REJECT) & (move.action_type != ActionType.PARTIAL_OFFER)
        entries.append(torch.where(is_rejection, -1.0, is_high.float()))
    if OPENNESS_ENTRY_NAME in codec.action_names:
        entries.append(_encode_openness(view, move))
    if ARGUMENT_ENTRY_NAMES[0] in codec.action_names:
        entries += encode_argument(
            view.preferences, move.argument or Argument.create_empty(move.target_utility)
        )
    return torch.stack(entries).T


def _encode_offer(codec: OfferCodec, view: PartyView, move: Action) -> list[Tensor]:
    issue_count = codec.outcome_space.issue_count
    if codec.nvec:
        return [_find_choice(codec, move), *pad_or_truncate(move.offer, issue_count)]
    preferences = view.preferences
    fraction = (move.offer + 0.5) / (
        preferences.max_level.clamp(min=0) + 1
    )  # the middle of a value's interval
    if preferences.segments is not None:
        fraction = torch.where(preferences.segments.continuous, move.offer, fraction)
    decision = (move.action_type == ActionType.ACCEPT).float() - (
        move.action_type == ActionType.WITHDRAW
    ).float()
    return [decision, *pad_or_truncate(2 * fraction - 1, issue_count)]


def _encode_openness(view: PartyView, move: Action) -> Tensor:
    if move.open_issues is None:
        return torch.zeros_like(move.target_utility)
    max_cost = (compute_open_costs(view.preferences, move.offer) * move.open_issues).amax(0)
    openness = (DECISION_THRESHOLD + max_cost + _OPENNESS_MARGIN).clamp(max=1)
    return torch.where(move.action_type == ActionType.PARTIAL_OFFER, openness, 0)


def _encode_tactic(codec: TacticCodec, view: PartyView, move: Action) -> Tensor:
    haste = _compute_haste(view, move)
    choice = _find_choice(codec, move)
    is_offer = move.action_type == ActionType.OFFER
    for lower, upper in pairwise(TACTIC_HASTES):
        choice = choice + (is_offer & (haste > (lower + upper) / 2))
    return choice


def _encode_concession(turn: Turn, move: Action) -> list[Tensor]:
    view = turn.view
    pace = convert_haste_to_pace(_compute_haste(view, move)).clamp(-1, 1)
    target = clip_target(view, paced(turn, haste=convert_pace_to_haste(pace)))

    # `favour` places the offer's estimated utility to the opponent between those of the two extremes.
    offers = [steered(turn, target, favour=torch.full_like(target, extreme)).offer for extreme in (-1, 1)]
    lowest, highest, actual = (
        turn.belief.frequency_state.estimate_offer_utility(view.preferences, offer)
        for offer in (*offers, move.offer)
    )
    fraction = safe_divide(actual - lowest, highest - lowest).clamp(0, 1)
    favour = torch.where(highest - lowest > _MIN_ESTIMATE_DIFFERENCE, 2 * fraction - 1, 0)

    # `readiness` is 0 if that gives the same decision, and otherwise halfway past the standing offer.
    threshold = get_next_offer_utility(view, target, steered(turn, target, favour=favour))
    accepts = move.action_type == ActionType.ACCEPT
    extreme_threshold = torch.where(accepts, turn.reservation, view.preferences.max_utility)
    distance = safe_divide((turn.offered - threshold).abs(), (extreme_threshold - threshold).abs()).clamp(
        max=1
    )
    would_accept = is_at_least(turn.offered, threshold) & view.own.received_stats.is_acceptable
    readiness = torch.where(would_accept == accepts, 0, (2 * accepts - 1) * ((distance + 1) / 2).sqrt())

    impatience = torch.where(move.action_type == ActionType.WITHDRAW, 1.0, -1.0)
    return [pace, readiness, impatience, favour]


def _compute_haste(view: PartyView, move: Action) -> Tensor:
    """Invert `paced`. A target that rises cannot be expressed, and is kept."""
    previous_target = clip_target(view, view.own.target_utility)
    concession = (previous_target - clip_target(view, move.target_utility)).clamp(min=0)
    return safe_divide(concession * view.turns_left, previous_target - view.preferences.reservation)


def _find_choice(codec: ActionCodec, move: Action) -> Tensor:
    """Return [B] the first choice of the codec's first entry that has the move's action type."""
    choice = torch.zeros_like(move.target_utility)
    for action_type in sorted(set(codec.action_types)):
        choice = torch.where(move.action_type == action_type, codec.action_types.index(action_type), choice)
    return choice
