"""A batch of markets, with tensors in and out. The Gymnasium and SB3 environments wrap it."""

from collections.abc import Sequence
from typing import Any, Self

import torch
from torch import Tensor

from negenv.compiler.adaptive import AdaptiveExecutor
from negenv.compiler.settings import CompileChoice
from negenv.config.unused_options import reject_unused_options
from negenv.envs.base import MIN_ENVS_TO_COMPILE_AT_ONCE, BaseBatchedEnv
from negenv.envs.batched import validate_num_envs
from negenv.envs.stepping.stepper import EnvStepper
from negenv.kernel.context import with_default_torch_settings
from negenv.market.base import Market
from negenv.market.dynamics import MarketDynamics, MarketPadding, MarketState, select_envs
from negenv.market.registry import MARKET_KEY, parse_market_options
from negenv.strategies.batching.pool import PoolEntry
from negenv.utils.device import resolve_device


class MarketBatchedEnv(BaseBatchedEnv[MarketState]):
    """A batch of markets, with the methods `reset`, `step` and `action_masks` of `BatchedEnv`.

    If `ends_by_truncation` is set, the flags that `step` returns mark truncations.

    Args:
        market: "one_to_many" or "provider".
        num_envs: The batch size B.
        device: Holds the state and every returned tensor.
        compile: As in `BatchedEnv`.
        **options: The market's options.

    Raises:
        NegenvError: If an argument is invalid or without effect.
    """

    @with_default_torch_settings
    def __init__(
        self,
        market: str,
        num_envs: int = 1,
        device: str | torch.device = "cpu",
        compile: CompileChoice = "auto",
        **options: Any,
    ) -> None:
        config = parse_market_options({MARKET_KEY: market, **options})
        reject_unused_options([config], options.keys())
        device = resolve_device(device)
        self._initialize(config.create_market(device), num_envs, device, compile, use_asymmetric_critic=False)

    @classmethod
    def from_market(
        cls,
        market: Market[Any, Any],
        num_envs: int,
        device: torch.device,
        compile: CompileChoice,
        use_asymmetric_critic: bool = False,
    ) -> Self:
        """Create an environment from a `market` that was created for `device`."""
        env = cls.__new__(cls)
        env._initialize(market, num_envs, device, compile, use_asymmetric_critic)
        return env

    @with_default_torch_settings
    def _initialize(
        self,
        market: Market[Any, Any],
        num_envs: int,
        device: torch.device,
        compile: CompileChoice,
        use_asymmetric_critic: bool,
    ) -> None:
        num_envs = validate_num_envs(num_envs, market.scenarios, market.thread_count)
        self._initialize_spaces(market.codec, num_envs, device)
        self.market = market
        self.scenarios = market.scenarios
        self.ends_by_truncation = market.ends_by_truncation
        self.privileged_size = market.privileged_size if use_asymmetric_critic else 0
        is_tiled = device.type == "cpu" and num_envs > 1
        padding = MarketPadding(num_envs, market.thread_count) if is_tiled else None
        is_large = num_envs * market.thread_count >= MIN_ENVS_TO_COMPILE_AT_ONCE
        self._executor = AdaptiveExecutor(compile, device, is_large, padding)
        self._dynamics = MarketDynamics(market, self.privileged_size > 0)
        self._stepper = EnvStepper(self._dynamics, self._executor, padding)

    @property
    def opponent_entries(self) -> Sequence[PoolEntry]:
        return self.market.opponents

    @property
    def episode(self) -> Any:
        """The full state of each episode, including private values. The next step may overwrite it."""
        return self._state.episode

    def copy_envs(self, env_indices: Tensor) -> Self:
        """Return an eager environment that continues the episodes of the environments `env_indices`."""
        env = self.from_market(self.market, len(env_indices), self.device, False, self.privileged_size > 0)
        state = select_envs(self._state, env_indices)
        env._executor.load(state._replace(env_index=torch.arange(env.num_envs).to(state.env_index)))
        env._has_rng_keys = True
        return env

    def _init_state(self, keys: Tensor) -> MarketState:
        return self._dynamics.init_state(keys)
