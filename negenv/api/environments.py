"""The public constructors of environments."""

from typing import TYPE_CHECKING, Unpack

from gymnasium.vector import AutoresetMode

from negenv.compiler.settings import CompileChoice
from negenv.config.keywords import EnvOptions, PettingZooOptions, reject_keywords, resolve_options
from negenv.envs.adapters.gymnasium_single import NegotiationEnv
from negenv.envs.adapters.gymnasium_vector import NegotiationVectorEnv
from negenv.envs.batched import BatchedEnv

if TYPE_CHECKING:
    from negenv.envs.adapters.pettingzoo_aec import NegotiationAecEnv
    from negenv.envs.adapters.sb3 import NegotiationVecEnv


def make_env(
    device: str = "cpu",
    compile: CompileChoice = "auto",
    render_mode: str | None = None,
    **options: Unpack[EnvOptions],
) -> NegotiationEnv:
    """Create a Gymnasium environment. This is the entry point of `gymnasium.make`.

    Args:
        device: "cpu", "cuda" or "auto".
        compile: Whether to compile the step function. See `BatchedEnv`.
        render_mode: "ansi", "rgb_array" or None.
        **options: The environment options.

    Returns:
        An environment that runs one negotiation at a time.

    Raises:
        NegenvError: If an option is unknown, invalid or without effect, or a file cannot be loaded.
    """
    config = resolve_options(options, "render_mode")
    return NegotiationEnv(BatchedEnv.from_config(config, 1, device, compile), render_mode)


def make_vector_env(
    num_envs: int = 1,
    device: str = "cpu",
    compile: CompileChoice = "auto",
    render_mode: str | None = None,
    autoreset_mode: AutoresetMode | str = AutoresetMode.NEXT_STEP,
    **options: Unpack[EnvOptions],
) -> NegotiationVectorEnv:
    """Create a Gymnasium vector environment. This is the entry point of `gymnasium.make_vec`.

    Args:
        num_envs: The number of sub-environments.
        device: "cpu", "cuda" or "auto".
        compile: Whether to compile the step function. See `BatchedEnv`.
        render_mode: "ansi", "rgb_array" or None.
        autoreset_mode: When a terminated sub-environment is reset: "NextStep", "SameStep" or "Disabled".
        **options: The environment options.

    Returns:
        A vector environment that steps all sub-environments as one batch.

    Raises:
        NegenvError: If an option is unknown, invalid or without effect, or a file cannot be loaded.
    """
    config = resolve_options(options, "num_envs", "render_mode", "autoreset_mode")
    batched_env = BatchedEnv.from_config(config, num_envs, device, compile)
    return NegotiationVectorEnv(batched_env, autoreset_mode, render_mode)


def make_sb3_env(
    num_envs: int = 1,
    device: str = "cpu",
    compile: CompileChoice = "auto",
    render_mode: str | None = None,
    **options: Unpack[EnvOptions],
) -> "NegotiationVecEnv":
    """Create a Stable-Baselines3 `VecEnv`.

    Args:
        num_envs: The number of sub-environments.
        device: "cpu", "cuda" or "auto".
        compile: Whether to compile the step function. See `BatchedEnv`.
        render_mode: "ansi", "rgb_array" or None.
        **options: The environment options.

    Returns:
        A `VecEnv` that steps all sub-environments as one batch, and resets a terminated one in the same step.

    Raises:
        NegenvError: If an option is unknown, invalid or without effect, or a file cannot be loaded.
    """
    from negenv.envs.adapters.sb3 import NegotiationVecEnv

    config = resolve_options(options, "num_envs", "render_mode")
    return NegotiationVecEnv(BatchedEnv.from_config(config, num_envs, device, compile), render_mode)


def make_pettingzoo_env(
    compile: CompileChoice = "auto", render_mode: str | None = None, **options: Unpack[PettingZooOptions]
) -> "NegotiationAecEnv":
    """Create a PettingZoo AEC environment, in which the caller controls both parties.

    Args:
        compile: Whether to compile the step function. See `BatchedEnv`.
        render_mode: "ansi", "rgb_array" or None.
        **options: The environment options, except `opponents`, `vary_opponents` and `intermediary`.
            `seat`, and the first value of a pair, refer to the first party.

    Returns:
        An environment for one negotiation, on the CPU. Its agents have the names of the parties.

    Raises:
        NegenvError: If PettingZoo is not installed, an option is unknown, invalid or without effect, or a
            file cannot be loaded.
    """
    from negenv.envs.adapters.pettingzoo_aec import NegotiationAecEnv

    reject_keywords(
        options,
        ["opponents", "vary_opponents", "intermediary", "device", "offers_in_info"],
        "this does not apply to the PettingZoo environment, which runs both parties' actions on the CPU",
    )
    return NegotiationAecEnv(resolve_options({"role": 0, **options}, "render_mode"), compile, render_mode)
