"""A small, busy data centre, in which every rule applies within a few steps."""

import numpy as np
import torch

from negenv.agents.loading import load_agent
from negenv.market.batched import MarketBatchedEnv
from negenv.market.provider.config import ProviderConfig

ENV_ID = "negenv/Provider-v0"
SMALL_OPTIONS = {
    "variants": 12,
    "opponents": "linear",
    "rounds": (2, 3),
    "horizon": 6,
    "steps_per_hour": 5,
    "arrival_rate": 2.5,
    "queue_size": 1,
    "term": (1, 3),
    "resources": {"vCPUs": {"capacity": 20, "cost": 0.02}, "RAM": {"capacity": 96, "cost": 0.004}},
    "overbooking_limit": 1.5,
    "violation_probability": 0.1,
}
EPISODE_LENGTH = 30


def create_env(num_envs, device="cpu", agent=None, compile=False, **options):
    device = torch.device(device)
    market = ProviderConfig.parse(SMALL_OPTIONS | options).create_market(device, agent and load_agent(agent))
    return MarketBatchedEnv.from_market(market, num_envs, device, compile)


def sample_actions(num_envs, rng):
    """Return `concession` actions that rarely withdraw, with the `favour` that the reference implements."""
    return torch.from_numpy(rng.uniform((-1, -1, -1, 1), (0.5, 1, 0.3, 1), (num_envs, 4)).astype(np.float32))
