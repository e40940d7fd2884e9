"""Rejects the options that an evaluation would otherwise ignore."""

from collections.abc import Mapping, Sequence
from typing import Any

from negenv.agents.base import Agent
from negenv.agents.learned import LearnedAgent
from negenv.config.env import EnvConfig
from negenv.config.unused_options import reject_unused_options
from negenv.errors import NegenvError, warn_about_unused_keys
from negenv.evaluation.suites import POLICY_OPTIONS, Suite
from negenv.market.base import MarketConfig

_CONTROLLING_OPTIONS = {"scenario", "split", "variants", "reward", "deadlines"}
"""Options that decide whether other options have an effect."""


def validate_options_apply(
    suite: Suite,
    overrides: Mapping[str, Any],
    part_configs: Sequence[EnvConfig | MarketConfig],
    agents: Mapping[str, Agent],
) -> None:
    """Raise `NegenvError` if one of `overrides` has no effect. Warn if a key of `suite` has none.

    `part_configs` are the suite's parts with `overrides` applied.
    """
    reject_unused_options(part_configs, overrides.keys())
    # With a controlling option, the caller may have disabled one of the suite's keys on purpose.
    if not overrides.keys() & _CONTROLLING_OPTIONS:
        with warn_about_unused_keys("The suite"):
            reject_unused_options(part_configs, suite.option_keys)
    for config in part_configs:
        for key in POLICY_OPTIONS:
            if key in overrides:
                _validate_policy_option(key, getattr(config, key), agents)
            elif key in suite.option_keys:
                with warn_about_unused_keys("The suite"):
                    _validate_policy_option(key, getattr(config, key), agents)


def _validate_policy_option(key: str, value: object, agents: Mapping[str, Agent]) -> None:
    """An evaluation cannot change a policy's interface, so `value` must match every policy in `agents`."""
    policies = {name: agent for name, agent in agents.items() if isinstance(agent, LearnedAgent)}
    default = EnvConfig.model_fields[key].default
    if not policies and value != default:
        raise NegenvError(
            f"{key}: {value!r} sets a policy's interface, and none of these agents is a policy. Remove it"
        )
    for name, policy in policies.items():
        trained_value = policy.interface_options.get(key, default)
        if trained_value != (list(value) if isinstance(value, tuple) else value):
            raise NegenvError(
                f"{key}: {name!r} was trained with {key}={trained_value!r}, and cannot be evaluated "
                f"with {value!r}. Remove the option"
            )
