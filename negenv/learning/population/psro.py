"""Trains each new member of a population as a best response to the equilibrium of the earlier ones."""

import json
from collections.abc import Mapping
from pathlib import Path
from typing import Any

import numpy as np
from filelock import FileLock, Timeout

from negenv.agents.base import Agent
from negenv.agents.loading import load_agent, load_agents, validate_batched_agent
from negenv.config.env import EnvConfig
from negenv.config.opponents import OpponentConfig, validate_unique_names
from negenv.errors import NegenvError, add_error_context
from negenv.evaluation.metagame.ranking import rank_by_equilibrium
from negenv.learning.config import TrainingConfig
from negenv.learning.config.schema import PopulationConfig
from negenv.learning.distributed import DistributedContext
from negenv.learning.inputs.digests import compute_input_digests
from negenv.learning.metadata import read_json_object
from negenv.learning.population.payoffs import create_payoff_evaluator, extend_payoffs
from negenv.learning.training import run_training
from negenv.utils import stored_names
from negenv.utils.io import write_atomically

_METADATA_FILENAME = "population.json"
_LOCK_FILENAME = ".population.lock"
_FORMAT = 1
_MIN_OPPONENT_PROBABILITY = 0.01
"""A rarer member would get too few environments to affect the gradient."""
_SEED_MODULUS = 2**32


def train_population(
    config: TrainingConfig, output_directory: Path | None, resume: bool, show_progress: bool
) -> Path:
    """Run the iterations of `config.population` that remain. The arguments are those of `run_training`.

    Returns:
        The run directory of the trained member that ranks first by equilibrium.

    Raises:
        NegenvError: The config is invalid, the directory cannot be used, or training diverged.
    """
    if DistributedContext.from_environment().world_size > 1:
        raise NegenvError("population: population training does not run under torchrun")
    directory = output_directory or Path(stored_names.DEFAULT_RUNS_DIRECTORY, f"{config.name}-population")
    population = _Population(config, directory)
    with add_error_context(directory):
        population.read_metadata(resume)  # before the first write
        directory.mkdir(parents=True, exist_ok=True)
        try:
            held_lock = FileLock(directory / _LOCK_FILENAME).acquire(blocking=False)
        except Timeout:
            raise NegenvError("another process is training in this directory") from None
    with held_lock:
        return population.train(population.read_metadata(resume), show_progress)


class _Population:
    """Its state is one run for each iteration, and population.json, which is replaced after each."""

    def __init__(self, config: TrainingConfig, directory: Path) -> None:
        assert config.population is not None
        self._settings: PopulationConfig = config.population
        self._run_config = config.model_copy(update={"population": None})
        self._directory = directory
        self._run_names = [f"iteration-{index}" for index in range(self._settings.iterations)]
        assert isinstance(config.env, EnvConfig)  # The schema rejects a population in a market.
        with add_error_context("env"):
            config.env.resolve()
            self._evaluator = create_payoff_evaluator(config.env, self._settings.episodes)
        with add_error_context("population.members"):
            validate_unique_names([*self._settings.members, *self._run_names])
            self._initial_members = load_agents(self._settings.members)
            for member in self._initial_members.values():
                validate_batched_agent(member, self._evaluator.scenarios, config.env.protocol)

    def read_metadata(self, resume: bool) -> dict[str, Any]:
        """Return the stored state, or the initial one. Raise unless training may continue from it."""
        identity = self._compute_identity()
        ignored_names = _LOCK_FILENAME, f".{_METADATA_FILENAME}.partial"
        if all(path.name in ignored_names for path in self._directory.glob("*")):
            return {"format": _FORMAT, "identity": identity, "members": [], "payoffs": [], "iterations": []}
        metadata = read_json_object(self._directory / _METADATA_FILENAME)
        if metadata.get("format") != _FORMAT:
            raise NegenvError(
                f"this directory is not empty, and has no {_METADATA_FILENAME} of format {_FORMAT}. "
                "Choose another with --out"
            )
        if not resume:
            raise NegenvError(
                "this directory is not empty. Choose another with --out, or add --resume to continue"
            )
        for description, value in identity.items():
            if metadata["identity"].get(description) != value:
                raise NegenvError(
                    f"{description} changed after training started. Only population.iterations may change"
                )
        if len(metadata["iterations"]) > self._settings.iterations:
            raise NegenvError(
                f"population.iterations: {len(metadata['iterations'])} are complete, "
                f"which is more than {self._settings.iterations}"
            )
        return metadata

    def train(self, metadata: dict[str, Any], show_progress: bool) -> Path:
        """Complete the iterations, and return the run directory of the top-ranked trained member."""
        finished_count = len(metadata["iterations"])
        members = self._initial_members | {
            name: load_agent(self._directory / name) for name in self._run_names[:finished_count]
        }
        self._update_payoffs(metadata, members)
        self._write_metadata(metadata)
        for index, name in enumerate(self._run_names[finished_count:], start=finished_count):
            mixture = {row["agent"]: row["equilibrium_probability"] for row in metadata["equilibrium"]}
            run_config = self._build_run_config(index, mixture)
            members[name] = load_agent(run_training(run_config, self._directory / name, True, show_progress))
            self._update_payoffs(metadata, members)
            gain = _compute_response_gain(_get_matrix(metadata), name, mixture) if mixture else None
            metadata["iterations"].append({"run": name, "mixture": mixture, "response_gain": gain})
            self._write_metadata(metadata)
        ranked_names = (row["agent"] for row in metadata["equilibrium"])
        return self._directory / next(name for name in ranked_names if name in self._run_names)

    def _compute_identity(self) -> dict[str, Any]:
        """Return what must not change on resuming, by its description in an error message."""
        document = self._run_config.to_document()
        member_document = document | {"env": document["env"] | {"opponents": list(self._settings.members)}}
        return {
            "the settings of the runs": [self._run_config.recipe, self._run_config.seed],
            "the scenarios or opponents": compute_input_digests(document),
            "population.members": [list(self._settings.members), compute_input_digests(member_document)],
            "population.share": self._settings.share,
            "population.episodes": self._settings.episodes,
        }

    def _build_run_config(self, index: int, mixture: Mapping[str, float]) -> TrainingConfig:
        config = self._run_config
        opponents = config.env.opponents
        probabilities = {name: value for name, value in mixture.items() if value >= _MIN_OPPONENT_PROBABILITY}
        if probabilities:
            share = self._settings.share
            fixed_scale = (1 - share) / sum(opponent.weight for opponent in opponents)
            member_scale = share / sum(probabilities.values())
            fixed_opponents = [
                opponent.model_copy(update={"weight": opponent.weight * fixed_scale})
                for opponent in opponents
                if share < 1
            ]
            member_opponents = [
                self._make_opponent(name, probability * member_scale)
                for name, probability in probabilities.items()
            ]
            opponents = (*fixed_opponents, *member_opponents)
        env = config.env.model_copy(update={"opponents": opponents})
        return config.model_copy(update={"env": env, "seed": (config.seed + index) % _SEED_MODULUS})

    def _make_opponent(self, name: str, weight: float) -> OpponentConfig:
        member = self._initial_members.get(name)
        agent = name if member else str((self._directory / name).resolve())
        # A strategy keeps the parameters with which it was scored, instead of its `as_opponent` ranges.
        parameters = getattr(member, "bounds", {})
        return OpponentConfig(agent=agent, name=f"member {name}", weight=weight, parameters=parameters)

    def _update_payoffs(self, metadata: dict[str, Any], members: Mapping[str, Agent]) -> None:
        known_count = len(metadata["payoffs"])
        known_payoffs = np.reshape(metadata["payoffs"], (known_count, known_count))
        metadata["payoffs"] = extend_payoffs(known_payoffs, list(members.values()), self._evaluator).tolist()
        metadata["members"] = list(members)
        metadata["equilibrium"] = rank_by_equilibrium(_get_matrix(metadata)) if members else []

    def _write_metadata(self, metadata: Mapping[str, Any]) -> None:
        with add_error_context(self._directory):
            write_atomically(self._directory / _METADATA_FILENAME, json.dumps(metadata, indent=2).encode())


def _get_matrix(metadata: Mapping[str, Any]) -> dict[str, dict[str, float]]:
    names = metadata["members"]
    return {
        name: dict(zip(names, row, strict=True)) for name, row in zip(names, metadata["payoffs"], strict=True)
    }


def _compute_response_gain(
    matrix: Mapping[str, Mapping[str, float]], response: str, mixture: Mapping[str, float]
) -> float:
    """Return the payoff of `response` against `mixture`, minus the mixture's payoff against itself."""

    def compute_payoff(name: str) -> float:
        return sum(probability * matrix[name][opponent] for opponent, probability in mixture.items())

    self_play_payoff = sum(probability * compute_payoff(name) for name, probability in mixture.items())
    return compute_payoff(response) - self_play_payoff
