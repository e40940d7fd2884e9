"""A sweep whose runs are the trials of an Optuna study."""

import json
import math
import re
import weakref
from collections.abc import Iterator, Mapping
from contextlib import contextmanager
from functools import partial
from typing import Any

from filelock import BaseFileLock

from negenv.errors import NegenvError, add_error_context, require_extra
from negenv.learning.callbacks.evaluation import DivergedError
from negenv.learning.sweeps.sweep import RunResult, Sweep
from negenv.scenarios.issues import parse_number
from negenv.utils import stored_names
from negenv.utils.hashing import compute_digest
from negenv.utils.io import parse_yaml
from negenv.utils.stored_names import SweepKey

with require_extra("optuna"):
    import optuna
    from optuna.distributions import (
        BaseDistribution,
        CategoricalDistribution,
        FloatDistribution,
        IntDistribution,
    )
    from optuna.storages.journal import JournalFileBackend, JournalStorage
    from optuna.trial import FrozenTrial, TrialState

_STATE_NAMES = {TrialState.COMPLETE: "complete", TrialState.PRUNED: "pruned", TrialState.FAIL: "failed"}
_TRIALS_BEFORE_PRUNING = 3
_SAMPLER_SEED_STRIDE = 1_000_003
_RANGE_PATTERN = re.compile(r"(?P<low>[^\[]+?)\.\.(?P<high>.+?)(?P<log>:log)?")


@contextmanager
def _suppress_optuna_info_logs() -> Iterator[None]:
    """Raise Optuna's global log level for the duration of the block."""
    verbosity = optuna.logging.get_verbosity()
    optuna.logging.set_verbosity(max(verbosity, optuna.logging.WARNING))
    try:
        yield
    finally:
        optuna.logging.set_verbosity(verbosity)


class Search:
    """Creates or joins a study that maximizes the best validation reward.

    Args:
        sweep: Holds the base config and the trials' run directories.
        search_space: For each dotted config key, `LOW..HIGH`, `LOW..HIGH:log` or a list of choices.
        storage_url: The study's database, or None for a journal file in the sweep's directory.

    Raises:
        NegenvError: A key or range is invalid, or the existing sweep has other settings.
    """

    @_suppress_optuna_info_logs()
    def __init__(self, sweep: Sweep, search_space: Mapping[str, Any], storage_url: str | None) -> None:
        self._sweep = sweep
        self._distributions: dict[str, BaseDistribution] = {}
        for key, values in search_space.items():
            with add_error_context(f"--search {key}"):
                self._distributions[key] = self._parse_distribution(key, values)
        database = _open_database(storage_url) if storage_url else None

        descriptions = {key: repr(distribution) for key, distribution in self._distributions.items()}
        examples = {key: _get_last_value(distribution) for key, distribution in self._distributions.items()}
        sweep.create_or_join(descriptions, _decode_parameters(examples))
        study_identity = sweep.metadata[SweepKey.RECIPE], sorted(descriptions.items())
        study_name = f"{sweep.metadata[SweepKey.NAME]}-{compute_digest(repr(study_identity).encode())}"
        with sweep.get_lock(stored_names.SWEEP_LOCK_NAME):
            journal_path = str(sweep.path / stored_names.STUDY_FILE)
            self._study = optuna.create_study(
                storage=database or JournalStorage(JournalFileBackend(journal_path)),
                study_name=study_name,
                pruner=optuna.pruners.MedianPruner(_TRIALS_BEFORE_PRUNING),
                direction="maximize",
                load_if_exists=True,
            )

    @_suppress_optuna_info_logs()
    def optimize(self, trial_count: int) -> list[RunResult]:
        """Run trials until the study has `trial_count`, counting those of all workers.

        Returns:
            Each trial's result: complete ones first, then by descending reward.

        Raises:
            NegenvError: Every trial failed.
        """
        while acquired := self._acquire_trial(trial_count):
            trial, lock = acquired
            try:
                self._run_trial(trial)
            finally:
                lock.release()
        trials = self._study.trials
        if all(trial.state == TrialState.FAIL for trial in trials):
            last_error = trials[-1].user_attrs.get(stored_names.TRIAL_ERROR_ATTRIBUTE)
            raise NegenvError(f"every trial failed. The last: {last_error}")
        return sorted(
            map(self._build_result, trials),
            key=lambda result: (result.state != "complete", result.reward is None, -(result.reward or 0)),
        )

    def _build_result(self, trial: FrozenTrial) -> RunResult:
        path = self._sweep.path / _format_run_name(trial.number)
        state = _STATE_NAMES.get(trial.state, "running")
        return RunResult(path, state, trial.value, _decode_parameters(trial.params))

    def _acquire_trial(self, trial_count: int) -> tuple[optuna.Trial, BaseFileLock] | None:
        """Return an abandoned or new trial with its held lock, or None if no work is left."""
        sweep = self._sweep
        sweep.validate_unchanged(sweep.load_config({}))
        with sweep.get_lock(stored_names.SWEEP_LOCK_NAME):
            if abandoned := self._acquire_abandoned_trial():
                return abandoned
            if len(self._study.trials) >= trial_count:
                return None
            trial = self._study.ask()
            trial.set_user_attr(stored_names.TRIAL_SWEEP_ID_ATTRIBUTE, sweep.metadata[SweepKey.ID])
            return trial, sweep.get_lock(_format_run_name(trial.number)).acquire().lock

    def _acquire_abandoned_trial(self) -> tuple[optuna.Trial, BaseFileLock] | None:
        sweep_id = self._sweep.metadata[SweepKey.ID]
        for trial in self._study.trials:
            # With a shared database, a trial's checkpoints may be in another sweep directory.
            is_local = trial.user_attrs.get(stored_names.TRIAL_SWEEP_ID_ATTRIBUTE, sweep_id) == sweep_id
            if trial.state != TrialState.RUNNING or not is_local:
                continue
            lock = self._sweep.try_lock(_format_run_name(trial.number))
            if lock is None:
                continue
            # Its worker may have finished it since the list was read.
            if self._study.trials[trial.number].state == TrialState.RUNNING:
                return optuna.Trial(self._study, trial._trial_id), lock
            lock.release()
        return None

    def _run_trial(self, trial: optuna.Trial) -> None:
        run_name = _format_run_name(trial.number)
        self._study.sampler = _create_sampler(self._sweep.base_config.seed, trial.number)
        parameters = {
            key: _suggest_value(trial, key, distribution) for key, distribution in self._distributions.items()
        }
        try:
            config = self._sweep.load_config(_decode_parameters(parameters))
            reward = self._sweep.train_run(run_name, config, partial(self._report_reward, trial))
        except optuna.TrialPruned:
            self._study.tell(trial, state=TrialState.PRUNED)
        except NegenvError as error:
            # Rejected settings and divergence fail only this trial. Other errors end the search.
            has_started = (self._sweep.path / run_name).exists()
            if has_started and not isinstance(error, DivergedError):
                raise
            trial.set_user_attr(stored_names.TRIAL_ERROR_ATTRIBUTE, str(error))
            self._study.tell(trial, state=TrialState.FAIL)
        else:
            self._study.tell(trial, reward)

    def _report_reward(self, trial: optuna.Trial, steps: int, reward: float) -> None:
        trial.report(reward, steps // self._sweep.base_config.evaluation.every)
        if trial.should_prune():
            raise optuna.TrialPruned

    def _parse_distribution(self, key: str, values: Any) -> BaseDistribution:
        section = key.partition(".")[0]
        if section == "seed":
            raise NegenvError("searching the seed would only select noise. Use --seeds")
        if section in ("env", "evaluation") and key != "env.action":
            raise NegenvError("this key would change how trials are scored, so it cannot be searched")
        if isinstance(values, str) and (match := _RANGE_PATTERN.fullmatch(values.strip())):
            low, high = parse_number(match["low"]), parse_number(match["high"])
            return self._create_range_distribution(key, low, high, is_log=bool(match["log"]))
        choices = parse_yaml(values) if isinstance(values, str) else values
        if not isinstance(choices, list | tuple) or not choices:
            raise NegenvError(
                f"expected LOW..HIGH, LOW..HIGH:log, or a list of choices such as [1, 2, 4], not {values!r}"
            )
        for choice in choices:
            self._sweep.load_config({key: choice})  # validates it
        # Optuna cannot store a choice that is a list.
        return CategoricalDistribution([json.dumps(choice) for choice in choices])

    def _create_range_distribution(self, key: str, low: float, high: float, is_log: bool) -> BaseDistribution:
        if not -math.inf < low < high < math.inf:
            raise NegenvError(f"a range needs finite bounds with LOW < HIGH, not {low:g}..{high:g}")
        if is_log and low <= 0:
            raise NegenvError(f"with `:log`, LOW should be above 0, not {low:g}")
        for bound in (low, high):
            self._sweep.load_config({key: bound})  # validates it
        try:
            # The key takes only integers if it rejects a fractional value in the range.
            self._sweep.load_config({key: low + min(high - low, 1) / 2})
        except NegenvError:
            return IntDistribution(int(low), int(high), log=is_log)
        return FloatDistribution(low, high, log=is_log)


def _suggest_value(trial: optuna.Trial, key: str, distribution: Any) -> Any:
    """A resumed trial returns its stored value."""
    if isinstance(distribution, CategoricalDistribution):
        return trial.suggest_categorical(key, distribution.choices)
    suggest = trial.suggest_int if isinstance(distribution, IntDistribution) else trial.suggest_float
    return suggest(key, distribution.low, distribution.high, log=distribution.log)


def _get_last_value(distribution: Any) -> Any:
    if isinstance(distribution, CategoricalDistribution):
        return distribution.choices[-1]
    return distribution.high


def _decode_parameters(parameters: Mapping[str, Any]) -> dict[str, Any]:
    """Return config values for Optuna's `parameters`, in which categorical choices are JSON strings."""
    return {key: json.loads(value) if isinstance(value, str) else value for key, value in parameters.items()}


def _create_sampler(seed: int, trial_number: int) -> optuna.samplers.BaseSampler:
    """With one seed for all trials, each worker and each restart would sample the same values again."""
    trial_seed = (seed * _SAMPLER_SEED_STRIDE + trial_number) % 2**32
    return optuna.samplers.TPESampler(seed=trial_seed, constant_liar=True)


def _open_database(url: str) -> optuna.storages.BaseStorage:
    try:
        storage = optuna.storages.RDBStorage(url)
    except Exception as error:  # Its message may contain the password, so only its type is reported.
        raise NegenvError(
            f"--storage: cannot open the database ({type(error).__name__}). "
            "Expected a URL such as sqlite:///study.db"
        ) from None
    weakref.finalize(storage, storage.engine.dispose)  # Optuna never closes its pooled connections.
    return storage


def _format_run_name(trial_number: int) -> str:
    return f"{stored_names.TRIAL_RUN_PREFIX}{trial_number}"
