"""Caveats on an evaluation's scores: overlap with training, informed strategies and NegMAS crashes."""

from collections import defaultdict
from collections.abc import Iterable, Mapping

from negenv.agents.provenance import Provenance
from negenv.evaluation.plan import EvaluationPlan
from negenv.kernel.requirements import Requirement
from negenv.scenarios.sources.base import ScenarioSource

_MAX_LISTED_NAMES = 12


def collect_notes(plan: EvaluationPlan) -> list[str]:
    """One sentence for each caveat. Call it after the episodes of `plan` have run."""
    sources = [part.evaluator.scenarios for part in plan.parts]
    notes = describe_training_overlap(plan.provenances, plan.parts[0].opponents, sources)
    informed_agents = [
        name
        for name, agent in plan.parts[0].agents.items()
        if Requirement.OPPONENT_INFO in agent.requirements
    ]
    if informed_agents:
        notes.append(f"These read the other side's private values: {_format_names(informed_agents)}.")
    negmas_errors = [error for part in plan.parts for error in part.evaluator.negmas_cache.error_messages]
    if negmas_errors:
        notes.append(
            f"A NegMAS negotiator crashed in {len(negmas_errors):,} negotiations, which count as failed. "
            f"The first time: {negmas_errors[0]:.200}"
        )
    return notes


def describe_training_overlap(
    provenances: Mapping[str, Provenance], opponents: Mapping[str, object], sources: Iterable[ScenarioSource]
) -> list[str]:
    """Name the `opponents` and the scenarios that the agents with these `provenances` were trained on."""
    scenario_names = {key: name for source in sources for key, name in source.fingerprints.items()}
    agents_by_overlap: dict[str, list[str]] = defaultdict(list)
    for agent, provenance in provenances.items():
        seen_opponents = [name for name in opponents if provenance.was_trained_against(opponents[name])]
        if seen_opponents:
            counts = f"{len(seen_opponents)} of these {len(opponents)}"
            agents_by_overlap[f"against {counts} opponents: {_format_names(seen_opponents)}"].append(agent)
        seen_scenarios = [scenario_names[key] for key in provenance.scenarios if key in scenario_names]
        if seen_scenarios:
            overlap = f"on these scenarios, or on variants of them: {_format_names(seen_scenarios)}"
            agents_by_overlap[overlap].append(agent)
    return [
        f"{', '.join(agents)} {'was' if len(agents) == 1 else 'were'} trained {overlap}."
        for overlap, agents in agents_by_overlap.items()
    ]


def _format_names(names: Iterable[str]) -> str:
    unique_names = list(dict.fromkeys(names))
    text = ", ".join(unique_names[:_MAX_LISTED_NAMES])
    omitted_count = len(unique_names) - _MAX_LISTED_NAMES
    return f"{text} and {omitted_count} more" if omitted_count > 0 else text
