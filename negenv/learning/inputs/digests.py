"""Digests of a run's scenarios and agents as they are loaded, so that comments and layout do not count.

Runs store these digests. Each hashes a positional list of numbers and of names from the user's files. No
Python identifier or `repr` may enter it, so that renaming code cannot change it.
"""

import json
from collections.abc import Mapping
from typing import Any

import numpy as np

from negenv.agents.loading import load_agent
from negenv.agents.plugin_networks import NETWORKS
from negenv.agents.policy import Policy
from negenv.agents.provenance import AgentFingerprint
from negenv.agents.python_agent import PythonAgent
from negenv.learning.inputs.references import Document, InputReference, list_references
from negenv.learning.inputs.source_code import read_sources
from negenv.market.data_centre.trace.reader import read_trace
from negenv.scenarios.issues import Issue, RangeIssue
from negenv.scenarios.profile import Profile
from negenv.scenarios.scenario import Scenario
from negenv.scenarios.sources.loading import RANDOM_SCENARIO_NAME, LoadedScenarios, load_scenarios
from negenv.scenarios.value_functions import PiecewiseFunction, ValueFunction
from negenv.spaces.observations.registry import FEATURE_GROUPS
from negenv.spaces.rewards import REWARDS
from negenv.strategies.strategy import Strategy
from negenv.utils.hashing import compute_digest
from negenv.utils.plugins import PluginRegistry
from negenv.utils.schema import as_list

ComponentDigests = dict[str, str]
"""The digest of each component of one input: its content, its table, or a member of a set."""
InputDigests = dict[str, ComponentDigests]
"""By the input's location in the config."""

_CONTENT_KEY = "content"
_TABLE_KEY = "table"
_PLUGIN_CODE = "plugin code"
_MEMBER_PREFIX = "member "
_SIGNIFICANT_DIGITS = 12  # The last digits of a computed score depend on the platform.


def compute_input_digests(document: Document) -> InputDigests:
    """Return the digests of the scenarios, opponents and baseline files of a resolved config document."""
    digests = {
        reference.location: compute_component_digests(reference, document)
        for reference in list_references(document)
        if _needs_digest(reference)
    }
    for description, definitions in _list_learner_plugins(document).items():
        if sources := read_sources(definitions):
            digests[description] = {_PLUGIN_CODE: _compute_digest(sources)}
    return digests


def compute_component_digests(reference: InputReference, document: Document) -> ComponentDigests:
    if reference.kind == "trace":
        env = document["env"]
        rates = read_trace(reference.target, env.get("trace_column"), env.get("trace_encoding", "utf-8"))
        return {_CONTENT_KEY: _compute_digest(rates.tolist())}
    if reference.kind != "scenario":
        return _compute_agent_digests(reference.target)
    loaded = load_referenced_scenarios(reference, document)
    if not loaded.is_set:
        return {
            _CONTENT_KEY: _compute_digest([_describe_scenario(scenario) for scenario in loaded.scenarios])
        }
    return {
        _MEMBER_PREFIX + name: _compute_digest([_describe_scenario(scenario) for scenario in scenarios])
        for name, scenarios in loaded.members.items()
    }


def load_referenced_scenarios(reference: InputReference, document: Document) -> LoadedScenarios:
    env = document["env"]
    return load_scenarios(reference.target, env.get("profiles"), env.get("encoding", "utf-8"))


def combine_digests(components: ComponentDigests) -> str:
    return _compute_digest(sorted(components.items()))


def describe_changed_inputs(document: Document, stored: InputDigests, current: InputDigests) -> list[str]:
    """Return the name of each input, or component of one, whose digest differs."""
    changes = []
    for reference in list_references(document):
        if reference.location not in stored or reference.location not in current:
            continue
        components = _find_changed_components(stored[reference.location], current[reference.location])
        detail = "" if _CONTENT_KEY in components else f" ({', '.join(components):.300})"
        if components:
            changes.append(f"the {reference.kind} {reference.target}{detail}")
    for description in _list_learner_plugins(document):
        if _find_changed_components(stored.get(description, {}), current.get(description, {})):
            changes.append(f"the code of {description}")
    return changes


def _list_learner_plugins(document: Document) -> dict[str, list[Any]]:
    """Return the functions or the class of each plugin that the config names, by its description."""
    env = document["env"]
    uses: list[tuple[PluginRegistry[Any], str]] = [
        (NETWORKS, document["network"]["kind"]),
        (REWARDS, env.get("reward")),
    ]
    uses += [(FEATURE_GROUPS, name) for name in as_list(env.get("observation", []))]
    plugins = {}
    for registry, name in uses:
        if name in registry.definitions:
            definitions = [registry.definitions[name], REWARDS[name].shaping if registry is REWARDS else None]
            plugins[f"the {registry.kind} {name!r}"] = [
                definition for definition in definitions if definition
            ]
    return plugins


def _find_changed_components(stored: Mapping[str, str], current: Mapping[str, str]) -> list[str]:
    names = stored.keys() | current.keys()
    if _PLUGIN_CODE not in stored or _PLUGIN_CODE not in current:
        names.discard(_PLUGIN_CODE)  # An interactive interpreter may not provide the source.
    return sorted(name for name in names if stored.get(name) != current.get(name))


def _needs_digest(reference: InputReference) -> bool:
    if reference.kind == "baseline":
        return reference.is_path  # A release that retunes a shipped baseline must not block resuming.
    return reference.kind == "opponent" or reference.target != RANDOM_SCENARIO_NAME


def _compute_agent_digests(target: str) -> ComponentDigests:
    agent = load_agent(target)
    if isinstance(agent, Policy):
        network = agent.network
        behavior = [agent.codec.name, network.kind, network.activation, network.squashed, agent.masked]
        return {_CONTENT_KEY: _compute_digest([AgentFingerprint.from_agent(agent).parts, *behavior])}
    if isinstance(agent, PythonAgent) and (sources := read_sources([agent.prototype])):
        return {_CONTENT_KEY: _compute_digest(target), _PLUGIN_CODE: _compute_digest(sources)}
    randomized = load_agent(target, varied=True)
    if not isinstance(agent, Strategy) or not isinstance(randomized, Strategy):
        return {_CONTENT_KEY: _compute_digest(target)}
    names = [
        [binding.component.name, binding.model.name if binding.model else None] for binding in agent.bindings
    ]
    parameters = [sorted(strategy.ranges.items()) for strategy in (agent, randomized)]
    digests = {_CONTENT_KEY: _compute_digest([names, parameters])}
    if definitions := [
        binding.component.definition for binding in agent.bindings if binding.component.definition
    ]:
        digests[_CONTENT_KEY] = _compute_digest([names, parameters, definitions])
    if tables := [binding.table for binding in agent.bindings if binding.table]:
        digests[_TABLE_KEY] = _compute_digest(tables)
    if sources := _read_plugin_sources(agent):
        digests[_PLUGIN_CODE] = _compute_digest(sources)
    return digests


def _read_plugin_sources(strategy: Strategy) -> list[str]:
    """Return the source, without comments, of each function of `strategy` that a plugin registered."""
    return read_sources([function for binding in strategy.bindings for function in binding.plugin_functions])


def _describe_scenario(scenario: Scenario) -> list[Any]:
    # A scenario holds the midpoints of its `between` ranges. A seeded variant also reflects their widths.
    variants = (
        [scenario, scenario.sample_variant(np.random.default_rng(0))]
        if scenario.sample_variant
        else [scenario]
    )
    profiles = [_describe_profile(profile) for variant in variants for profile in variant.profiles]
    return [[_describe_issue(issue) for issue in scenario.issues], profiles]


def _describe_issue(issue: Issue) -> list[Any]:
    if isinstance(issue, RangeIssue):
        return [issue.name, issue.unit, issue.low, issue.high, issue.step]
    return [issue.name, issue.unit, [str(value) for value in issue.values]]


def _describe_profile(profile: Profile) -> list[Any]:
    market = profile.market
    interactions = [
        [term.amount, [[index, _describe_value_function(factor)] for index, factor in term.factors.items()]]
        for term in profile.interaction_terms
    ]
    return [
        profile.name,
        [_describe_value_function(function) for function in profile.value_functions],
        profile.reservation,
        profile.discount,
        profile.depreciation,
        profile.offset,
        interactions,
        sorted(profile.allowed_intervals.items()),
        profile.cap,
        profile.prospect_reference,
        sorted(profile.utilisation.items()),
        [market.competitors, market.counterparts, market.utilisation] if market else None,
        profile.withheld_issue,
        profile.discloses_at,
        *([] if profile.initial_reservation is None else [profile.initial_reservation]),
    ]


def _describe_value_function(function: ValueFunction) -> list[Any]:
    if isinstance(function, PiecewiseFunction):
        return [function.scores, function.levels, function.power, function.shift]
    return [function.scores]


def _compute_digest(value: Any) -> str:
    return compute_digest(json.dumps(_format_numbers(value)).encode())


def _format_numbers(value: Any) -> Any:
    if isinstance(value, list | tuple):
        return [_format_numbers(entry) for entry in value]
    if value is None or isinstance(value, str | bool):
        return value
    return f"{float(value) + 0.0:.{_SIGNIFICANT_DIGITS}g}"  # Adding 0.0 turns -0.0 into 0.0.
