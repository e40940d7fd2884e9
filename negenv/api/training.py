"""The public functions that train and save policies."""

from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import TYPE_CHECKING, Any

import torch

from negenv.agents import policy_files
from negenv.api.training_configs import reject_unused_env_keys
from negenv.errors import NegenvError, add_error_context
from negenv.kernel.context import with_default_torch_settings
from negenv.utils import resources
from negenv.utils.schema import validate_integer

if TYPE_CHECKING:
    from stable_baselines3.common.base_class import BaseAlgorithm

    from negenv.learning.sweeps.sweep import RunResult

_DEFAULT_SEED_COUNT = 3
_MAX_SEED_COUNT = 10_000
_DEFAULT_TRIAL_COUNT = 20


@with_default_torch_settings
@torch.enable_grad()
def train(
    config: str | Path,
    out: str | Path | None = None,
    overrides: Sequence[str] = (),
    resume: bool = False,
    progress: bool = True,
) -> Path:
    """Train a policy.

    Args:
        config: The name of a built-in config, or the path of a config file.
        out: The run directory, which must be new or empty unless `resume` is set. The default is
            `runs/NAME`, then `runs/NAME-2`.
        overrides: Changes to the config, each as `key=value`, such as `"env.rounds=40"`.
        resume: Whether to continue the run in `out` from its last checkpoint.
        progress: Whether to report progress on stderr.

    Returns:
        The run directory, which can be passed as an agent. For a `population`, that of its best member.

    Raises:
        NegenvError: If the config or an override is invalid, or `out` cannot be used or resumed.
    """
    from negenv.learning.config import load_config

    training_config = load_config(config, overrides)
    if not resume:  # A run that has started keeps its options.
        reject_unused_env_keys(training_config)
    # Imported after validation, so that an invalid config fails before Stable-Baselines3 has loaded.
    from negenv.learning.training import run_training

    output_directory = None if out is None else resources.expand_path(out)
    if training_config.population is not None:
        from negenv.learning.population.psro import train_population

        return train_population(training_config, output_directory, resume, progress)
    return run_training(training_config, output_directory, resume, progress)


@with_default_torch_settings
@torch.enable_grad()
def sweep(
    config: str | Path,
    out: str | Path | None = None,
    overrides: Sequence[str] = (),
    seeds: int | Sequence[int] | None = None,
    search: Mapping[str, Any] | None = None,
    trials: int | None = None,
    storage: str | None = None,
    progress: bool = True,
) -> "list[RunResult]":
    """Train one config with several seeds, or search its hyperparameters with Optuna.

    A later call with the same `out`, also from another process, trains the runs that remain.

    Args:
        config: The name of a built-in config, or the path of a config file.
        out: The sweep directory, which contains one directory for each run.
        overrides: Changes to the config, each as `key=value`.
        seeds: A list of seeds, or a number of consecutive seeds that start at the config's. The default is 3.
            It cannot be combined with `search`.
        search: For each dotted config key to search, a range or a list of values.
        trials: The number of trials of a search. The default is 20.
        storage: The URL of the Optuna storage of a search.
        progress: Whether to report progress on stderr.

    Returns:
        For each run: its directory, its state, its best validation reward and its settings.

    Raises:
        NegenvError: If the config or an argument is invalid, or a search is requested without Optuna.
    """
    from negenv.learning.runs.built_in_policies import select_built_in_policies
    from negenv.learning.sweeps.sweep import Sweep

    output_directory = None if out is None else resources.expand_path(out)
    sweep_runner = Sweep(config, overrides, output_directory, progress)
    if sweep_runner.base_config.population is not None:
        raise NegenvError("population: a sweep trains single runs. Use `negenv train`")
    if search:
        if seeds is not None:
            raise NegenvError(
                "seeds: a search trains each trial with one seed. Sweep the best trial's seeds afterwards"
            )
        from negenv.learning.sweeps.search import Search

        trial_count = validate_integer("trials", _DEFAULT_TRIAL_COUNT if trials is None else trials, 1)
        with select_built_in_policies(sweep_runner.path.glob("*/")):
            return Search(sweep_runner, search, storage).optimize(trial_count)

    if not sweep_runner.path.exists():
        reject_unused_env_keys(sweep_runner.base_config)
    if trials is not None or storage is not None:
        raise NegenvError("--trials and --storage belong to a search. Name its keys with --search")
    if seeds is None:
        seeds = _DEFAULT_SEED_COUNT
    if not isinstance(seeds, Sequence):
        seed_count = validate_integer("seeds", seeds, 1, _MAX_SEED_COUNT)
        seeds = range(sweep_runner.base_config.seed, sweep_runner.base_config.seed + seed_count)
    with select_built_in_policies(sweep_runner.path.glob("*/")):
        return sweep_runner.train_seeds(seeds)


def save_policy(model: "BaseAlgorithm", folder: str | Path) -> None:
    """Save the actor of a Stable-Baselines3 model as a policy directory, which can be passed as an agent.

    Args:
        model: A model that has its negenv environment. It is not modified.
        folder: The directory for policy.json and policy.safetensors. It is created if necessary.

    Raises:
        NegenvError: If the policy format cannot reproduce the model's network or its environment's
            wrappers, or the directory cannot be written.
    """
    from negenv.learning.export.policy import export_policy

    with add_error_context(folder):
        policy_files.save_policy(export_policy(model), resources.expand_path(folder))
