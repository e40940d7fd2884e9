"""What saved policies and users' models share: they observe and act through an action codec."""

from abc import ABC, abstractmethod
from typing import Any, ClassVar

import torch
from torch import Tensor

from negenv.agents.provenance import Provenance
from negenv.errors import NegenvError
from negenv.spaces.actions.base import ActionCodec
from negenv.spaces.actions.market import MarketCodec
from negenv.spaces.actions.offer import OfferCodec, OutcomeSpaceShape


class LearnedAgent(ABC):
    """An agent that maps observations to actions.

    Attributes:
        masked: Whether it reads the mask of legal actions.
    """

    codec: ActionCodec
    masked: bool
    provenance: Provenance | None
    is_external: ClassVar[bool] = False

    @property
    @abstractmethod
    def is_recurrent(self) -> bool:
        """Whether an action depends on the episode's earlier observations."""

    @property
    def fits_any_thread_count(self) -> bool:
        return False

    @abstractmethod
    def compute_actions(self, observations: Tensor, legal_mask: Tensor | None) -> Tensor:
        """Return the actions for flat `observations` [B, F]. The agent is not recurrent."""

    @property
    def interface_options(self) -> dict[str, Any]:
        """The environment options that select the agent's observation and action mode."""
        if isinstance(self.codec, MarketCodec):
            return {"market": self.codec.market} | ({"action": "tactic"} if self.codec.nvec else {})
        spec = self.codec.extensions.observation
        options: dict[str, Any] = {
            "action": self.codec.name,
            "observation": list(spec.groups) if spec.is_dict else spec.groups[0],
            "observe_market": "market" in self.codec.extensions.feature_groups,
        }
        return options | {"history_length": spec.history_length} if spec.history_length else options

    def predict(self, observation: Any, masks: Any = None) -> Tensor:
        """Compute the action for an observation.

        Args:
            observation: One observation or a batch of them, as arrays or tensors.
            masks: The result of the environment's `action_masks()`, to select only legal actions.

        Returns:
            The action or the batch of actions, on the CPU.

        Raises:
            NegenvError: If the network is recurrent.
        """
        if self.is_recurrent:
            raise NegenvError(
                "predict: a recurrent policy needs the episode's history. Pass it to a function as an agent"
            )
        observations = self.codec.observation_layout.flatten(observation).cpu()
        legal_mask = None if masks is None else torch.atleast_2d(torch.as_tensor(masks).cpu())
        actions = self.compute_actions(torch.atleast_2d(observations), legal_mask)
        return actions if observations.dim() > 1 else actions[0]

    def validate_outcome_space(self, outcome_space: OutcomeSpaceShape) -> None:
        """Raise `NegenvError` if the observations or the actions cannot cover `outcome_space`."""
        if isinstance(self.codec, MarketCodec):
            self.codec.reject_bilateral_use()
        issue_count = self.codec.extensions.observation.history_issue_count
        if 0 < issue_count < outcome_space.issue_count:
            raise NegenvError(
                f"this agent's history observation has columns for {issue_count} issues, "
                f"but these scenarios have up to {outcome_space.issue_count}"
            )
        if isinstance(self.codec, OfferCodec) and not self.codec.outcome_space.contains(outcome_space):
            raise NegenvError(
                "this policy has an output for each value, so it plays only scenarios no larger than those "
                f"it was trained on: their issues have {_format_value_counts(self.codec.outcome_space)} "
                f"values, and these have {_format_value_counts(outcome_space)}. A policy with "
                "`network.kind: per_value`, or with another action mode, plays any scenario"
            )

    def validate_market_spaces(self, codec: MarketCodec) -> None:
        """Raise `NegenvError` unless the agent was trained on the observations and actions of `codec`."""
        own = self.codec
        if not isinstance(own, MarketCodec):
            raise NegenvError(f"this policy was trained in bilateral negotiations, not in {codec.market!r}")
        own.validate_market(codec.market)
        for kind, own_names, names in (
            ("observations", own.feature_names, codec.feature_names),
            ("actions", own.action_names, codec.action_names),
        ):
            if own_names != names:
                difference = sorted(set(own_names) ^ set(names))
                raise NegenvError(
                    f"this policy was trained on other {kind} than these options give. They differ in "
                    f"{difference!r:.200}. Use the options of its training run"
                )
        if own.thread_nvec != codec.thread_nvec:
            raise NegenvError(f"this policy has {own.thread_nvec} choices, not {codec.thread_nvec}")
        if own.thread_count != codec.thread_count and not self.fits_any_thread_count:
            raise NegenvError(
                f"this policy acts in {own.thread_count} threads, but these options open "
                f"{codec.thread_count}. A policy with `network.kind: per_thread` plays any number"
            )


def select_greedy_action(codec: ActionCodec, outputs: Tensor, legal_mask: Tensor | None) -> Tensor:
    """Return the most probable action under a network's `outputs` [B, codec.output_count]."""
    if not codec.nvec:
        return outputs.clamp(-1, 1)
    if legal_mask is not None:
        outputs = torch.where(legal_mask, outputs, -torch.inf)
    choices = torch.stack([logits.argmax(-1) for logits in outputs.split(list(codec.nvec), dim=-1)], dim=-1)
    return choices if len(codec.nvec) > 1 else choices[..., 0]


def _format_value_counts(outcome_space: OutcomeSpaceShape) -> str:
    return " × ".join(str(count or "many") for count in outcome_space.value_counts)
