"""The public constructors of market environments."""

from typing import TYPE_CHECKING, Any

from gymnasium.vector import AutoresetMode

from negenv.compiler.settings import CompileChoice
from negenv.envs.adapters.gymnasium_single import MarketEnv
from negenv.envs.adapters.gymnasium_vector import NegotiationVectorEnv
from negenv.market.batched import MarketBatchedEnv

if TYPE_CHECKING:
    from negenv.envs.adapters.sb3 import NegotiationVecEnv


def make_market_env(
    market: str,
    device: str = "cpu",
    compile: CompileChoice = "auto",
    render_mode: None = None,
    **options: Any,
) -> MarketEnv:
    """Create a Gymnasium environment for a market. This is the entry point of `gymnasium.make`.

    Args:
        market: "one_to_many" or "provider".
        device: "cpu", "cuda" or "auto".
        compile: Whether to compile the step function. See `BatchedEnv`.
        render_mode: None, since a market is not rendered.
        **options: The market's options.

    Returns:
        An environment that runs one market at a time.

    Raises:
        NegenvError: If an option is unknown or invalid, or a file cannot be loaded.
    """
    return MarketEnv(MarketBatchedEnv(market, 1, device, compile, **options), render_mode)


def make_market_vector_env(
    market: str,
    num_envs: int = 1,
    device: str = "cpu",
    compile: CompileChoice = "auto",
    render_mode: None = None,
    autoreset_mode: AutoresetMode | str = AutoresetMode.NEXT_STEP,
    **options: Any,
) -> NegotiationVectorEnv:
    """Create a Gymnasium vector environment for a market. This is the entry point of `gymnasium.make_vec`.

    Args:
        market: "one_to_many" or "provider".
        num_envs: The number of sub-environments.
        device: "cpu", "cuda" or "auto".
        compile: Whether to compile the step function. See `BatchedEnv`.
        render_mode: None, since a market is not rendered.
        autoreset_mode: When a finished sub-environment is reset: "NextStep", "SameStep" or "Disabled".
        **options: The market's options.

    Returns:
        A vector environment that steps all sub-environments as one batch.

    Raises:
        NegenvError: If an option is unknown or invalid, or a file cannot be loaded.
    """
    batched_env = MarketBatchedEnv(market, num_envs, device, compile, **options)
    return NegotiationVectorEnv(batched_env, autoreset_mode, render_mode)


def make_market_sb3_env(
    market: str, num_envs: int = 1, device: str = "cpu", compile: CompileChoice = "auto", **options: Any
) -> "NegotiationVecEnv":
    """Create a Stable-Baselines3 `VecEnv` for a market.

    Args:
        market: "one_to_many" or "provider".
        num_envs: The number of sub-environments.
        device: "cpu", "cuda" or "auto".
        compile: Whether to compile the step function. See `BatchedEnv`.
        **options: The market's options.

    Returns:
        A `VecEnv` that steps all sub-environments as one batch, and resets a finished one in the same step.

    Raises:
        NegenvError: If an option is unknown or invalid, or a file cannot be loaded.
    """
    from negenv.envs.adapters.sb3 import NegotiationVecEnv

    return NegotiationVecEnv(MarketBatchedEnv(market, num_envs, device, compile, **options))
