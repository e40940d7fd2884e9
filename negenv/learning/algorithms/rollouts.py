"""Collects rollouts into fixed tensors, which compiled code and CUDA graphs can read."""

from collections.abc import Sequence
from typing import NamedTuple

import torch
from torch import Tensor

from negenv.compiler.inductor.cuda import graphs
from negenv.envs.adapters.sb3 import NegotiationVecEnv
from negenv.kernel.context import can_read_values
from negenv.learning.algorithms.compilation import CompiledPolicyFunction, call_with_weights
from negenv.learning.algorithms.networks import ActorCritic

_StepRecord = tuple[Tensor, dict[str, Tensor]]
"""The arguments of an environment's step callbacks."""


class RolloutSamples(NamedTuple):
    """`observations` is [samples, features], `actions` is [samples, *action_shape], the rest [samples]."""

    observations: Tensor
    actions: Tensor
    log_probs: Tensor
    advantages: Tensor
    returns: Tensor


class RolloutCollector:
    """Steps `env` with the policy. On a GPU, a rollout of a compiled environment is one CUDA graph.

    Attributes:
        samples: The latest rollout, in the order of steps and then of environments.
        observations: [step_count + 1, B, features]. The last row follows the last step.
        rewards: [step_count, B].
        dones: [step_count, B].
    """

    def __init__(
        self, env: NegotiationVecEnv, network: ActorCritic, step_count: int, gamma: float, gae_lambda: float
    ) -> None:
        self._env = env
        self._network = network
        self._gamma = gamma
        self._gae_lambda = gae_lambda
        batched_env = env.batched_env
        shape = step_count, batched_env.num_envs
        observation_size = batched_env.codec.feature_count + batched_env.privileged_size
        # Compiled code is verified on the initial values, and zeros would make most results 0.
        generator = torch.Generator(batched_env.device).manual_seed(0)

        def allocate(*sizes: int) -> Tensor:
            return torch.empty(sizes, device=batched_env.device).uniform_(-1, 1, generator=generator)

        self.observations = allocate(step_count + 1, batched_env.num_envs, observation_size)
        self.rewards = allocate(*shape)
        self.dones = torch.zeros(shape, dtype=torch.bool, device=batched_env.device)
        self._noise = allocate(*shape, network.output_size)
        output_size = network.output_size + 1  # The last output is the value.
        self._outputs = allocate(step_count + 1, batched_env.num_envs, output_size)
        actions = allocate(*shape, *network.action_shape)
        self._rollout = RolloutSamples(
            observations=self.observations[:-1],
            actions=actions if network.is_continuous else torch.zeros_like(actions, dtype=torch.long),
            log_probs=allocate(*shape),
            advantages=allocate(*shape),
            returns=allocate(*shape),
        )
        self.samples = RolloutSamples(*(field.flatten(0, 1) for field in self._rollout))

        self._forward_input = allocate(batched_env.num_envs, observation_size)
        self._compiled_forward = None
        if batched_env.compiled and not network.has_plugin:
            self._compiled_forward = CompiledPolicyFunction(
                "the networks", self._forward_with_weights, network.policy, self._forward_input
            )
        self._graphed_steps = graphs.GraphedFunction(self._record_steps, batched_env.device)

    @torch.no_grad()
    def collect(self) -> None:
        """Overwrite the attributes with the next rollout."""
        env = self._env
        self.observations[0] = env.last_observation
        self._network.sample_noise_(self._noise)
        runs_python = (
            env.render_mode is not None or env.batched_env.has_hosted_opponents or self._network.has_plugin
        )
        if graphs.supports_graphs(env.batched_env.device) and env.batched_env.compiled and not runs_python:
            for record in self._graphed_steps():
                for callback in env.step_callbacks:
                    callback(*record)
            env.last_observation = self.observations[-1].clone()
        else:
            self._run_steps()

    def _record_steps(self) -> list[_StepRecord]:
        """Run the steps with the step callbacks deferred, since a CUDA graph cannot call them."""
        records: list[_StepRecord] = []
        callbacks = self._env.step_callbacks
        self._env.step_callbacks = [lambda dones, info: records.append((dones, info))]
        try:
            self._run_steps()
        finally:
            self._env.step_callbacks = callbacks
        return records

    def _run_steps(self) -> None:
        rollout = self._rollout
        actor_outputs, values = self._outputs[:-1, :, :-1], self._outputs[..., -1]
        for step, noise in enumerate(self._noise):
            self._outputs[step] = self._forward(self.observations[step])
            rollout.actions[step] = actions = self._network.select_actions(actor_outputs[step], noise)
            self.observations[step + 1], self.rewards[step], self.dones[step] = self._env.step_tensors(
                actions
            )
            if self._env.batched_env.ends_by_truncation:
                self._bootstrap_truncations(step)
        self._outputs[-1] = self._forward(self.observations[-1])
        rollout.log_probs.copy_(self._network.evaluate_actions(actor_outputs, rollout.actions)[0])
        self._estimate_advantages(values)

    def _bootstrap_truncations(self, step: int) -> None:
        """As stock PPO does, add the discounted value of a truncated episode's last observation."""
        dones = self.dones[step]
        if can_read_values(dones) and not dones.any():
            return
        terminal_values = self._forward(self._env.terminal_observation)[:, -1]
        self.rewards[step] += self._gamma * terminal_values * dones

    def _estimate_advantages(self, values: Tensor) -> None:
        """Compute generalized advantage estimates and returns."""
        advantages = self._rollout.advantages
        discounts = self._gamma * ~self.dones
        torch.sub(self.rewards + discounts * values[1:], values[:-1], out=advantages)
        for step in reversed(range(len(advantages) - 1)):
            advantages[step].addcmul_(discounts[step], advantages[step + 1], value=self._gae_lambda)
        torch.add(advantages, values[:-1], out=self._rollout.returns)

    def _forward(self, observations: Tensor) -> Tensor:
        if self._compiled_forward is not None:
            self._forward_input.copy_(observations)
            if (outputs := self._compiled_forward()) is not None:
                return outputs.flatten(0, 1)
        return self._forward_eagerly(observations)

    def _forward_with_weights(self, weights: Sequence[Tensor], observations: Tensor) -> Tensor:
        return call_with_weights(self._network.policy, weights, self._forward_eagerly, observations)

    def _forward_eagerly(self, observations: Tensor) -> Tensor:
        features = self._network.extract_features(observations)
        values = self._network.forward_critic(features)
        return torch.cat([self._network.forward_actor(features), values[:, None]], dim=1)
