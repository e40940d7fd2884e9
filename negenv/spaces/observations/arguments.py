"""The feature group that describes the opponent's arguments."""

from torch import Tensor

from negenv.kernel.arguments import ArgumentHistory, ArgumentType
from negenv.kernel.view import PartyView
from negenv.spaces.observations.base import FeatureGroup


def compute_argument_features(view: PartyView) -> list[Tensor]:
    preferences = view.preferences
    arguments = view.received_arguments or ArgumentHistory.create_empty(preferences.has_issue)
    latest = arguments.latest
    return [
        latest.argument_type == ArgumentType.PRIORITY,
        latest.argument_type == ArgumentType.CRITIQUE,
        latest.argument_type == ArgumentType.OUTSIDE_OPTION,
        (preferences.weights * latest.select_issue(len(preferences.weights))).sum(0),
        (preferences.weights * (arguments.priority_ranks == 1)).sum(0),
        arguments.priority_ranks.amax(0) / preferences.has_issue.sum(0),
        view.is_in(*view.protocol.argument_only_states),
    ]


GROUP = FeatureGroup(
    name="arguments",
    feature_names=(
        "has_priority",
        "has_critique",
        "has_outside_option",
        "named_issue_weight",
        "top_priority_weight",
        "named_fraction",
        "is_pre_negotiation",
    ),
    compute_features=compute_argument_features,
    is_enabled=lambda context: context.protocol.has_arguments,
)
