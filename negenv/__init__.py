"""Reinforcement learning for bilateral negotiation."""

from importlib import import_module
from typing import TYPE_CHECKING, Any

import gymnasium

from negenv.errors import NegenvError

if TYPE_CHECKING:
    from negenv.agents.loading import load_agent
    from negenv.agents.plugin_networks import register_network
    from negenv.agents.python_negotiator import PythonNegotiator
    from negenv.api import (
        advise,
        collect_dataset,
        evaluate,
        evaluate_intermediaries,
        evaluate_opponent_models,
        make_agent,
        make_market_sb3_env,
        make_pettingzoo_env,
        make_sb3_env,
        negotiate,
        run_market,
        save_policy,
        sweep,
        tournament,
        train,
    )
    from negenv.envs.batched import BatchedEnv
    from negenv.envs.two_party import TwoPartyBatchedEnv
    from negenv.market.batched import MarketBatchedEnv
    from negenv.reporting.offer_plots import plot_offers
    from negenv.reporting.result_plots import plot_negotiations
    from negenv.reporting.scenario_plots import plot_scenario
    from negenv.scenarios.formats.export import export_scenario
    from negenv.scenarios.scenario import Scenario
    from negenv.scenarios.sources.loading import load_scenario
    from negenv.spaces.observations.registry import register_observation
    from negenv.spaces.rewards import register_reward

__all__ = [
    "BatchedEnv",
    "MarketBatchedEnv",
    "NegenvError",
    "PythonNegotiator",
    "Scenario",
    "TwoPartyBatchedEnv",
    "advise",
    "collect_dataset",
    "evaluate",
    "evaluate_intermediaries",
    "evaluate_opponent_models",
    "export_scenario",
    "load_agent",
    "load_scenario",
    "make_agent",
    "make_market_sb3_env",
    "make_pettingzoo_env",
    "make_sb3_env",
    "negotiate",
    "plot_negotiations",
    "plot_offers",
    "plot_scenario",
    "register_network",
    "register_observation",
    "register_reward",
    "run_market",
    "save_policy",
    "sweep",
    "tournament",
    "train",
]

# The modules of the public names that `negenv.api` does not define.
_MODULES_BY_NAME = {
    "register_reward": "spaces.rewards",
    "register_observation": "spaces.observations.registry",
    "register_network": "agents.plugin_networks",
    "TwoPartyBatchedEnv": "envs.two_party",
    "PythonNegotiator": "agents.python_negotiator",
    "BatchedEnv": "envs.batched",
    "MarketBatchedEnv": "market.batched",
    "Scenario": "scenarios.scenario",
    "load_scenario": "scenarios.sources.loading",
    "export_scenario": "scenarios.formats.export",
    "plot_scenario": "reporting.scenario_plots",
    "load_agent": "agents.loading",
    "plot_offers": "reporting.offer_plots",
    "plot_negotiations": "reporting.result_plots",
}

gymnasium.register(
    "negenv/Negotiation-v0",
    entry_point="negenv.api:make_env",
    vector_entry_point="negenv.api:make_vector_env",
)

_MARKET_IDS = {
    "negenv/OneToMany-v0": "one_to_many",
    "negenv/Provider-v0": "provider",
}
for _env_id, _market in _MARKET_IDS.items():
    gymnasium.register(
        _env_id,
        entry_point="negenv.api:make_market_env",
        vector_entry_point="negenv.api:make_market_vector_env",
        kwargs={"market": _market},
    )


def __getattr__(name: str) -> Any:
    """Import a public name on first use: torch takes seconds to load, and `negenv --help` must be fast."""
    if name not in __all__:
        raise AttributeError(f"module 'negenv' has no attribute {name!r}")
    module_name = _MODULES_BY_NAME.get(name, "api")
    return getattr(import_module(f"negenv.{module_name}"), name)


def __dir__() -> list[str]:
    """Include the lazily imported names, so that notebooks and shells complete them."""
    return sorted({*globals(), *__all__})
