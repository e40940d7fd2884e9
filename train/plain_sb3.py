"""Train with plain Stable-Baselines3, then evaluate the policy together with two baselines."""

from pathlib import Path

import rich
import typer
from stable_baselines3 import PPO

import negenv


def main(
    out: Path = Path("runs/plain_sb3"), steps: int = 2_000_000, num_envs: int = 1024, episodes: int = 200
) -> None:
    if out.exists():
        raise typer.BadParameter(f"{out} exists already", param_hint="--out")
    env = negenv.make_sb3_env(num_envs=num_envs, scenario="cloud_vm")
    model = PPO(
        "MlpPolicy",
        env,
        n_steps=32,
        batch_size=4 * num_envs,
        n_epochs=2,
        learning_rate=1e-3,
        gamma=1.0,  # the payoff is already discounted
        policy_kwargs={"log_std_init": -0.7},
        seed=0,
        device="cpu",
    )
    model.learn(steps)
    negenv.save_policy(model, out)
    rich.print(negenv.evaluate([out, "boulware", "stonewall"], episodes, scenario="cloud_vm"))


if __name__ == "__main__":
    typer.run(main)
