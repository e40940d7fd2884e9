"""Callbacks that run once per rollout: episode statistics by opponent, and `log_std` annealing."""

from collections.abc import Iterable

import torch
from stable_baselines3.common.callbacks import BaseCallback
from torch import Tensor

from negenv.envs.adapters.sb3 import NegotiationVecEnv
from negenv.evaluation.metrics import INFO_METRICS, select_market_metrics
from negenv.learning.distributed import DistributedContext
from negenv.spaces.actions.market import MarketCodec

_INFO_KEYS = "opponent", "ending", "payoffs", "rounds"


class RolloutCallback(BaseCallback):
    """A callback that does nothing on individual steps."""

    def _on_step(self) -> bool:
        return True


class EpisodeStatsCallback(RolloutCallback):
    """Logs means over all episodes that ended in `log_interval` or more vector steps.

    SB3's own statistics cover only the last 100 episodes, a small part of one rollout.
    """

    def __init__(self, env: NegotiationVecEnv, log_interval: int, distributed: DistributedContext) -> None:
        super().__init__()
        self._is_market = isinstance(env.batched_env.codec, MarketCodec)
        self._opponent_names = [entry.name for entry in env.batched_env.opponent_entries]
        self._log_interval = log_interval
        self._distributed = distributed
        self._dones: list[Tensor] = []
        self._infos: list[dict[str, Tensor]] = []
        env.step_callbacks.append(self._record_step)

    def _record_step(self, done: Tensor, info: dict[str, Tensor]) -> None:
        # Masking by `done` here would synchronize a GPU on every step.
        self._dones.append(done)
        self._infos.append(
            select_market_metrics(info) if self._is_market else {key: info[key] for key in _INFO_KEYS}
        )

    def _on_rollout_end(self) -> None:
        if len(self._dones) < self._log_interval:
            return
        done = torch.cat(self._dones)
        final_info = {key: torch.cat([info[key] for info in self._infos])[done] for key in self._infos[0]}
        self._dones.clear()
        self._infos.clear()
        if self._is_market:  # An episode has several opponents.
            sums = torch.stack([done.sum(), *(values.sum() for values in final_info.values())]).float()
            self._distributed.all_reduce_mean_(sums)
            self._log_means("all", final_info, sums)
        else:
            sums = self._sum_by_opponent(final_info)
            self._distributed.all_reduce_mean_(sums)
            for name, opponent_sums in zip(self._opponent_names, sums.T, strict=True):
                self._log_means(name, INFO_METRICS, opponent_sums)
            self._log_means("all", INFO_METRICS, sums.sum(1))
        self.model.dump_logs()

    def _sum_by_opponent(self, final_info: dict[str, Tensor]) -> Tensor:
        """Return the episode count, then the sum of each metric, as [1 + metrics, opponents]."""
        metrics = [compute_metric(final_info) for compute_metric in INFO_METRICS.values()]
        values = torch.stack([torch.ones_like(final_info["opponent"]), *metrics])
        sums = values.new_zeros(len(values), len(self._opponent_names))
        return sums.index_add_(1, final_info["opponent"], values)

    def _log_means(self, opponent_name: str, metric_names: Iterable[str], sums: Tensor) -> None:
        episode_count, *totals = sums.tolist()
        if episode_count:
            for metric_name, total in zip(metric_names, totals, strict=True):
                self.logger.record(f"{metric_name}/{opponent_name}", total / episode_count)


class LogStdAnnealingCallback(RolloutCallback):
    """Clamps `log_std` to an upper bound that is annealed linearly from `initial_log_std` to `final_log_std`.

    An entropy bonus inflates the noise wherever it costs little. The policy would then rely on noise that
    its deterministic evaluation does not have.
    """

    def __init__(self, initial_log_std: float, final_log_std: float, total_steps: int) -> None:
        super().__init__()
        self._initial_log_std = initial_log_std
        self._final_log_std = final_log_std
        self._total_steps = total_steps

    def _on_rollout_start(self) -> None:
        log_std = getattr(self.model.policy, "log_std", None)
        if log_std is not None:
            progress = self.model.num_timesteps / self._total_steps
            change = (self._final_log_std - self._initial_log_std) * progress
            log_std.data.clamp_(max=self._initial_log_std + change)
