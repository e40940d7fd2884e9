"""`negenv tournament`."""

from typing import Annotated

import typer

import negenv
from negenv.cli import options
from negenv.cli.evaluation_options import EpisodeOptions, FileOptions, run_and_report
from negenv.cli.option_groups import expand_option_groups


@expand_option_groups
def run_tournament(
    *,
    agents: Annotated[
        list[str] | None,
        typer.Argument(
            callback=options.validate_agent_names,
            help="The participants: agents or pools. [default: every shipped strategy that can play]",
        ),
    ] = None,
    episode_options: EpisodeOptions,
    file_options: FileOptions,
) -> None:
    """Run a round robin, in which each pair plays in both roles and both turn orders."""
    run_and_report(lambda: negenv.tournament(agents, **episode_options.to_keywords()), file_options)
