"""Record `boulware`, clone its actions, fine-tune the clone with PPO, and score both beside the baselines."""

from pathlib import Path

import minari
import numpy as np
import rich
import torch
import typer
from stable_baselines3 import PPO

import negenv

MINIBATCH_SIZE = 512


def main(
    out: Path = Path("runs/imitation"),
    demonstrations: int = 2000,
    updates: int = 3000,
    steps: int = 1_000_000,
    num_envs: int = 1024,
    episodes: int = 200,
) -> None:
    if out.exists():
        raise typer.BadParameter(f"{out} exists already", param_hint="--out")
    dataset_id = f"negenv/boulware-{demonstrations}-v0"
    if dataset_id not in minari.list_local_datasets():
        negenv.collect_dataset("boulware", dataset_id, demonstrations)
    recorded_episodes = list(minari.load_dataset(dataset_id))
    observations = torch.tensor(np.concatenate([episode.observations[:-1] for episode in recorded_episodes]))
    actions = torch.tensor(np.concatenate([episode.actions for episode in recorded_episodes]))

    model = PPO("MlpPolicy", negenv.make_sb3_env(), seed=0, device="cpu")
    optimizer = torch.optim.Adam(model.policy.parameters(), lr=2e-3)
    for indices in torch.randint(len(actions), (updates, MINIBATCH_SIZE)):
        loss = (
            (model.policy.get_distribution(observations[indices]).mode() - actions[indices]).square().mean()
        )
        optimizer.zero_grad()
        loss.backward()
        optimizer.step()
    negenv.save_policy(model, out / "cloned")

    overrides = [
        f"init_from={out / 'cloned'}",
        f"steps={steps}",
        f"num_envs={num_envs}",
        f"evaluation.episodes={episodes}",
        f"compile={num_envs >= 1024}",  # Compilation takes longer than a small run.
    ]
    run = negenv.train("quickstart", out / "fine_tuned", overrides)
    rich.print(negenv.evaluate({"fine-tuned": run, "cloned": out / "cloned"}, episodes))


if __name__ == "__main__":
    typer.run(main)
