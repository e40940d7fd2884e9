"""An opponent model and an acceptance strategy that believe the received arguments."""

from typing import NamedTuple

import torch
from torch import Tensor

from negenv.kernel.arguments import ArgumentHistory, ArgumentType
from negenv.kernel.preferences.additive import Preferences, is_at_least
from negenv.kernel.view import PartyView
from negenv.strategies.opponent_models.preferences import FrequencyModelState, frequency, init_frequency_model
from negenv.strategies.parts import OPPONENT_MODELS, Proposal, Turn, Verdict, fraction, model, rule
from negenv.strategies.tensor_ops import normalize

_FREQUENCY_MODEL = OPPONENT_MODELS[frequency.__name__]
_CRITIQUE_WEIGHT = 0.1


class ArgumentModelState(NamedTuple):
    observed: FrequencyModelState  # from the offers alone
    weights: Tensor  # [I, B], summing to 1

    def estimate_opponent_utilities(self, preferences: Preferences) -> Tensor:
        return self.observed._replace(weights=self.weights).estimate_opponent_utilities(preferences)


def _init_argument_model(view: PartyView) -> ArgumentModelState:
    observed = init_frequency_model(view)
    return ArgumentModelState(observed, observed.weights)


@model(_init_argument_model, _FREQUENCY_MODEL.family, trust=fraction(1.0), **_FREQUENCY_MODEL.parameters)
def claimed_weights(
    turn: Turn, state: ArgumentModelState, *, trust: Tensor, **frequency_parameters: Tensor
) -> ArgumentModelState:
    """`frequency`, with its weights moved a fraction `trust` of the way to those that the arguments imply."""
    observed = frequency(turn, state.observed, **frequency_parameters)
    arguments = turn.view.received_arguments
    if arguments is None:
        return ArgumentModelState(observed, observed.weights)
    implied = _compute_implied_weights(arguments, observed.weights, turn.view.preferences.has_issue)
    return ArgumentModelState(observed, torch.lerp(observed.weights, implied, trust))


def _compute_implied_weights(
    arguments: ArgumentHistory, observed_weights: Tensor, has_issue: Tensor
) -> Tensor:
    """A named issue gets about its rank-order centroid. The others share the rest by observed weight."""
    issue_count = has_issue.sum(0)
    is_named = arguments.priority_ranks > 0
    centroids = torch.log((issue_count + 0.5) / (arguments.priority_ranks.clamp(min=1) - 0.5)) / issue_count
    named_weights = torch.where(is_named, centroids, 0)
    unnamed_weights = torch.where(is_named, 0, observed_weights)
    remainder = (1 - named_weights.sum(0)).clamp(min=0)
    weights = named_weights + remainder * unnamed_weights / unnamed_weights.sum(0).clamp(min=1e-9)
    return normalize(weights * (1 + _CRITIQUE_WEIGHT * arguments.critique_counts))


@rule(credulity=fraction(1.0))
def persuaded(turn: Turn, target: Tensor, proposal: Proposal, *, credulity: Tensor) -> Verdict:
    """Accepts an offer that claims an outside option, if y ≥ T − `credulity` × (T − r)."""
    arguments = turn.view.received_arguments
    if arguments is None:
        return Verdict(accept=torch.zeros_like(turn.view.is_own_turn))
    is_claimed = arguments.latest.argument_type == ArgumentType.OUTSIDE_OPTION
    return Verdict(
        accept=is_claimed & is_at_least(turn.offered, torch.lerp(target, turn.reservation, credulity))
    )
