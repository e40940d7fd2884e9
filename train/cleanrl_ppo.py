"""PPO in one file, in the style of CleanRL, on `BatchedEnv`. The actor is then scored."""

from typing import Any

import rich
import torch
import typer
from torch import Tensor, nn
from torch.distributions import Normal

import negenv

ROLLOUT_LENGTH = 32
MINIBATCH_COUNT = 8
EPOCH_COUNT = 2
GAE_LAMBDA = 0.95
CLIP_RANGE = 0.2


def make_mlp(input_size: int, output_size: int) -> nn.Sequential:
    output_layer = nn.Linear(64, output_size)
    nn.init.zeros_(output_layer.weight)
    return nn.Sequential(nn.Linear(input_size, 64), nn.Tanh(), nn.Linear(64, 64), nn.Tanh(), output_layer)


def compute_advantages(rewards: Tensor, dones: Tensor, values: Tensor) -> Tensor:
    """`values` has one more step than the others. There is no discount, since payoffs already include it."""
    advantages = torch.zeros_like(values)
    for step in reversed(range(len(rewards))):
        future = values[step + 1] + GAE_LAMBDA * advantages[step + 1]
        advantages[step] = rewards[step] + ~dones[step] * future - values[step]
    return advantages[:-1]


def main(steps: int = 1_000_000, num_envs: int = 1024, episodes: int = 200) -> None:
    torch.manual_seed(0)
    env = negenv.BatchedEnv(num_envs)
    actor = make_mlp(len(env.observation_names), 4)
    critic = make_mlp(len(env.observation_names), 1)
    log_std = nn.Parameter(torch.full((4,), -0.7))
    optimizer = torch.optim.Adam([*actor.parameters(), *critic.parameters(), log_std], lr=2e-3)

    observation: Any = env.reset(seed=0)
    for _ in range(steps // (num_envs * ROLLOUT_LENGTH)):
        with torch.no_grad():
            rollout = []
            for _ in range(ROLLOUT_LENGTH):
                distribution = Normal(actor(observation), log_std.exp())
                action = distribution.sample()
                next_observation, reward, done, _ = env.step(action)
                rollout.append((observation, action, distribution.log_prob(action).sum(-1), reward, done))
                observation = next_observation
            observations, actions, log_probs, rewards, dones = map(torch.stack, zip(*rollout, strict=True))
            values = critic(torch.cat([observations, observation[None]]))[..., 0]
            advantages = compute_advantages(rewards, dones, values)
            samples = [
                tensor.flatten(0, 1)
                for tensor in (observations, actions, log_probs, advantages, advantages + values[:-1])
            ]

        for _ in range(EPOCH_COUNT):
            for indices in torch.randperm(len(samples[0])).chunk(MINIBATCH_COUNT):
                observations, actions, log_probs, advantages, returns = (
                    tensor[indices] for tensor in samples
                )
                advantages = (advantages - advantages.mean()) / (advantages.std() + 1e-8)
                ratio = (
                    Normal(actor(observations), log_std.exp()).log_prob(actions).sum(-1) - log_probs
                ).exp()
                clipped_ratio = ratio.clamp(1 - CLIP_RANGE, 1 + CLIP_RANGE)
                policy_loss = -torch.minimum(ratio * advantages, clipped_ratio * advantages).mean()
                value_loss = (critic(observations)[:, 0] - returns).square().mean()
                optimizer.zero_grad()
                (policy_loss + 0.5 * value_loss).backward()
                optimizer.step()

    rich.print(negenv.evaluate(negenv.make_agent(actor, env, name="cleanrl_ppo"), episodes))


if __name__ == "__main__":
    typer.run(main)
