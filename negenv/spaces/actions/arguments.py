"""The two continuous entries with which a learner sends an argument."""

import torch
from torch import Tensor

from negenv.kernel.arguments import Argument, ArgumentType
from negenv.kernel.preferences.additive import Preferences
from negenv.kernel.pytree import broadcast_arange

ARGUMENT_ENTRY_NAMES = "argument", "argument_issue"


def decode_argument(preferences: Preferences, type_entry: Tensor, issue_entry: Tensor) -> Argument:
    """Each entry [B] divides [−1, 1] equally: among the types, and among the issues by descending weight."""
    rank = _find_bin(issue_entry, preferences.has_issue.sum(0))
    issue_indices = broadcast_arange(len(preferences.weights), rank)
    issue_index = (issue_indices * (_rank_issues(preferences) == rank)).sum(0)
    return Argument(_find_bin(type_entry, torch.full_like(rank, len(ArgumentType))), issue_index)


def encode_argument(preferences: Preferences, argument: Argument) -> list[Tensor]:
    """Invert `decode_argument`, to the middle of each interval."""
    issue_indices = broadcast_arange(len(preferences.weights), argument.issue_index)
    rank = (_rank_issues(preferences) * (issue_indices == argument.issue_index)).sum(0)
    return [
        (2 * argument.argument_type + 1) / len(ArgumentType) - 1,
        (2 * rank + 1) / preferences.has_issue.sum(0) - 1,
    ]


def _find_bin(entry: Tensor, bin_count: Tensor) -> Tensor:
    return torch.minimum(((entry + 1) / 2 * bin_count).floor(), bin_count - 1)


def _rank_issues(preferences: Preferences) -> Tensor:
    """Return [I, B] each issue's rank from 0. Equal weights keep their order, so padding comes last."""
    weights = preferences.weights
    is_earlier = broadcast_arange(len(weights), weights) < broadcast_arange(len(weights), weights[0])
    precedes = (weights[:, None] > weights) | ((weights[:, None] == weights) & is_earlier)
    return precedes.float().sum(0)
