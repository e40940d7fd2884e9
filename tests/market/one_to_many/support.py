"""Small one-to-many markets, and random actions for them."""

from dataclasses import replace

import numpy as np
import torch

from negenv.market.batched import MarketBatchedEnv
from negenv.market.registry import parse_market_options
from negenv.scenarios.sources.generated import RandomScenarios

ENV_ID = "negenv/OneToMany-v0"
PROVIDER_STRATEGIES = ["boulware", "conceder", "hardliner", "tit_for_tat"]


def create_scenarios():
    """Return scenarios over the same discrete issues. A profile's reservation value identifies it."""
    source = RandomScenarios("train", (3, 3), (4, 4))
    scenarios = []
    for index in range(6):
        consumer, provider = source[index].profiles
        profiles = (
            replace(consumer, reservation=0.1 + 0.09 * index, discount=1 - 0.1 * (index % 3)),
            replace(provider, reservation=0.55 - 0.08 * index),
        )
        scenarios.append(replace(source[index], profiles=profiles))
    return scenarios


SMALL_OPTIONS = {"scenario": create_scenarios(), "opponents": PROVIDER_STRATEGIES, "rounds": (3, 8)}


def create_config(**options):
    return parse_market_options({"market": "one_to_many", **SMALL_OPTIONS, **options})


def create_env(num_envs, device="cpu", compile=False, **options):
    return MarketBatchedEnv("one_to_many", num_envs, device, compile, **SMALL_OPTIONS | options)


def sample_actions(env, rng):
    """Return concession actions [B, T × A] that rarely end a thread. The reference needs `favour` 1."""
    actions = rng.uniform(-1, 1, (env.num_envs, env.codec.thread_count, len(env.codec.action_names)))
    actions[..., :4] = actions[..., :4] * [0.6, 0.8, 0.6, 0] + [-0.3, 0, -0.3, 1]
    return torch.from_numpy(actions.astype(np.float32)).flatten(1)
