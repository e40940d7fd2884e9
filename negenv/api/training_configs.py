"""Reads and checks training configs for the public functions. It joins `learning` and `evaluation`."""

from pathlib import Path
from typing import TYPE_CHECKING

from negenv.agents.sweep_runs import is_sweep, list_sweep_runs
from negenv.config.env import EnvConfig
from negenv.config.unused_options import reject_unused_options
from negenv.errors import NegenvError, add_error_context, warn_about_unused_keys
from negenv.utils import resources
from negenv.utils.io import report_input
from negenv.utils.stored_names import RUN_METADATA_FILE

if TYPE_CHECKING:
    from negenv.evaluation.suites import Suite
    from negenv.learning.config import TrainingConfig
    from negenv.market.base import MarketConfig


def load_training_options(run_directory: Path) -> "EnvConfig | MarketConfig":
    """Return the `env` section of a run's config."""
    from negenv.learning.config import load_config
    from negenv.learning.runs.directory import RunDirectory

    return load_config(RunDirectory(run_directory).config_path).env


def load_suite(suite: str | Path) -> "Suite":
    """Load a built-in suite or a suite file, or derive a suite from the config of a run or a sweep."""
    from negenv.evaluation.suites import Suite

    path = resources.find_file("suite", suite)
    if not path.is_dir():
        return Suite.load(path)
    report_input(path)
    if is_sweep(path):  # Its runs have one task, unless a search varies it.
        path = list_sweep_runs(path)[0]
    if not (path / RUN_METADATA_FILE).is_file():
        raise NegenvError(
            f"suite: {path} is neither a suite file nor a run directory with a {RUN_METADATA_FILE}"
        )
    env_config = load_training_options(path)
    with add_error_context(path):
        return Suite.from_training_options(env_config)


def load_bilateral_suite(suite: str | Path) -> "Suite":
    """Like `load_suite`, but raise `NegenvError` for the suite of a market."""
    loaded_suite = load_suite(suite)
    if loaded_suite.market is not None:
        raise NegenvError(
            f"suite: {suite} belongs to the market {loaded_suite.market!r}, which only `evaluate` scores"
        )
    return loaded_suite


def reject_unused_env_keys(config: "TrainingConfig") -> None:
    """Raise `NegenvError` for an `env` override that has no effect, and warn about such a key in the file."""
    # In training, `variants` is positive by default, and applies to whichever scenarios have ranges.
    keys = config.env.model_fields_set - {"variants"}
    overridden_keys = {key for key in keys if f"env.{key}" in config.source.overridden_keys}
    with add_error_context("env"):
        reject_unused_options([config.env], overridden_keys)
    with warn_about_unused_keys("The config"), add_error_context("env"):
        reject_unused_options([config.env], keys)
