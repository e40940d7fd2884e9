"""Train an attention network on the history of offers, and score it beside the baselines.

The network is a plugin, so `negenv evaluate RUN --plugin train/attention.py` scores the run again.
"""

from pathlib import Path

import rich
import torch
import typer
from gymnasium import spaces
from torch import Tensor, nn

import negenv


@negenv.register_network()
class OfferAttention(nn.Module):
    """The default features form a query, which attends to the offers."""

    def __init__(self, observation_space: spaces.Dict, width: int = 16) -> None:
        super().__init__()
        sizes = {name: (space.shape or ())[-1] for name, space in observation_space.items()}
        self.query = nn.Linear(sizes["default"], width)
        self.offer_embedding = nn.Sequential(nn.Linear(sizes["history"], width), nn.ReLU())

    def forward(self, observation: dict[str, Tensor]) -> Tensor:
        history = observation["history"]
        offers = self.offer_embedding(history)
        scores = (offers * self.query(observation["default"])[:, None]).sum(-1) / offers.shape[-1] ** 0.5
        mask = history[..., 0]
        # Not −inf, which would give NaN before the first offer.
        weights = scores.masked_fill(mask == 0, -1e4).softmax(-1) * mask
        return torch.cat([observation["default"], (weights[..., None] * offers).sum(1)], dim=1)


def main(
    out: Path = Path("runs/attention"), steps: int = 1_000_000, num_envs: int = 1024, episodes: int = 200
) -> None:
    overrides = [
        "env.observation=[default, history]",
        "env.history_length=8",
        "network.kind=OfferAttention",
        f"steps={steps}",
        f"num_envs={num_envs}",
        f"evaluation.episodes={episodes}",
        f"compile={num_envs >= 1024}",  # Compilation takes longer than a small run.
    ]
    rich.print(negenv.evaluate(negenv.train("quickstart", out, overrides), episodes))


if __name__ == "__main__":
    typer.run(main)
