"""The `offer` mode: the learner selects the action type and the value of each issue."""

from functools import reduce
from operator import or_
from typing import NamedTuple, Self

import torch
from torch import Tensor

from negenv.kernel.actions import ActionType
from negenv.kernel.monotonic import OfferInterval
from negenv.kernel.preferences.additive import Preferences
from negenv.kernel.protocols.registry import PROTOCOLS
from negenv.kernel.pytree import broadcast_arange, tree_where
from negenv.kernel.view import PartyView
from negenv.scenarios.sources.base import ScenarioSource
from negenv.spaces.actions.base import (
    DECISION_THRESHOLD,
    NO_EXTENSIONS,
    PROTOCOL_ENTRY_NAME,
    ActionCodec,
    DecodedAction,
    SpaceExtensions,
)
from negenv.spaces.observations.features import BASE_FEATURE_COUNT, BASE_FEATURE_NAMES, compute_base_features
from negenv.spaces.observations.value_features import (
    ISSUE_FEATURE_COUNT,
    SEGMENT_FEATURE_COUNT,
    compute_value_features,
    list_value_feature_names,
    pad_or_truncate,
)
from negenv.strategies.constraints import get_repeated_offer
from negenv.strategies.opponent_models.statistics import OpponentStats

_MAX_DISCRETE_VALUES = 10_000
_TYPES_WITH_VALUES = (*ActionType.WITH_OFFER, ActionType.PARTIAL_OFFER)


class OutcomeSpaceShape(NamedTuple):
    """The size of the largest outcome space among a codec's scenarios."""

    segment_count: int  # the maximum over the issues
    value_counts: tuple[int, ...]  # of each issue; 0 if it is continuous or has too many values to enumerate

    @classmethod
    def from_source(cls, source: ScenarioSource, protocol: str = "alternating") -> Self:
        sizes = (
            [max(source.max_value_counts)]
            if PROTOCOLS[protocol].is_issue_by_issue
            else source.max_value_counts
        )
        value_counts = tuple(0 if size > _MAX_DISCRETE_VALUES else int(size) for size in sizes)
        return cls(source.tables.score.shape[1], value_counts)

    @property
    def issue_count(self) -> int:
        return len(self.value_counts)

    @property
    def is_discrete(self) -> bool:
        return all(self.value_counts)

    def contains(self, other: "OutcomeSpaceShape") -> bool:
        """Return whether the actions for this shape can express every outcome of `other`."""
        if other.issue_count > self.issue_count:
            return False
        if not self.is_discrete:
            return True  # A continuous entry spans an issue of any size.
        pairs = zip(self.value_counts, other.value_counts, strict=False)
        return all(0 < other_count <= own_count for own_count, other_count in pairs)


class OfferCodec(ActionCodec):
    """An action is the action type, followed by one entry for each issue.

    MultiDiscrete: 0 offers, 1 accepts and 2 withdraws. An index past an issue's last value selects the last.
    Box: above 0.5 accepts and below −0.5 withdraws. −1 is an issue's first value and 1 its last.
    """

    name = "offer"

    def __init__(self, outcome_space: OutcomeSpaceShape, extensions: SpaceExtensions = NO_EXTENSIONS) -> None:
        features_per_issue = SEGMENT_FEATURE_COUNT * outcome_space.segment_count + ISSUE_FEATURE_COUNT
        super().__init__(extensions, BASE_FEATURE_COUNT + features_per_issue * outcome_space.issue_count)
        self.outcome_space = outcome_space
        self.action_types = (*ActionType.IN_EVERY_PROTOCOL, *extensions.action_types)
        self.action_names = ("decision", "values")
        if outcome_space.is_discrete:
            self.nvec = (len(self.action_types), *outcome_space.value_counts)
            self.output_count = sum(self.nvec)
        else:
            self.action_names += extensions.protocol_entry_names
            self.output_count = 1 + outcome_space.issue_count + len(extensions.protocol_entry_names)

    def compute_masks(self, view: PartyView) -> Tensor | None:
        action_type_mask = super().compute_masks(view)
        if action_type_mask is None:
            return None
        max_levels = pad_or_truncate(view.preferences.max_level.clamp(min=0), self.outcome_space.issue_count)
        value_masks = [
            broadcast_arange(value_count, max_level) <= max_level
            for value_count, max_level in zip(self.outcome_space.value_counts, max_levels, strict=True)
        ]
        if view.protocol.has_monotonic_offers:
            for index, mask in enumerate(self._compute_interval_masks(view)):
                value_masks[index] = value_masks[index] & mask
        return torch.cat([action_type_mask.T, *value_masks]).T

    def _compute_interval_masks(self, view: PartyView) -> list[Tensor]:
        """Return, for each issue, [values, B] whether `monotonic_offers` allows each choice."""
        preferences, value_counts = view.preferences, self.outcome_space.value_counts
        levels = broadcast_arange(max(value_counts), preferences.weights)
        # A listed value's level is the index of its segment.
        losses = torch.minimum(preferences.utility_loss, preferences.weights)
        losses = pad_or_truncate(losses, len(levels), len(preferences.weights))
        masks = OfferInterval.from_view(view).contains_values(levels, losses)
        return [mask[:count] for mask, count in zip(masks.unbind(1), value_counts, strict=False)]

    def decode(self, stats: OpponentStats, view: PartyView, action: Tensor) -> DecodedAction:
        preferences = view.preferences
        entries = action.T
        type_entry = entries[0]
        value_entries = entries[1 : 1 + len(preferences.weights)]
        if self.nvec:
            action_type = self._decode_action_type(type_entry)
            offer = torch.minimum(value_entries, preferences.max_level.clamp(min=0))
        else:
            action_type = _decode_continuous_action_type(type_entry)
            offer = _decode_continuous_offer(preferences, value_entries)

        utility = preferences.compute_utility(offer)
        offer_types = [code for code in self.action_types if code in _TYPES_WITH_VALUES]
        sends_offer = reduce(or_, (action_type == code for code in offer_types))
        is_illegal = ~self._is_legal(view, action_type)
        is_invalid = is_illegal | (sends_offer & ~preferences.meets_reservation(utility))
        repeated_bid = (get_repeated_offer(view), view.own.target_utility)
        offer, target = tree_where(is_invalid, repeated_bid, (offer, utility))
        kernel_action = self._build_action(view, action_type, offer, target)
        if PROTOCOL_ENTRY_NAME in self.action_names:
            protocol_entries = entries[1 + self.outcome_space.issue_count :].unbind()
            kernel_action = self._apply_protocol_entries(view, kernel_action, protocol_entries)
        return DecodedAction(kernel_action, is_invalid)

    def _compute_mode_features(self, stats: OpponentStats, view: PartyView) -> Tensor:
        shape = self.outcome_space
        value_features = compute_value_features(stats, view, shape.segment_count, shape.issue_count)
        return torch.cat([compute_base_features(stats, view), value_features])

    def _list_mode_feature_names(self) -> tuple[str, ...]:
        shape = self.outcome_space
        return (*BASE_FEATURE_NAMES, *list_value_feature_names(shape.segment_count, shape.issue_count))


class SegmentCodec(OfferCodec):
    """Selects a segment of each issue, so it also covers ranges. On listed values it equals `OfferCodec`."""

    @classmethod
    def from_view(cls, view: PartyView) -> Self:
        segment_count, issue_count, _ = view.preferences.utility_loss.shape
        return cls(OutcomeSpaceShape(segment_count, (segment_count,) * issue_count))

    def decode(self, stats: OpponentStats, view: PartyView, action: Tensor) -> DecodedAction:
        type_entry = action.T[:1]
        segment_indices = action.T[1:]
        segment_levels = view.preferences.segment_levels.expand_as(view.preferences.utility_loss)
        levels = segment_levels.gather(0, segment_indices.long()[None])[0]
        return super().decode(stats, view, torch.cat([type_entry, levels]).T)

    def _compute_interval_masks(self, view: PartyView) -> list[Tensor]:
        return []  # A choice is a segment, which `decode` moves into the interval.


def _decode_continuous_action_type(entry: Tensor) -> Tensor:
    """Between the thresholds the result is 0, which is `ActionType.OFFER`."""
    accepts = entry > DECISION_THRESHOLD
    withdraws = entry < -DECISION_THRESHOLD
    return accepts * float(ActionType.ACCEPT) + withdraws * float(ActionType.WITHDRAW)


def _decode_continuous_offer(preferences: Preferences, entries: Tensor) -> Tensor:
    """Map `entries` [I, B] in [−1, 1] to levels. The values of a discrete issue get equal intervals."""
    max_level = preferences.max_level.clamp(min=0)
    fraction = (entries.clamp(-1, 1) + 1) / 2
    offer = torch.minimum((fraction * (max_level + 1)).floor(), max_level)
    if preferences.segments is None:
        return offer
    return torch.where(preferences.segments.continuous, fraction, offer)
