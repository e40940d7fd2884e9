"""The base class of the action codecs. A codec is a learner's whole interface to a negotiation."""

from abc import ABC, abstractmethod
from collections.abc import Sequence
from functools import reduce
from operator import or_
from typing import Literal, NamedTuple

import numpy as np
import torch
from gymnasium import spaces
from torch import Tensor

from negenv.kernel.actions import Action, ActionType
from negenv.kernel.view import PartyView
from negenv.spaces.observations import arguments
from negenv.spaces.observations.base import ObservationContext, rescale_to_symmetric_range
from negenv.spaces.observations.features import BASE_FEATURE_COUNT, BASE_FEATURE_NAMES, compute_base_features
from negenv.spaces.observations.history import init_history, list_history_columns, update_history
from negenv.spaces.observations.layout import DEFAULT_GROUP, HISTORY_GROUP, ObservationLayout, ObservationSpec
from negenv.spaces.observations.registry import FEATURE_GROUPS, select_feature_groups
from negenv.spaces.plugin_outputs import validate_finite
from negenv.strategies.constraints import build_constrained_action, override_action_type
from negenv.strategies.opponent_models.statistics import OpponentStats, impressions, init_opponent_stats
from negenv.strategies.partial_offers import leave_issues_open, select_cheapest_open_issues
from negenv.strategies.parts import OPPONENT_MODELS, Turn

ActionModeName = Literal["concession", "tactic", "offer"]
ActionSpace = spaces.Box | spaces.Discrete | spaces.MultiDiscrete

DECISION_THRESHOLD = 0.5
"""A continuous entry selects one action type above this value, and another below its negative."""

PROTOCOL_ENTRY_NAME = "manner"
"""The stored name of the continuous entry that selects a protocol's extra action types."""
OPENNESS_ENTRY_NAME = "openness"
"""Above `DECISION_THRESHOLD`, this entry leaves open the issues whose cost is at most the excess."""


class DecodedAction(NamedTuple):
    """A learner's action in the kernel's form."""

    action: Action
    is_invalid: Tensor  # [B] bool: the action was invalid, and was replaced by the last offer


class SpaceExtensions(NamedTuple):
    """What an environment adds to an action mode. A policy stores its own, and uses them everywhere."""

    action_types: tuple[int, ...] = ()  # in addition to offer, accept and withdraw
    feature_groups: tuple[str, ...] = ()  # keys of FEATURE_GROUPS, which extend the default group
    observation: ObservationSpec = ObservationSpec()

    @classmethod
    def from_context(cls, context: ObservationContext) -> "SpaceExtensions":
        """Return the extra action types and feature groups that a new environment has."""
        return cls(context.protocol.extra_action_types, select_feature_groups(context))

    @property
    def feature_names(self) -> tuple[str, ...]:
        return tuple(name for group in self.feature_groups for name in FEATURE_GROUPS[group].feature_names)

    @property
    def has_arguments(self) -> bool:
        return arguments.GROUP.name in self.feature_groups

    @property
    def protocol_entry_names(self) -> tuple[str, ...]:
        """The continuous entries that select the extra action types."""
        if ActionType.PARTIAL_OFFER in self.action_types:
            return PROTOCOL_ENTRY_NAME, OPENNESS_ENTRY_NAME
        return (PROTOCOL_ENTRY_NAME,) if self.action_types else ()

    @property
    def action_type_names(self) -> tuple[str, ...]:
        return tuple(ActionType.NAMES[action_type] for action_type in self.action_types)


NO_EXTENSIONS = SpaceExtensions()


class CodecMemory(NamedTuple):
    """What a codec keeps about the earlier turns of an episode."""

    opponent_stats: OpponentStats
    history: Tensor | None  # [N, columns, B] if the observation has that group


class ActionCodec(ABC):
    """Computes observations and masks, and decodes actions. All three have the batch as their first axis.

    Attributes:
        name: The value of the `action` option that selects this codec.
        action_names: The stored names of an action's entries or, for `tactic`, of its choices.
        output_count: A network's outputs: one for each continuous entry, or each choice of a discrete one.
        action_types: The action type of each choice of the first discrete entry.
        nvec: The number of choices of each entry. It is empty if actions are continuous.
        observation_layout: The shapes of the observation's groups.
        feature_count: The size of a flat observation.
    """

    name: ActionModeName | Literal["market"]
    action_names: tuple[str, ...]
    output_count: int
    action_types: tuple[int, ...] = ()
    nvec: tuple[int, ...] = ()

    def __init__(self, extensions: SpaceExtensions, mode_feature_count: int = BASE_FEATURE_COUNT) -> None:
        self.extensions = extensions
        spec = extensions.observation
        shapes: dict[str, tuple[int, ...]] = {}
        for group in spec.groups:
            if group == DEFAULT_GROUP:
                shapes[group] = (mode_feature_count + len(extensions.feature_names),)
            elif group == HISTORY_GROUP:
                shapes[group] = (spec.history_length, len(self._list_feature_names(group)))
            else:
                shapes[group] = (len(self._list_feature_names(group)),)
        self.observation_layout = ObservationLayout(shapes, spec.is_dict)
        self.feature_count = self.observation_layout.size

    @property
    def observation_names(self) -> tuple[str, ...] | dict[str, tuple[str, ...]]:
        """The name of each entry on the last axis of an observation or, for a `Dict` space, of each group."""
        spec = self.extensions.observation
        names = {group: self._list_feature_names(group) for group in spec.groups}
        return names if spec.is_dict else names[spec.groups[0]]

    @property
    def plugin_groups(self) -> list[str]:
        """The observation groups that a user's code computes."""
        return [group for group in self.extensions.observation.groups if group in FEATURE_GROUPS.definitions]

    @property
    def action_space(self) -> ActionSpace:
        if not self.nvec:
            return spaces.Box(-1, 1, (self.output_count,), np.float32)
        if len(self.nvec) == 1:
            return spaces.Discrete(self.nvec[0])
        return spaces.MultiDiscrete(list(self.nvec))

    def init_memory(self, view: PartyView) -> CodecMemory:
        """Return the memory before any turn."""
        spec = self.extensions.observation
        history = None
        if spec.history_length:
            history = init_history(view, spec.history_length, spec.history_issue_count)
        return CodecMemory(init_opponent_stats(view), history)

    def update_memory(self, memory: CodecMemory, view: PartyView) -> CodecMemory:
        """Update the memory with the standing offer. Call this once in each turn."""
        stats = OPPONENT_MODELS[impressions.__name__].update(Turn(view), memory.opponent_stats, {})
        history = None if memory.history is None else update_history(memory.history, stats, view)
        return CodecMemory(stats, history)

    def observe(self, memory: CodecMemory, view: PartyView) -> Tensor:
        """Return the flat observation [B, feature_count], in [−1, 1]."""
        blocks = []
        for group in self.extensions.observation.groups:
            if group == DEFAULT_GROUP:
                blocks.append(self._compute_mode_features(memory.opponent_stats, view))
                blocks += [_compute_group_features(name, view) for name in self.extensions.feature_groups]
            elif group == HISTORY_GROUP:
                assert memory.history is not None
                blocks.append(memory.history.flatten(0, 1))
            else:
                blocks.append(_compute_group_features(group, view))
        return (torch.cat(blocks) if len(blocks) > 1 else blocks[0]).T

    def validate_observation(self, observation: Tensor) -> None:
        """Raise `NegenvError` if a plugin's group in the flat `observation` is NaN."""
        if self.plugin_groups:
            groups = self.observation_layout.split(observation)
            for name in self.plugin_groups:
                validate_finite(groups[name], f"a feature of the observation group {name!r}")

    @abstractmethod
    def decode(self, stats: OpponentStats, view: PartyView, action: Tensor) -> DecodedAction:
        """Convert a learner's `action`. The result never offers or accepts below the reservation value."""

    def compute_masks(self, view: PartyView) -> Tensor | None:
        """Return the legal choices in MaskablePPO's layout, or None if actions are continuous."""
        return compute_legal_mask(view, self.action_types) if self.nvec else None

    def _compute_mode_features(self, stats: OpponentStats, view: PartyView) -> Tensor:
        """Return the features [F, B] of the default group that precede the optional ones."""
        return compute_base_features(stats, view)

    def _list_mode_feature_names(self) -> tuple[str, ...]:
        return BASE_FEATURE_NAMES

    def _list_feature_names(self, group: str) -> tuple[str, ...]:
        if group == DEFAULT_GROUP:
            return (*self._list_mode_feature_names(), *self.extensions.feature_names)
        if group == HISTORY_GROUP:
            return list_history_columns(self.extensions.observation.history_issue_count)
        return FEATURE_GROUPS[group].feature_names

    def _decode_action_type(self, choice: Tensor) -> Tensor:
        """Return `action_types[choice]`, as arithmetic that compiles without a gather."""
        action_type = 0 * choice
        for index, code in enumerate(self.action_types):
            if code != 0:
                action_type = action_type + (choice == index) * float(code)
        return action_type

    def _is_legal(self, view: PartyView, action_type: Tensor) -> Tensor:
        codes = sorted(set(self.action_types))
        return reduce(or_, (view.is_legal(code) & (action_type == code) for code in codes))

    def _build_action(self, view: PartyView, action_type: Tensor, offer: Tensor, target: Tensor) -> Action:
        accepts = action_type == ActionType.ACCEPT
        withdraws = action_type == ActionType.WITHDRAW
        action = build_constrained_action(view, offer, target, accepts, withdraws)
        for code in self.extensions.action_types:
            action = override_action_type(view, action, code, action_type == code)
        if self.nvec and view.protocol.partial_offer_states:
            open_issues = select_cheapest_open_issues(
                view.preferences, action.offer, torch.zeros_like(target)
            )
            action = action._replace(open_issues=open_issues.float())
        return action

    def _apply_protocol_entries(self, view: PartyView, action: Action, entries: Sequence[Tensor]) -> Action:
        """Replace a counteroffer with the extra action type that the continuous `entries`, each [B], select.

        A low `manner` rejects, and a high one solicits, or adds or removes an issue. It takes precedence over
        `openness`. In a confirmation state, the agent confirms unless it rejects.
        """
        is_replaceable = action.action_type == ActionType.OFFER
        if view.protocol.confirmation_states:
            is_confirming = view.is_in(*view.protocol.confirmation_states)
            confirming_type = action.action_type.masked_fill(is_confirming, ActionType.ACCEPT)
            action = action._replace(action_type=confirming_type)
            is_replaceable = is_replaceable | is_confirming
        values = dict(zip(self.extensions.protocol_entry_names, entries, strict=True))
        for code in self.extensions.action_types:
            if code != ActionType.PARTIAL_OFFER:
                manner = values[PROTOCOL_ENTRY_NAME]
                is_selected = (
                    manner < -DECISION_THRESHOLD if code == ActionType.REJECT else manner > DECISION_THRESHOLD
                )
                action = override_action_type(view, action, code, is_selected & is_replaceable)
        if OPENNESS_ENTRY_NAME not in values or not view.protocol.partial_offer_states:
            return action
        max_cost = values[OPENNESS_ENTRY_NAME] - DECISION_THRESHOLD
        open_issues = select_cheapest_open_issues(view.preferences, action.offer, max_cost)
        return leave_issues_open(view, action, open_issues & (max_cost > 0))


def _compute_group_features(name: str, view: PartyView) -> Tensor:
    features = FEATURE_GROUPS[name].compute_features(view)
    return rescale_to_symmetric_range(torch.stack([feature.float() for feature in features]))


def compute_legal_mask(view: PartyView, action_types: Sequence[int]) -> Tensor:
    """Return [B, len(action_types)]: whether each of `action_types` is legal."""
    return torch.stack([view.is_legal(action_type) for action_type in action_types], dim=1)
