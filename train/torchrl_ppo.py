"""PPO with TorchRL's collector and losses, on `BatchedEnv`. The actor is then scored."""

from typing import Any

import rich
import torch
import typer
from tensordict import TensorDict
from tensordict.nn import AddStateIndependentNormalScale, TensorDictModule
from torch import nn
from torchrl.collectors import Collector
from torchrl.data import Categorical, Composite, Unbounded
from torchrl.envs import EnvBase
from torchrl.modules import MLP, IndependentNormal, ProbabilisticActor, ValueOperator
from torchrl.objectives import ClipPPOLoss
from torchrl.objectives.value import GAE

import negenv

ROLLOUT_LENGTH = 32
MINIBATCH_COUNT = 8
EPOCH_COUNT = 2


class TorchRlEnv(EnvBase):  # type: ignore[misc]
    """Tensors pass straight through. TorchRL's `GymWrapper` cannot stack agreements with different issues."""

    def __init__(self, batch: negenv.BatchedEnv) -> None:
        size = batch.num_envs
        super().__init__(batch_size=[size], device=batch.device)
        self._batch = batch
        self._observation = batch.reset(seed=0)
        self.observation_spec = Composite(
            observation=Unbounded((size, len(batch.observation_names))), shape=[size]
        )
        self.action_spec = Unbounded((size, 4))  # The environment clamps actions.
        self.reward_spec = Unbounded((size, 1))
        self.done_spec = Categorical(2, (size, 1), dtype=torch.bool)

    def _set_seed(self, seed: int) -> None:
        self._observation = self._batch.reset(seed)

    def _reset(self, tensordict: Any) -> Any:
        """The batch has already reset its terminated environments."""
        return TensorDict({"observation": self._observation}, self.batch_size)

    def _step(self, tensordict: Any) -> Any:
        self._observation, reward, done, info = self._batch.step(tensordict["action"])
        outputs = {
            "observation": info["terminal_observation"],
            "reward": reward[:, None],
            "done": done[:, None],
        }
        return TensorDict(outputs, self.batch_size)


def main(steps: int = 1_000_000, num_envs: int = 1024, episodes: int = 200) -> None:
    torch.manual_seed(0)
    batch = negenv.BatchedEnv(num_envs)
    feature_count = len(batch.observation_names)
    mean_network = MLP(feature_count, 4, num_cells=[64, 64])
    actor = ProbabilisticActor(
        TensorDictModule(
            nn.Sequential(mean_network, AddStateIndependentNormalScale(4, init_value=-0.7)),
            in_keys=["observation"],
            out_keys=["loc", "scale"],
        ),
        in_keys=["loc", "scale"],
        distribution_class=IndependentNormal,
        return_log_prob=True,
    )
    critic = ValueOperator(MLP(feature_count, 1, num_cells=[64, 64]), in_keys=["observation"])
    add_advantages = GAE(gamma=1.0, lmbda=0.95, value_network=critic, average_gae=True, vectorized=False)
    loss_module = ClipPPOLoss(actor, critic, entropy_bonus=False)
    optimizer = torch.optim.Adam(loss_module.parameters(), lr=2e-3)

    frames_per_batch = num_envs * ROLLOUT_LENGTH
    total_frames = steps // frames_per_batch * frames_per_batch
    for rollout in Collector(
        TorchRlEnv(batch),
        actor,
        auto_register_policy_transforms=False,
        frames_per_batch=frames_per_batch,
        total_frames=total_frames,
    ):
        with torch.no_grad():
            samples = add_advantages(rollout).reshape(-1)
        for _ in range(EPOCH_COUNT):
            for indices in torch.randperm(len(samples)).chunk(MINIBATCH_COUNT):
                losses = loss_module(samples[indices])
                optimizer.zero_grad()
                (losses["loss_objective"] + losses["loss_critic"]).backward()
                optimizer.step()

    rich.print(negenv.evaluate(negenv.make_agent(mean_network, batch, name="torchrl_ppo"), episodes))


if __name__ == "__main__":
    typer.run(main)
