"""The environment options as keyword arguments of the public functions.

Each function has a `TypedDict` of the options that it accepts, so that editors can complete them. The keys
are the fields of `EnvConfig`, which validates the values at run time.
"""

from collections.abc import Iterable, Mapping, Sequence
from pathlib import Path
from typing import Any, Literal, TypedDict

from negenv.agents.loading import AgentSpec
from negenv.config.env import EnvConfig
from negenv.config.episode import BrokerMode, ClockName, RoundDistribution, TurnOrder
from negenv.config.resolved import ResolvedEnvConfig
from negenv.config.unused_options import reject_unused_options
from negenv.errors import NegenvError, make_unknown_name_error
from negenv.scenarios.scenario import Scenario
from negenv.scenarios.sources.base import Split
from negenv.spaces.actions.base import ActionModeName

OpponentSpec = AgentSpec | dict[str, Any]
"""An agent, a pool, or a mapping with the keys of `OpponentConfig`."""


class CommonOptions(TypedDict, total=False):
    """The options that every function accepts."""

    scenario: str | Path | Scenario | Sequence[str | Path | Scenario]
    profiles: str | Sequence[str] | None
    encoding: str
    issues: int | Sequence[int]
    values: int | Sequence[int]
    split: Split
    split_seed: int
    variants: int
    scenario_weights: Literal["equal"] | Mapping[str, float] | None
    rounds: int | Sequence[int]
    round_distribution: RoundDistribution
    discounts: float | Sequence[float] | None
    deadlines: int | Sequence[int] | None
    private_deadline_chance: float
    breakdown: float
    clock: ClockName
    monotonic_offers: bool
    action: ActionModeName
    observe_market: bool
    observation: str | Sequence[str]
    history_length: int


class _BilateralOptions(CommonOptions, total=False):
    protocol: str
    reservations: float | Sequence[float] | None


class _RewardOptions(TypedDict, total=False):
    reward: str
    reward_mix: float


class _RoleOptions(TypedDict, total=False):
    role: str | int
    seat: TurnOrder


class _OpponentOptions(TypedDict, total=False):
    opponents: OpponentSpec | Sequence[OpponentSpec]
    vary_opponents: bool


class TournamentOptions(_BilateralOptions, _RewardOptions, total=False):
    """The options of `tournament`, in which the agents play each other in both roles and turn orders."""


class PettingZooOptions(_BilateralOptions, _RewardOptions, _RoleOptions, total=False):
    """The options of `make_pettingzoo_env`, in which the caller controls both parties."""


class InterfaceOptions(_BilateralOptions, total=False):
    """The options of `make_agent`. Only those that determine the spaces have an effect."""

    intermediary: BrokerMode | None


class TwoPartyOptions(_BilateralOptions, _RewardOptions, total=False):
    """The options of `TwoPartyBatchedEnv`."""

    seat: TurnOrder
    offers_in_info: bool


class NegotiateOptions(_BilateralOptions, _RoleOptions, total=False):
    """The options of `negotiate`, which has one opponent and reports payoffs."""

    vary_opponents: bool


class EvaluateOptions(_BilateralOptions, _RewardOptions, _RoleOptions, _OpponentOptions, total=False):
    """The options of `evaluate`."""


class OpponentModelOptions(CommonOptions, _RoleOptions, _OpponentOptions, total=False):
    """The options of `evaluate_opponent_models`."""

    reservations: float | Sequence[float] | None


class IntermediaryOptions(CommonOptions, _OpponentOptions, total=False):
    """The options of `evaluate_intermediaries`."""

    seat: TurnOrder
    intermediary: BrokerMode | None


class EnvOptions(EvaluateOptions, total=False):
    """The options of `BatchedEnv` and of the Gymnasium and SB3 environments: all fields of `EnvConfig`."""

    intermediary: BrokerMode | None
    offers_in_info: bool


_KEYWORD_SCOPES = {
    "compile": "environments, `evaluate` and `tournament` only",
    "render_mode": "the Gymnasium, SB3 and PettingZoo environments only. `negotiate` returns a transcript",
    "num_envs": "BatchedEnv, make_sb3_env and gymnasium.make_vec only",
    "autoreset_mode": "gymnasium.make_vec only",
    "offers_in_info": "BatchedEnv and the Gymnasium and SB3 environments only",
    "batch_size": "`evaluate` and `tournament` only",
    "yardsticks": "`evaluate` only",
}
"""The named parameters that only some functions have, with the functions to which each applies."""


def resolve_options(options: Mapping[str, Any], *parameter_names: str) -> ResolvedEnvConfig:
    """Validate the `**options` of an environment constructor, and load what they name."""
    validate_keywords(options, "compile", "device", "offers_in_info", *parameter_names)
    config = EnvConfig.parse(options)
    reject_unused_options([config], options.keys())
    return config.resolve()


def validate_keywords(options: Mapping[str, Any], *parameter_names: str) -> None:
    """Raise `NegenvError` for a key of `options` that is not a field of `EnvConfig`.

    `parameter_names` are the function's named parameters, which are also suggested for a misspelt key.
    """
    for key in options:
        if key in _KEYWORD_SCOPES and key not in parameter_names:
            raise NegenvError(f"{key}: this applies to {_KEYWORD_SCOPES[key]}")
        if key not in EnvConfig.model_fields:
            raise make_unknown_name_error("option", key, [*EnvConfig.model_fields, *parameter_names])


def reject_keywords(options: Mapping[str, Any], keys: Iterable[str], reason: str) -> None:
    """Raise `NegenvError` with `reason` if `options` has one of `keys`."""
    for key in keys:
        if key in options:
            raise NegenvError(f"{key}: {reason}")
