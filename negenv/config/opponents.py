"""The options that select the opponents: agents with weights and parameters, and pool files of them."""

from collections import Counter
from collections.abc import Iterable
from pathlib import Path
from typing import Annotated, Any

from pydantic import BeforeValidator, Field, PlainSerializer, PlainValidator, PositiveFloat

from negenv.agents.base import Agent
from negenv.agents.loading import (
    AgentSpec,
    NegmasAgentRef,
    get_object_name,
    is_agent_path,
    load_agent,
    validate_compatibility,
    validate_import_allowed,
)
from negenv.agents.policy import Policy
from negenv.agents.sweep_runs import is_sweep, list_sweep_runs
from negenv.errors import NegenvError, add_error_context
from negenv.scenarios.sources.base import ScenarioSource
from negenv.strategies.strategy import Strategy
from negenv.utils import resources
from negenv.utils.io import parse_yaml, read_text
from negenv.utils.schema import Range, Schema, as_list

_DEFAULT_NAMES = {Strategy: "strategy", Policy: "policy", NegmasAgentRef: "outsider"}
"""The names, in results and in `info`, of opponents that are passed as objects."""


def _validate_agent(agent: Any) -> Any:
    """Unlike a union of the types, this fails with one message."""
    if not isinstance(agent, str | Path):
        load_agent(agent)
    return agent


class OpponentConfig(Schema):
    """One entry of the `opponents` option."""

    agent: Annotated[AgentSpec, PlainValidator(_validate_agent), PlainSerializer(str)]
    name: str | None = None
    weight: PositiveFloat = 1.0
    parameters: dict[str, Range[float]] = Field(default_factory=dict)

    @property
    def display_name(self) -> str:
        """The name of the opponent in results and in `info`."""
        if name := self.name or get_object_name(self.agent):
            return name
        for agent_class, default_name in _DEFAULT_NAMES.items():
            if isinstance(self.agent, agent_class):
                return default_name
        return str(self.agent)

    def load(self, varied: bool) -> Agent:
        """Load the agent and apply `parameters`. `varied` is as in `load_agent`."""
        agent = load_agent(self.agent, varied)
        with add_error_context(self.display_name):
            if isinstance(agent, Strategy):
                return agent.with_parameters(self.parameters)
            if self.parameters:
                raise NegenvError("parameters: only a strategy has parameters, and this agent is not one")
        return agent


class PoolFile(Schema):
    """The schema of a pool file."""

    description: str = ""
    opponents: list[Any]


def parse_opponents(opponents: Any) -> list[OpponentConfig]:
    """Parse one opponent or a list. A pool expands to its members, whose weights it multiplies by its own."""
    entries = [member for entry in as_list(opponents) for member in _expand_pool(_parse_entry(entry))]
    if not entries:
        raise NegenvError("name at least one opponent")
    return entries


class OpponentPoolConfig(Schema):
    """The opponents from which each episode's is sampled."""

    opponents: Annotated[tuple[OpponentConfig, ...], BeforeValidator(parse_opponents)] = Field(
        default="default", validate_default=True
    )
    vary_opponents: bool = True

    def load_opponents(self) -> dict[str, Agent]:
        """Load the opponents, and return them by name."""
        validate_unique_names(entry.display_name for entry in self.opponents)
        return {entry.display_name: entry.load(self.vary_opponents) for entry in self.opponents}

    def load_batched_opponents(self, scenarios: ScenarioSource, protocol: str) -> dict[str, Any]:
        """Like `load_opponents`, but each is validated and can join a batch, a NegMAS negotiator too."""
        opponents = {}
        for name, agent in self.load_opponents().items():
            with add_error_context(name):
                validate_compatibility(agent, scenarios, protocol)
            if isinstance(agent, NegmasAgentRef):
                from negenv.interop.negmas.opponent import host_negmas_agent  # NegMAS is optional.

                agent = host_negmas_agent(agent, scenarios)
            opponents[name] = agent
        return opponents


def has_explicit_weights(opponents: Any) -> bool:
    """Return whether the entries of `opponents` have unequal weights. Weights in pool files are ignored."""
    return len({_parse_entry(entry).weight for entry in as_list(opponents)}) > 1


def validate_unique_names(names: Iterable[str]) -> None:
    """Raise `NegenvError` if `names` has a duplicate."""
    name, count = Counter(names).most_common(1)[0]
    if count > 1:
        raise NegenvError(f"{name!r} is listed twice. Give it a `weight`, or each entry a `name`")


def _parse_entry(entry: Any) -> OpponentConfig:
    if isinstance(entry, OpponentConfig):
        return entry
    return OpponentConfig.parse(entry if isinstance(entry, dict) else {"agent": entry})


def _expand_pool(entry: OpponentConfig) -> list[OpponentConfig]:
    """Return the members of the pool or sweep that `entry` names, or `[entry]` if it names one agent."""
    if not isinstance(entry.agent, str | Path) or not is_agent_path(entry.agent):
        return [entry]
    agent_names = tuple(resources.list_files("agent"))
    path = resources.find_file("pool", entry.agent, extra_suggestions=agent_names, kind_label="agent")
    if is_sweep(path):
        runs = [
            OpponentConfig(agent=str(run), name=str(Path(entry.name or entry.agent, run.name)))
            for run in list_sweep_runs(path)
        ]
        return [
            run.model_copy(update={"weight": entry.weight, "parameters": entry.parameters}) for run in runs
        ]
    if path.suffix.lower() not in (".yaml", ".yml"):
        return [entry]
    with add_error_context(path):
        document = parse_yaml(read_text(path))
        if not isinstance(document, dict) or "opponents" not in document:
            return [entry]
        if entry.name or entry.parameters:
            raise NegenvError("a pool takes a `weight`, but no `name` or `parameters`")
        members = [_parse_entry(member) for member in PoolFile.parse(document).opponents]
        for member in members:
            validate_import_allowed(member.agent)
    return [_resolve_member(member, path.parent, entry.weight) for member in members]


def _resolve_member(member: OpponentConfig, pool_directory: Path, pool_weight: float) -> OpponentConfig:
    """Scale the member's weight, and resolve its path relative to the pool file."""
    changes: dict[str, Any] = {"weight": member.weight * pool_weight}
    if is_agent_path(member.agent):
        path = pool_directory / str(member.agent)
        if path.exists():
            changes |= {"agent": str(path.resolve()), "name": member.name or member.agent}
    return member.model_copy(update=changes)
