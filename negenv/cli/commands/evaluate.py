"""`negenv evaluate`."""

from typing import Annotated

import typer

import negenv
from negenv.cli import options
from negenv.cli.evaluation_options import EpisodeOptions, FileOptions, run_and_report
from negenv.cli.option_groups import expand_option_groups
from negenv.errors import NegenvError
from negenv.utils.overrides import apply_override


@expand_option_groups
def run_evaluate(
    *,
    agents: Annotated[
        list[str],
        typer.Argument(
            callback=options.validate_agent_names,
            help="The agents to score: shipped names, strategy files, or run, sweep or policy directories.",
        ),
    ],
    opponent: Annotated[
        list[str] | None,
        typer.Option(
            callback=options.validate_agent_names,
            help="An agent, a pool or negmas:MODULE.CLASS, in place of the suite's opponents. Repeatable.",
        ),
    ] = None,
    role: Annotated[
        str | None, typer.Option(help="The party that the agents play: its name, 0 or 1.")
    ] = None,
    yardsticks: Annotated[
        bool,
        typer.Option(
            help="If an agent is a policy, add the baselines random, stonewall, boulware and tuned."
        ),
    ] = True,
    overrides: Annotated[
        list[str] | None,
        typer.Option(
            "--set",
            metavar="KEY=VALUE",
            help="Override an option of the suite, as in providers=5. Repeatable.",
        ),
    ] = None,
    episode_options: EpisodeOptions,
    file_options: FileOptions,
) -> None:
    """Score agents against opponents on the same held-out episodes, in both turn orders."""
    keywords = episode_options.to_keywords() | options.drop_unset_options(role=role, opponents=opponent)
    for override in overrides or ():
        key, _ = apply_override(keywords, override, example="providers=5")
        if key in ("agents", "yardsticks"):
            raise NegenvError(
                f"--set {override}: {key!r} is an argument of the command, not an option of the suite"
            )
    run_and_report(lambda: negenv.evaluate(agents, yardsticks=yardsticks, **keywords), file_options)
