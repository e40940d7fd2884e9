"""PPO whose rollouts, advantages and updates stay in tensors on the device."""

from collections.abc import Callable
from typing import Any, cast

import torch
from stable_baselines3 import PPO
from stable_baselines3.common.callbacks import BaseCallback
from torch import Tensor
from torch.optim.adam import adam

from negenv.compiler.inductor.cuda import graphs
from negenv.envs.adapters.sb3 import NegotiationVecEnv
from negenv.learning.algorithms.gradients import CompiledGradients, EagerGradients
from negenv.learning.algorithms.networks import ActorCritic
from negenv.learning.algorithms.rollouts import RolloutCollector, RolloutSamples
from negenv.learning.distributed import DistributedContext

_METRIC_NAMES = "policy_gradient_loss", "value_loss", "entropy_loss", "approx_kl", "clip_fraction", "loss"
_APPROX_KL_INDEX = _METRIC_NAMES.index("approx_kl")
# These three are the values of stock PPO.
_KL_STOP_FACTOR = 1.5
_ADVANTAGE_EPSILON = 1e-8
_ADAM_EPSILON = 1e-5


class TensorPPO(PPO):
    """Computes the same updates as stock PPO, and plain `PPO.load` reads its checkpoints.

    It needs a `NegotiationVecEnv`, Adam, and a policy without gSDE, whose only features extractor may be a
    plugin's. It does not clip the value function. On a GPU with compiled code, each rollout and each update
    is one CUDA graph.
    """

    distributed = DistributedContext()  # Gradients are averaged over its processes.

    def _setup_model(self) -> None:
        self.policy_kwargs.setdefault("optimizer_kwargs", {"eps": _ADAM_EPSILON, "fused": True})
        super()._setup_model()

    def _setup_learn(self, *args: Any, **kwargs: Any) -> Any:
        # Before the first reset, so that the networks and the environment are compiled concurrently.
        if not hasattr(self, "_gradients"):
            self._setup_tensors(cast(NegotiationVecEnv, self.env))
        return super()._setup_learn(*args, **kwargs)

    def _setup_tensors(self, env: NegotiationVecEnv) -> None:
        self._network = ActorCritic(self.policy)
        self._collector = RolloutCollector(env, self._network, self.n_steps, self.gamma, self.gae_lambda)
        self._samples = self._collector.samples
        arguments = self.policy, self._compute_loss, len(_METRIC_NAMES), self._samples
        is_compiled = env.batched_env.compiled and not self._network.has_plugin
        self._gradients = (
            CompiledGradients(*arguments, self.batch_size) if is_compiled else EagerGradients(*arguments)
        )
        sample_count = len(self._samples.returns)
        self._permutations = torch.zeros(self.n_epochs, sample_count, dtype=torch.long, device=self.device)
        self._learning_rate = torch.zeros((), device=self.device)
        self._update: Callable[[], Tensor] = self._run_epochs
        # A CUDA graph can neither stop early nor communicate with other processes.
        is_static = self.target_kl is None and self.distributed.world_size == 1
        has_one_shape = sample_count % self.batch_size == 0
        if graphs.supports_graphs(self.device) and is_compiled and is_static and has_one_shape:
            self._update = graphs.GraphedFunction(self._run_epochs, self.device)

    def _excluded_save_params(self) -> list[str]:
        return [
            *super()._excluded_save_params(),
            *("distributed", "_network", "_collector", "_samples", "_gradients"),
            *("_permutations", "_learning_rate", "_update", "_last_obs"),
        ]

    def collect_rollouts(
        self, env: Any, callback: BaseCallback, rollout_buffer: Any, n_rollout_steps: int
    ) -> bool:
        """Collect one rollout into `_samples`, then report its steps. Return False if `callback` stops."""
        callback.on_rollout_start()
        self.policy.set_training_mode(False)
        collector = self._collector
        collector.collect()
        for new_obs, rewards, dones in zip(
            collector.observations[1:], collector.rewards, collector.dones, strict=True
        ):
            self.num_timesteps += env.num_envs * self.distributed.world_size
            callback.update_locals({"new_obs": new_obs, "rewards": rewards, "dones": dones})
            if not callback.on_step():
                return False
        callback.on_rollout_end()
        return True

    def train(self) -> None:
        self.policy.set_training_mode(True)
        self._update_learning_rate(self.policy.optimizer)
        self._learning_rate.fill_(self.lr_schedule(self._current_progress_remaining))
        self._gradients.clip_range.fill_(self.clip_range(self._current_progress_remaining))  # type: ignore[operator]
        for permutation in self._permutations:
            torch.randperm(len(permutation), out=permutation)
        mean_metrics = self._update()
        self._n_updates += self.n_epochs
        self._log_update(mean_metrics)

    def _run_epochs(self) -> Tensor:
        """Take an optimizer step on each minibatch, and return the means of `_METRIC_NAMES`."""
        gradients = self._gradients
        minibatch_metrics = []
        minibatches = [indices for order in self._permutations for indices in order.split(self.batch_size)]
        for indices in minibatches:
            gradients.compute(indices)
            self.distributed.all_reduce_mean_(gradients.flat_buffer)
            metrics = gradients.metrics.clone()
            minibatch_metrics.append(metrics)
            if self.target_kl is not None and metrics[_APPROX_KL_INDEX] > _KL_STOP_FACTOR * self.target_kl:
                break
            gradients.clip_norm_(self.max_grad_norm)
            self._step_optimizer()
        return torch.stack(minibatch_metrics).mean(0)

    @torch.no_grad()
    def _step_optimizer(self) -> None:
        """Equals `optimizer.step()`, with less overhead and a learning rate that a CUDA graph can read."""
        optimizer = self.policy.optimizer
        (group,) = optimizer.param_groups
        parameters = [parameter for parameter in group["params"] if parameter.requires_grad]
        if not optimizer.state:
            optimizer.step()  # This creates the state.
            return
        states = [optimizer.state[parameter] for parameter in parameters]
        adam(
            parameters,
            grads=[parameter.grad for parameter in parameters],
            exp_avgs=[state["exp_avg"] for state in states],
            exp_avg_sqs=[state["exp_avg_sq"] for state in states],
            max_exp_avg_sqs=[],
            state_steps=[state["step"] for state in states],
            fused=True,
            lr=self._learning_rate,
            beta1=group["betas"][0],
            beta2=group["betas"][1],
            **{name: group[name] for name in ("amsgrad", "weight_decay", "eps", "maximize")},
        )

    def _log_update(self, mean_metrics: Tensor) -> None:
        for name, mean in zip(_METRIC_NAMES, mean_metrics.tolist(), strict=True):
            self.logger.record(f"train/{name}", mean)
        unexplained_fraction = self._samples.advantages.var() / self._samples.returns.var()
        self.logger.record("train/explained_variance", 1 - unexplained_fraction.item())
        if self._network.is_continuous:
            self.logger.record("train/std", self.policy.log_std.exp().mean().item())

    def _compute_loss(
        self, samples: RolloutSamples, clip_range: Tensor, minibatch_advantages: Tensor
    ) -> tuple[Tensor, Tensor]:
        """Return the loss and the values of `_METRIC_NAMES`. `samples` may be one shard of the minibatch."""
        features = self._network.extract_features(samples.observations)
        actor_outputs = self._network.forward_actor(features)
        log_probs, entropy = self._network.evaluate_actions(actor_outputs, samples.actions)
        advantages = samples.advantages
        if self.normalize_advantage and len(minibatch_advantages) > 1:
            centered = advantages - minibatch_advantages.mean()
            advantages = centered / (minibatch_advantages.std() + _ADVANTAGE_EPSILON)
        log_ratio = log_probs - samples.log_probs
        ratio = log_ratio.exp()
        clipped_ratio = ratio.clamp(1 - clip_range, 1 + clip_range)
        policy_loss = -torch.minimum(advantages * ratio, advantages * clipped_ratio).mean()
        value_loss = (self._network.forward_critic(features) - samples.returns).square().mean()
        loss = policy_loss + self.vf_coef * value_loss - self.ent_coef * entropy
        approx_kl = (ratio - 1 - log_ratio).mean()
        clip_fraction = (clipped_ratio != ratio).float().mean()
        return loss, torch.stack([policy_loss, value_loss, -entropy, approx_kl, clip_fraction, loss]).detach()
