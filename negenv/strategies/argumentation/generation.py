"""Argument generators, and the selectors that choose one of their results for a turn."""

from collections.abc import Sequence

import torch
from torch import Tensor

from negenv.kernel.arguments import Argument, ArgumentHistory, ArgumentType
from negenv.kernel.pytree import broadcast_arange
from negenv.strategies.parts import ArgumentCandidate, Proposal, Turn, argument, argument_selector, fraction
from negenv.strategies.tensor_ops import select_at_argmax

_CRITIQUE_STRENGTH = 0.25
"""Scales a utility loss, so that the main priorities are named before any critique."""
_OUTSIDE_OPTION_MARGIN = 0.02


@argument(decoy=fraction(0.0))
def priority(turn: Turn, proposal: Proposal, *, decoy: Tensor) -> ArgumentCandidate:
    """Names the heaviest issue that it has not named or, with probability `decoy`, the lightest."""
    preferences = turn.view.preferences
    is_unnamed = (_get_own_arguments(turn).priority_ranks == 0) & (preferences.has_issue > 0)
    scores = torch.where(turn.chance("decoy") < decoy, -preferences.weights, preferences.weights)
    issue_index = _find_best_issue(torch.where(is_unnamed, scores, -2))
    is_informative = is_unnamed.float().sum(0) > 1
    strength = (preferences.weights * is_unnamed).amax(0) * is_informative
    return _make_candidate(ArgumentType.PRIORITY, issue_index, strength)


@argument()
def critique(turn: Turn, proposal: Proposal) -> ArgumentCandidate:
    """Names the issue on which the standing offer falls furthest short of the counteroffer."""
    view = turn.view
    shortfalls = view.preferences.compute_losses(view.received.latest) - view.preferences.compute_losses(
        proposal.offer
    )
    scores = shortfalls * view.has_standing_offer / (1 + _get_own_arguments(turn).critique_counts)
    return _make_candidate(
        ArgumentType.CRITIQUE, _find_best_issue(scores), _CRITIQUE_STRENGTH * scores.amax(0)
    )


@argument(exaggeration=fraction(0.0))
def outside_option(turn: Turn, proposal: Proposal, *, exaggeration: Tensor) -> ArgumentCandidate:
    """Claims one if the offer's utility is at most r + `exaggeration` × (1 − r) + 0.02."""
    claimed_reservation = torch.lerp(turn.reservation, torch.ones_like(exaggeration), exaggeration)
    is_claimed = proposal.utility <= claimed_reservation + _OUTSIDE_OPTION_MARGIN
    is_claimed &= ~turn.view.is_in(*turn.view.protocol.argument_only_states)  # It refers to an offer.
    return _make_candidate(ArgumentType.OUTSIDE_OPTION, torch.zeros_like(exaggeration), is_claimed.float())


@argument_selector()
def strongest(turn: Turn, candidates: Sequence[ArgumentCandidate]) -> Tensor:
    """Scores each candidate by its strength."""
    return torch.stack([candidate.strength for candidate in candidates])


@argument_selector()
def uniform(turn: Turn, candidates: Sequence[ArgumentCandidate]) -> Tensor:
    """Scores the candidates at random."""
    return turn.chance("argument", broadcast_arange(len(candidates), turn.reservation, torch.int32))


def _get_own_arguments(turn: Turn) -> ArgumentHistory:
    assert turn.view.own.arguments is not None
    return turn.view.own.arguments


def _find_best_issue(scores: Tensor) -> Tensor:
    return select_at_argmax(scores, broadcast_arange(len(scores), scores[0]))


def _make_candidate(argument_type: ArgumentType, issue_index: Tensor, strength: Tensor) -> ArgumentCandidate:
    return ArgumentCandidate(Argument(torch.full_like(strength, argument_type), issue_index), strength)
