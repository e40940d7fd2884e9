"""Installs the agents of the `competition` suite, and runs its round robin."""

import json
import subprocess
import sys
from collections.abc import Iterator, Sequence
from dataclasses import replace
from pathlib import Path
from typing import Annotated, Any

import numpy as np
import rich
import typer

from negenv.agents.loading import load_agents
from negenv.evaluation.plan import EvaluationPlan, resolve_participants
from negenv.evaluation.results import Results
from negenv.evaluation.run import run_evaluation
from negenv.evaluation.suites import Suite
from negenv.interop.negmas.trace_cache import cache_traces
from negenv.reporting.tables import format_difference
from negenv.scenarios.scenario import Scenario
from negenv.scenarios.sources.loading import load_scenarios

SUITE_NAME = "competition"
REQUIREMENTS = "anl-agents==0.2.0", "negmas-genius-agents==0.3.0"
_EAGER_INIT_FILES = "anl_agents/__init__.py", "anl_agents/anl2026/__init__.py"
"""They import every agent of every year, and TensorFlow. Without them, each team is imported by itself."""
_MAX_OUTCOMES = 20_000
"""Several agents evaluate every outcome on every turn."""
_MAX_RESERVATION = 0.6
_UTILITY_TOLERANCE = 1e-3

app = typer.Typer(help=__doc__, add_completion=False)


@app.command("install")
def install_agents(directory: Path) -> None:
    """Install the agents' packages in DIRECTORY, without their dependencies."""
    command = [sys.executable, "-m", "pip", "install", "--no-deps", "--ignore-requires-python", "--upgrade"]
    subprocess.run([*command, "--target", str(directory), *REQUIREMENTS], check=True)
    for name in _EAGER_INIT_FILES:
        (directory / name).unlink()


@app.command("run")
def run_competition(
    directory: Annotated[Path, typer.Argument(exists=True, help="The directory of `install`.")],
    agents: Annotated[list[str], typer.Argument(help="The agents that join the suite's own.")],
    domains: Annotated[
        Path | None, typer.Option(exists=True, help="A scenario set to play instead of generated scenarios.")
    ] = None,
    rounds: Annotated[list[int] | None, typer.Option(help="Play only the parts with this deadline.")] = None,
    rival: Annotated[
        list[str] | None,
        typer.Option(help="Skip the round robin: score only AGENTS and this member against all members."),
    ] = None,
    episodes: Annotated[int | None, typer.Option(help="For each pair. The default is the suite's.")] = None,
    validation: Annotated[bool, typer.Option("--validation", help="Play validation episodes.")] = False,
    json_path: Annotated[Path | None, typer.Option("--json", help="Write the results here.")] = None,
) -> None:
    """Print the ranking, and the first agent's lead over each other agent."""
    sys.path.append(str(directory.resolve()))
    suite = select_parts(Suite.load(SUITE_NAME), rounds or ())
    options: dict[str, Any] = {"split": "validation"} if validation else {}
    if domains is not None:
        suite = replace_scenarios(suite, load_domains(domains))
    with cache_traces(directory / "traces"):
        results = score_agents(suite, agents, rival or (), options, episodes)
    rich.print(results)
    print(*format_leads(results, agents[0]), sep="\n")
    if json_path is not None:
        json_path.write_text(json.dumps(results.to_dict(), indent=2))


def select_parts(suite: Suite, round_counts: Sequence[int]) -> Suite:
    """Return `suite` with only the parts whose deadline is in `round_counts`, or with all if it is empty."""
    deadlines = sorted({int(part["rounds"]) for part in suite.parts})
    if not set(round_counts) <= set(deadlines):
        raise typer.BadParameter(f"--rounds: expected any of {deadlines}, not {list(round_counts)}")
    parts = tuple(part for part in suite.parts if int(part["rounds"]) in (round_counts or deadlines))
    return suite.model_copy(update={"parts": parts})


def load_domains(path: Path) -> list[Scenario]:
    """Return the first pair of profiles of each member of the set at `path` that all agents can play."""
    scenarios = [member[0] for member in load_scenarios(path, "all").members.values()]
    domains = [scenario for scenario in scenarios if _is_competition_domain(scenario)]
    if not domains:
        raise typer.BadParameter(
            f"--domains: none of the {len(scenarios)} scenarios in {path} is discrete and additive, "
            f"with at most {_MAX_OUTCOMES:,} outcomes and a maximum utility of 1"
        )
    print(f"Playing {len(domains)} of the {len(scenarios)} domains in {path}", file=sys.stderr)
    return domains


def _is_competition_domain(scenario: Scenario) -> bool:
    if scenario.n_outcomes is None or scenario.n_outcomes > _MAX_OUTCOMES:
        return False
    if not all(profile.is_additive for profile in scenario.profiles):
        return False
    return bool(np.allclose(scenario.pareto().max(0), 1, atol=_UTILITY_TOLERANCE))


def replace_scenarios(suite: Suite, domains: Sequence[Scenario]) -> Suite:
    """Return `suite` on `domains`, without discounts, and with each part's own reservation values."""
    rng = np.random.default_rng(0)

    def sample_reservations(domain: Scenario) -> Scenario:
        # Most domain files have the reservation value 0, so their own values would hide nothing.
        first, second = (
            replace(profile, reservation=float(rng.uniform(0, _MAX_RESERVATION)))
            for profile in domain.profiles
        )
        return replace(domain, profiles=(first, second))

    parts = tuple(
        {**part, "discounts": 1, "scenario": [sample_reservations(domain) for domain in domains]}
        for part in suite.parts
    )
    return suite.model_copy(update={"parts": parts})


def score_agents(
    suite: Suite, agents: Sequence[str], rivals: Sequence[str], options: dict[str, Any], episodes: int | None
) -> Results:
    """Run a round robin of `agents` and the suite's opponents or, with `rivals`, an evaluation."""
    members = resolve_participants(suite.env["opponents"], [])
    if not set(rivals) <= members.keys():
        raise typer.BadParameter(f"--rival: expected any of {list(members)}, not {list(rivals)}")
    # The members come last, so that their negotiations with each other do not depend on `agents`.
    participants = load_agents(agents) | {name: members[name] for name in rivals or members}
    plan = EvaluationPlan(suite, participants, options, episodes, round_robin=not rivals)
    arguments = {"agents": list(participants), "suite": SUITE_NAME, "seed": plan.seed, "options": options}
    return run_evaluation(plan, arguments, compile=False)


def format_leads(results: Results, agent: str) -> Iterator[str]:
    """Yield the ranking as a Markdown table, with the paired lead of `agent` over each row."""
    yield f"| Agent | Utility | Opponent's | Agreements | Lead of `{agent}` | Relative |"
    yield "|---|--:|--:|--:|--:|--:|"
    for row in results.ranking:
        difference, interval = results.lead(agent, over=row["agent"])
        lead = f"{format_difference(difference, interval)} | {difference / row['utility']:+.1%}"
        yield (
            f"| {row['agent']} | {row['utility']:.3f} | {row['opponent_utility']:.3f} | "
            f"{row['deal_rate']:.0%} | {' | ' if row['agent'] == agent else lead} |"
        )


if __name__ == "__main__":
    app()
