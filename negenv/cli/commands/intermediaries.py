"""`negenv intermediaries`."""

from typing import Annotated

import typer

import negenv
from negenv.cli import options
from negenv.cli.evaluation_options import FileOptions, run_and_report
from negenv.cli.option_groups import expand_option_groups


@expand_option_groups
def run_intermediaries(
    *,
    agents: Annotated[
        list[str] | None,
        typer.Argument(
            callback=options.validate_agent_names,
            help="The agents to score in the forms buy_first and sell_first, beside the baselines.",
        ),
    ] = None,
    form: Annotated[
        list[str] | None,
        typer.Option(
            help="The kind of intermediary: neutral, buy_first or sell_first. Repeatable. [default: all]"
        ),
    ] = None,
    suite: Annotated[
        str | None,
        typer.Option(
            callback=options.validate_suite_name,
            help="A suite file, or a run directory for that run's training task. "
            "Other options override its values.",
        ),
    ] = None,
    scenario: Annotated[
        str | None,
        typer.Option(
            callback=options.validate_scenario_name,
            help="A scenario whose utilities are linear in a price issue. [default: dsl]",
        ),
    ] = None,
    variants: options.VariantsOption = None,
    opponent: Annotated[
        list[str] | None,
        typer.Option(
            callback=options.validate_agent_names,
            help="An agent or a pool that plays both the consumer and the provider. Repeatable.",
        ),
    ] = None,
    rounds: options.RoundsOption = None,
    episodes: Annotated[
        int | None,
        typer.Option(help="The number of episodes for each intermediary and opponent. [default: 400]"),
    ] = None,
    seed: options.SeedOption = 0,
    file_options: FileOptions,
) -> None:
    """Score intermediaries between a consumer and a provider, by profit and agreement rate."""
    keywords = options.drop_unset_options(
        suite=suite,
        scenario=scenario,
        variants=variants,
        opponents=opponent,
        rounds=options.parse_rounds(rounds),
        episodes=episodes,
    )
    run_and_report(
        lambda: negenv.evaluate_intermediaries(agents or [], form or [], seed=seed, **keywords), file_options
    )
