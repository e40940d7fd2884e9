"""Checks that the schema cannot make, because they depend on the action space or on the process count."""

from collections.abc import Collection
from typing import Any, NamedTuple

from negenv.config.resolved import ResolvedEnvConfig
from negenv.errors import NegenvError, warn_about_unused_keys
from negenv.learning.config.schema import TrainingConfig, list_unused_sections
from negenv.market.base import Market
from negenv.spaces.actions.base import ActionCodec

_ALGORITHMS_FOR_ANY_ACTIONS = "ppo", "a2c", "recurrent_ppo"
_SUPPORTED_ACTIONS = {
    "sac": "concession, or offer on a scenario with a continuous issue",
    "td3": "concession, or offer on a scenario with a continuous issue",
    "dqn": "tactic",
    "maskable_ppo": "tactic, or offer on scenarios with only discrete issues",
}


class _UnusedOption(NamedTuple):
    key: str  # a dotted key, or a whole section
    reason: str
    selector_keys: tuple[str, ...] = ("algorithm",)  # other values of these would make it apply


def validate_world_size(config: TrainingConfig, world_size: int) -> None:
    """Raise `NegenvError` unless the run can be divided evenly among `world_size` processes."""
    if world_size > 1 and config.algorithm != "ppo":
        raise NegenvError(f"algorithm: only ppo can train in {world_size} processes, not {config.algorithm}")
    for key, total in (("num_envs", config.num_envs), ("ppo.batch_size", config.minibatch_size)):
        if total % world_size:
            raise NegenvError(f"{key}: {total} is not divisible by the number of processes, {world_size}")


def validate_action_space(config: TrainingConfig, env_config: ResolvedEnvConfig | Market[Any, Any]) -> None:
    """Raise `NegenvError` unless the config's algorithm and network support the actions of `env_config`."""
    codec = env_config.codec
    algorithms = [*_ALGORITHMS_FOR_ANY_ACTIONS]
    if not codec.nvec:  # Box
        algorithms += ["sac", "td3"]
    elif len(codec.nvec) == 1:  # Discrete
        algorithms += ["dqn", "maskable_ppo"]
    else:  # MultiDiscrete
        algorithms += ["maskable_ppo"]
    if config.algorithm not in algorithms:
        message = f"{config.algorithm} cannot learn these {codec.name} actions. "
        message += f"For them, use {', '.join(algorithms)}"
        if not isinstance(env_config, Market):
            message += f". For {config.algorithm}, set env.action to {_SUPPORTED_ACTIONS[config.algorithm]}"
        raise NegenvError(message)
    if config.network.kind == "per_value" and env_config.scenarios.tables.ranges is not None:
        raise NegenvError(
            "network.kind: per_value trains on discrete issues, but env.scenario has a range issue. "
            "The trained policy plays range issues too"
        )


def validate_options_are_used(
    config: TrainingConfig, codec: ActionCodec, searched_keys: Collection[str] = ()
) -> None:
    """Raise `NegenvError` for an override that has no effect, and warn about such a key in the file.

    A key of the file is exempt if an override made it inapplicable, as `algorithm=sac` does to `ppo`.
    Any key is exempt if it applies to some values of `searched_keys`.
    """
    source = config.source
    for option in _find_unused_options(config, codec):
        if any(key in searched_keys for key in option.selector_keys):
            continue
        _reject_if_set(option, source.overridden_keys)
        if source.overridden_keys.isdisjoint(option.selector_keys):
            with warn_about_unused_keys("The config"):
                _reject_if_set(option, source.file_keys)


def _reject_if_set(option: _UnusedOption, keys: Collection[str]) -> None:
    sections = {key.partition(".")[0] for key in keys}
    if option.key in keys or option.key in sections:
        raise NegenvError(f"{option.key}: {option.reason}. Remove it")


def _find_unused_options(config: TrainingConfig, codec: ActionCodec) -> list[_UnusedOption]:
    algorithm, network = config.algorithm, config.network
    options = [
        _UnusedOption(section, f"{algorithm} does not read this section")
        for section in list_unused_sections(algorithm)
    ]
    if algorithm != "recurrent_ppo":
        options.append(_UnusedOption("network.lstm_size", f"only recurrent_ppo has an LSTM, not {algorithm}"))
    if algorithm != "ppo" and network.informed_critic:
        reason = f"only ppo has an asymmetric critic, not {algorithm}"
        options.append(_UnusedOption("network.informed_critic", reason))
    if not config.is_on_policy or codec.nvec:
        reason = (
            "this applies only to continuous actions of the PPO variants and a2c, "
            f"not to {algorithm} with these {codec.name} actions"
        )
        selector_keys = "algorithm", "env.action"
        options.append(_UnusedOption("network.log_std_init", reason, selector_keys))
        if network.log_std_final is not None:
            options.append(_UnusedOption("network.log_std_final", reason, selector_keys))
    if not config.self_play.share and config.self_play.snapshots != 1:
        reason = "snapshots are used only if self_play.share is above 0"
        options.append(_UnusedOption("self_play.snapshots", reason, ("self_play.share",)))
    return options
