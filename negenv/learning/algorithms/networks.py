"""Tensor operations on an SB3 actor-critic policy.

They avoid torch.distributions, whose argument checks synchronize a GPU and break tracing.
"""

import math
from contextlib import AbstractContextManager, nullcontext

import torch
from gymnasium import spaces
from stable_baselines3.common.policies import ActorCriticPolicy
from torch import Tensor

from negenv.learning.actor_critics import PluginExtractor


class ActorCritic:
    """On a GPU that supports it, the hidden layers compute in bfloat16. All else is float32.

    Attributes:
        output_size: The number of Gaussian means for a Box action space, and otherwise of logits.
        has_plugin: Whether a user's network precedes the layers. It then runs eagerly, since a trace would
            freeze its dropout and its running statistics.
    """

    def __init__(self, policy: ActorCriticPolicy) -> None:
        self.policy = policy
        space = policy.action_space
        self.is_continuous = isinstance(space, spaces.Box)
        self.action_shape = space.shape or ()
        self._head_sizes = list(self.action_shape)
        if isinstance(space, spaces.MultiDiscrete):
            self._head_sizes = space.nvec.tolist()
        elif isinstance(space, spaces.Discrete):
            self._head_sizes = [int(space.n)]
        self.output_size = sum(self._head_sizes)
        self.has_plugin = isinstance(policy.features_extractor, PluginExtractor)
        is_cuda = policy.device.type == "cuda"
        self._uses_bfloat16 = is_cuda and torch.cuda.is_bf16_supported(including_emulation=False)

    def extract_features(self, observations: Tensor) -> Tensor:
        """Return the input of `forward_actor` and `forward_critic`. Privileged features pass through."""
        if not self.has_plugin:
            return observations
        size = math.prod(self.policy.observation_space.shape or ())
        return torch.cat(
            [self.policy.features_extractor(observations[:, :size]), observations[:, size:]], dim=1
        )

    def forward_actor(self, features: Tensor) -> Tensor:
        """Return [B, output_size]. In bfloat16, the rounding of a mean would rival a small `log_std`."""
        with self._autocast():
            latent = self.policy.mlp_extractor.forward_actor(features)
        return self.policy.action_net(latent.float())

    def forward_critic(self, features: Tensor) -> Tensor:
        """Return the values [B]."""
        with self._autocast():
            latent = self.policy.mlp_extractor.forward_critic(features)
        return self.policy.value_net(latent.float())[:, 0]

    def sample_noise_(self, noise: Tensor) -> None:
        """Fill `noise` [..., output_size] for `select_actions`: Gaussian, or Gumbel for logits."""
        if self.is_continuous:
            noise.normal_().mul_(self.policy.log_std.exp())
        else:
            noise.uniform_().log_().neg_().log_().neg_()

    def select_actions(self, actor_outputs: Tensor, noise: Tensor) -> Tensor:
        """Return a sample [B, *action_shape] of the policy's distribution."""
        noisy_outputs = actor_outputs + noise
        if self.is_continuous:
            return noisy_outputs
        choices = [logits.argmax(-1) for logits in noisy_outputs.split(self._head_sizes, dim=-1)]
        return torch.stack(choices, dim=-1).view(len(noise), *self.action_shape)

    def evaluate_actions(self, actor_outputs: Tensor, actions: Tensor) -> tuple[Tensor, Tensor]:
        """Return the log-probability of each action, and the mean entropy."""
        if self.is_continuous:
            log_std = self.policy.log_std
            log_normalizer = (log_std + math.log(2 * math.pi) / 2).sum()
            squared_distance = ((actions - actor_outputs) * (-log_std).exp()).square().sum(-1)
            return -squared_distance / 2 - log_normalizer, log_normalizer + len(log_std) / 2
        head_log_probs = [logits.log_softmax(-1) for logits in actor_outputs.split(self._head_sizes, dim=-1)]
        head_actions = actions.view(*actor_outputs.shape[:-1], -1).split(1, dim=-1)
        action_log_probs = torch.cat(
            [
                log_probs.gather(-1, index)
                for log_probs, index in zip(head_log_probs, head_actions, strict=True)
            ],
            dim=-1,
        )
        all_log_probs = torch.cat(head_log_probs, dim=-1)
        return action_log_probs.sum(-1), -(all_log_probs.exp() * all_log_probs).sum(-1).mean()

    def _autocast(self) -> AbstractContextManager[object]:
        if not self._uses_bfloat16:
            return nullcontext()
        # A CUDA graph must cast the weights again at each replay.
        return torch.autocast(self.policy.device.type, torch.bfloat16, cache_enabled=False)
