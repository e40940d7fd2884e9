"""Starts a model's actor from a saved policy. The critic and the exploration noise are not copied."""

from typing import Any

import torch
from stable_baselines3.common.base_class import BaseAlgorithm

from negenv.agents.networks import SharedValueScorer
from negenv.agents.policy import Policy
from negenv.errors import NegenvError, add_error_context
from negenv.learning.config import TrainingConfig
from negenv.learning.config.inheritance import load_policy_to_fine_tune
from negenv.learning.export.actor_extraction import list_actor_tensors
from negenv.spaces.actions.base import ActionCodec
from negenv.spaces.actions.market import MarketCodec

_SQUASHING_ALGORITHMS = "sac", "td3"


def load_initial_policy(config: TrainingConfig, codec: ActionCodec) -> Policy | None:
    """Return the policy of `init_from`, if any. Raise `NegenvError` unless the model would act as it does."""
    if config.init_from is None:
        return None
    policy = load_policy_to_fine_tune(config.init_from)
    if policy.is_recurrent != (config.algorithm == "recurrent_ppo"):
        raise NegenvError(
            f"init_from: this policy {'has an' if policy.is_recurrent else 'has no'} LSTM, so "
            f"algorithm={config.algorithm} cannot continue it. Only recurrent_ppo has one"
        )
    if policy.network.squashed != (config.algorithm in _SQUASHING_ALGORITHMS):
        raise NegenvError(
            f"init_from: this policy's outputs {'pass' if policy.network.squashed else 'do not pass'} "
            f"through tanh, so algorithm={config.algorithm} cannot continue it. Only those of sac and td3 do"
        )
    if isinstance(codec, MarketCodec):
        with add_error_context("init_from"):
            policy.validate_market_spaces(codec)
        return policy
    fits_any_size = isinstance(policy.network, SharedValueScorer)
    has_equal_sizes = (policy.codec.feature_count, policy.codec.nvec) == (codec.feature_count, codec.nvec)
    if policy.codec.extensions != codec.extensions or not (fits_any_size or has_equal_sizes):
        raise NegenvError(
            f"init_from: this policy's {policy.codec.feature_count} inputs and {policy.codec.output_count} "
            f"outputs are not this environment's {codec.feature_count} and {codec.output_count}. "
            "Use the protocol and the size of scenarios with which it was trained"
        )
    return policy


@torch.no_grad()
def copy_actor_weights(policy: Policy, model: BaseAlgorithm) -> None:
    """Overwrite the actor of `model`, and any target network of it, with the weights of `policy`."""
    sb3_policy: Any = model.policy
    for name, tensor in list_actor_tensors(sb3_policy).items():
        tensor.copy_(policy.network.weights[name])
    for name in ("actor", "q_net"):
        if target_network := getattr(sb3_policy, f"{name}_target", None):
            target_network.load_state_dict(getattr(sb3_policy, name).state_dict())
