"""A batch of negotiations in which the caller acts for both parties."""

from collections.abc import Mapping
from typing import Any, Unpack

import torch
from torch import Tensor

from negenv.compiler.settings import CompileChoice
from negenv.config.keywords import TwoPartyOptions, reject_keywords, resolve_options
from negenv.config.resolved import ResolvedEnvConfig
from negenv.envs.batched import BatchedEnv
from negenv.envs.stepping.dynamics import EnvDynamics
from negenv.envs.stepping.two_party_dynamics import TwoPartyDynamics
from negenv.spaces.observations.layout import Observation


class TwoPartyBatchedEnv(BatchedEnv):
    """A `BatchedEnv` for multi-agent training. A step is one turn, of the party in `current_role`.

    Observations, actions and masks are those of the party that acts next in each environment. The rewards
    are [B, 2], and `info` has `payoffs`, `corrections` and `moves_first` as [B, 2], indexed by role.

    Args:
        num_envs: The batch size B.
        device: Holds the state and every returned tensor.
        compile: As in `BatchedEnv`.
        **options: The environment options, except `opponents`, `vary_opponents`, `intermediary` and `role`.
            `seat`, and the first value of a pair, refer to role 0.

    Raises:
        NegenvError: If an argument is invalid.
    """

    reset_option_keys = "scenario", "seat", "rounds"
    _extra_observation_size = 1

    def __init__(
        self,
        num_envs: int = 1,
        device: str | torch.device = "cpu",
        compile: CompileChoice = "auto",
        **options: Unpack[TwoPartyOptions],
    ) -> None:
        reject_keywords(
            options,
            ["opponents", "vary_opponents", "intermediary", "role"],
            "this does not apply to an environment in which the caller acts for both parties",
        )
        # The placeholder opponent never acts.
        config = resolve_options({"role": 0, "opponents": "linear", **options}, "num_envs")
        self._initialize(config, num_envs, device, compile)
        self.opponent_names = ()

    @property
    def current_role(self) -> Tensor:
        """[B] int64: the role, 0 or 1, of the party that the latest observations belong to."""
        self._require_reset()
        return self._stepper.observation[:, -1].long()

    def _create_dynamics(self, config: ResolvedEnvConfig) -> EnvDynamics:
        return TwoPartyDynamics(self._opponents, self.codec, config.reward, use_asymmetric_critic=False)

    def _unflatten(self, observation: Tensor) -> Observation[Tensor]:
        return super()._unflatten(observation[:, :-1])

    def _convert_info(self, info: Mapping[str, Any]) -> dict[str, Any]:
        return super()._convert_info({key: value for key, value in info.items() if value is not None})
