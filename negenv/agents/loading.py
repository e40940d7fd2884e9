"""Loads an agent from its name or path."""

import inspect
import os
import re
import sys
from collections.abc import Container, Mapping, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Any, ClassVar, cast

from negenv.agents.base import Agent
from negenv.agents.compatibility import validate_requirements
from negenv.agents.learned import LearnedAgent
from negenv.agents.model_agent import ModelAgent
from negenv.agents.policy_files import METADATA_FILENAME, load_policy
from negenv.agents.python_agent import PYTHON_PREFIX, PythonAgent
from negenv.agents.python_negotiator import PYTHON_NEGOTIATORS, PythonNegotiator
from negenv.agents.strategy_files.reader import read_strategy
from negenv.agents.sweep_runs import is_sweep, list_sweep_runs
from negenv.errors import NegenvError
from negenv.kernel.context import with_default_torch_settings
from negenv.kernel.negotiators.base import Negotiator
from negenv.kernel.requirements import Requirement
from negenv.scenarios.sources.base import ScenarioSource
from negenv.spaces.actions.offer import OutcomeSpaceShape
from negenv.strategies.strategy import Strategy
from negenv.utils import resources
from negenv.utils.io import report_input
from negenv.utils.schema import as_list
from negenv.utils.stored_names import BEST_DIRECTORY, RUN_METADATA_FILE, SWEEP_METADATA_FILE

_MAX_POLICY_DEPTH = 3
"""The depth of SWEEP/RUN/snapshots/POLICY below SWEEP."""
_NEGMAS_PREFIX = "negmas:"
_TRUSTED_MODULES = re.compile(
    r"negmas(\.sao|\.gb)?|negmas_negolog|negmas_genius_agents|anl_agents\.anl2026\.team_\d+"
)


@dataclass(frozen=True)
class NegmasAgentRef:
    """A NegMAS negotiator class. An evaluation runs it in a NegMAS mechanism, and an environment hosts it."""

    path: str  # MODULE.CLASS

    requirements: ClassVar[Requirement] = Requirement.NONE
    provenance: ClassVar[None] = None
    is_external: ClassVar[bool] = True


AgentSpec = str | Path | Agent | PythonNegotiator | type
"""An agent, or a name, path or negotiator class that `load_agent` accepts."""
AgentSpecs = AgentSpec | Sequence[AgentSpec] | Mapping[str, AgentSpec]
"""One agent, a list of agents, or a mapping from display names to agents."""


def is_agent_path(agent: object) -> bool:
    """Return whether `agent` is a path, and not an object, a built-in name or a class's name."""
    if not isinstance(agent, str):
        return isinstance(agent, Path)
    return not agent.startswith((_NEGMAS_PREFIX, PYTHON_PREFIX)) and agent not in resources.list_files(
        "agent"
    )


def is_negmas_agent(agent: object) -> bool:
    """Return whether `agent` is or names a NegMAS negotiator class. This imports nothing."""
    if isinstance(agent, type):
        return any(base.__module__.startswith("negmas.") for base in agent.__mro__)
    return isinstance(agent, NegmasAgentRef) or (isinstance(agent, str) and agent.startswith(_NEGMAS_PREFIX))


def validate_import_allowed(agent: object) -> None:
    """Raise `NegenvError` if `agent`, which a file names, would import an untrusted module.

    Importing runs code, so a file may name only the known packages of negotiators, and imported modules.
    """
    if not isinstance(agent, str) or not agent.startswith(_NEGMAS_PREFIX):
        return
    module_name, _, _ = agent.removeprefix(_NEGMAS_PREFIX).rpartition(".")
    if not _TRUSTED_MODULES.fullmatch(module_name) and module_name not in sys.modules:
        raise NegenvError(
            f"{agent}: a file may not import {module_name!r}. Import it first, or with --plugin"
        )


@with_default_torch_settings
def load_agent(agent: AgentSpec, varied: bool = False) -> Agent:
    """Load an agent.

    Args:
        agent: A built-in name, a strategy file, a run directory, a policy directory,
            `negmas:MODULE.CLASS`, `python:CLASS`, a NegMAS negotiator class, or a `PythonNegotiator` class or
            instance. An agent object is returned unchanged.
        varied: Whether a strategy samples its parameters for each episode from its `as_opponent` ranges,
            as opponents do.

    Returns:
        The agent, which every function that takes an agent accepts. A trained policy also has
        `predict(observation)`.

    Raises:
        NegenvError: If the name is unknown, the path does not exist, or a file is invalid.
    """
    if isinstance(agent, str) and agent.startswith(PYTHON_PREFIX):
        agent = PYTHON_NEGOTIATORS.require(agent.removeprefix(PYTHON_PREFIX))
    if not isinstance(agent, str | os.PathLike):
        return _convert_object(agent)
    if isinstance(agent, str) and agent.startswith(_NEGMAS_PREFIX):
        return NegmasAgentRef(agent.removeprefix(_NEGMAS_PREFIX))
    path = resources.find_file("agent", agent)
    if path.name == METADATA_FILENAME or path.suffix == ".safetensors":
        path = path.parent
    if not path.is_dir():
        return read_strategy(path, randomize_parameters=varied)
    for directory in (path, path / BEST_DIRECTORY):
        if (directory / METADATA_FILENAME).exists():
            _report_policy_inputs(directory)
            return load_policy(directory)
    if is_sweep(path):
        raise NegenvError(f"{path}: this is a sweep, and one agent is expected here. Name one of its runs")
    raise NegenvError(
        f"{path}: this directory holds no policy. Expected a run directory, or one with {METADATA_FILENAME}"
    )


def _convert_object(agent: object) -> Agent:
    agent_class = agent if isinstance(agent, type) else type(agent)
    if issubclass(agent_class, PythonNegotiator):
        if inspect.isabstract(agent_class):
            raise NegenvError(f"{agent_class.__name__} should define the method respond(self, turn)")
        return PythonAgent(cast(Any, agent), agent_class.__name__)
    if isinstance(agent, type) and is_negmas_agent(agent):
        return NegmasAgentRef(f"{agent.__module__}.{agent.__qualname__}")
    if isinstance(agent, Agent) and not isinstance(agent, type):
        return agent
    is_model = callable(agent) or hasattr(agent, "predict")
    hint = ". Convert a model or a function with negenv.make_agent" if is_model else ""
    raise NegenvError(f"expected a name or a path, not {agent!r:.80}{hint}")


def _report_policy_inputs(policy_directory: Path) -> None:
    """Report the policy's directory as an input, and also that of its run or sweep."""
    report_input(policy_directory)
    for ancestor in policy_directory.resolve().parents[:_MAX_POLICY_DEPTH]:
        if (ancestor / RUN_METADATA_FILE).is_file() or (ancestor / SWEEP_METADATA_FILE).is_file():
            report_input(ancestor)


def get_object_name(agent: object) -> str | None:
    """Return the name of a model, or of a negotiator's class. Other objects have none."""
    if isinstance(agent, ModelAgent | PythonAgent):
        return agent.name
    if isinstance(agent, PythonNegotiator):
        return type(agent).__name__
    return agent.__name__ if isinstance(agent, type) else None


def name_agents(agents: AgentSpecs) -> dict[str, Any]:
    """Return `agents` by display name, with the runs of a sweep in its place.

    In a list, an object's ordinal is its name, or distinguishes it from an earlier one with the same name.
    """
    agents_by_name: dict[str, Any] = {}
    if isinstance(agents, Mapping):
        agents_by_name |= agents
    else:
        for ordinal, agent in enumerate(as_list(agents), start=1):
            agents_by_name[make_unique_name(agent, ordinal, agents_by_name)] = agent
    expanded_agents: dict[str, Any] = {}
    for name, agent in agents_by_name.items():
        if is_agent_path(agent) and is_sweep(path := resources.expand_path(agent)):
            expanded_agents |= {str(Path(name, run.name)): run for run in list_sweep_runs(path)}
        else:
            expanded_agents[name] = agent
    return expanded_agents


def make_unique_name(agent: object, ordinal: int, earlier_names: Container[str]) -> str:
    if isinstance(agent, str | Path):
        return str(agent)
    name = get_object_name(agent)
    return name if name and name not in earlier_names else f"{name or 'agent'} {ordinal}"


def load_agents(agents: AgentSpecs) -> dict[str, Agent]:
    """Load `agents`, and return them by display name."""
    return {name: load_agent(agent) for name, agent in name_agents(agents).items()}


def validate_compatibility(agent: Agent, scenarios: ScenarioSource, protocol: str = "alternating") -> None:
    """Raise `NegenvError` unless `agent` can play all `scenarios` under `protocol`."""
    if protocol != "alternating" and (agent.is_external or isinstance(agent, PythonAgent)):
        kind = "NegMAS" if agent.is_external else "Python"
        raise NegenvError(f"{kind} negotiators play alternating offers, not `{protocol}`")
    validate_requirements(agent.requirements, scenarios, protocol)
    if isinstance(agent, LearnedAgent):
        agent.validate_outcome_space(OutcomeSpaceShape.from_source(scenarios, protocol))


def validate_batched_agent(
    agent: Agent, scenarios: ScenarioSource, protocol: str = "alternating"
) -> Strategy | Negotiator:
    """Like `validate_compatibility`, but also reject an external agent. Return `agent`, for a pool."""
    if agent.is_external:
        raise NegenvError(
            "NegMAS negotiators play in evaluations and tournaments, and as opponents in training"
        )
    validate_compatibility(agent, scenarios, protocol)
    return cast("Strategy | Negotiator", agent)
