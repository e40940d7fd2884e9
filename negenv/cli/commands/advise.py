"""`negenv advise`."""

from pathlib import Path
from typing import Annotated

import typer

import negenv
from negenv.cli import options
from negenv.cli.outputs import protect_inputs
from negenv.errors import NegenvError
from negenv.utils import resources


def run_advise(
    agent: Annotated[
        str,
        typer.Argument(
            callback=options.validate_agent_names,
            help="The adviser: a shipped name such as generalist, a strategy file or a run directory.",
        ),
    ],
    scenario: Annotated[
        str,
        typer.Option(
            callback=options.validate_scenario_name,
            help="A scenario with the issues and your preferences. Ranges for the opponent's are optional.",
        ),
    ],
    history: Annotated[
        Path | None, typer.Option(metavar="FILE", help="The offers so far, as CSV, .xlsx or YAML.")
    ] = None,
    role: Annotated[
        str | None, typer.Option(help="The name of your party, if the scenario has several.")
    ] = None,
    rounds: Annotated[int | None, typer.Option(help="The deadline, in rounds. [default: unknown]")] = None,
    encoding: Annotated[str, typer.Option(help="The text encoding of the scenario's files.")] = "utf-8",
    history_encoding: Annotated[str, typer.Option(help="The text encoding of the history.")] = "utf-8",
    draft: Annotated[
        list[str] | None,
        typer.Option(
            metavar="ISSUE=VALUE",
            help="Assess an offer of your own. Repeat it for each issue that differs from your last offer.",
        ),
    ] = None,
    simulate: Annotated[
        bool, typer.Option(help="Advise the option with the best simulated outcome, or else the agent's.")
    ] = True,
    report: Annotated[
        Path | None, typer.Option(metavar="FILE", help="Write the advice and a plot as one HTML page.")
    ] = None,
    agreement: Annotated[
        Path | None, typer.Option(metavar="FILE", help="Write the advised offer as WS-Agreement XML.")
    ] = None,
    json_path: options.JsonOption = None,
    plugin: options.PluginOption = None,
) -> None:
    """Recommend whether to accept, counter or withdraw in a real negotiation."""
    output_paths = {"--json": json_path, "--report": report, "--agreement": agreement}
    with protect_inputs(output_paths, [scenario, history, *(plugin or ())]) as outputs:
        options.run_plugins(plugin)
        advice = negenv.advise(
            agent,
            scenario,
            history or (),
            role,
            rounds,
            encoding,
            draft=_parse_draft(draft),
            simulate=simulate,
            history_encoding=history_encoding,
        )
        print(advice)
        outputs.write_json({**advice.to_dict(), "version": resources.get_version()})
        if report is not None:
            outputs.write_text("--report", advice.to_html())
        if agreement is not None:
            outputs.write_text("--agreement", advice.to_ws_agreement())


def _parse_draft(assignments: list[str] | None) -> dict[str, str] | None:
    values = {}
    for assignment in assignments or ():
        name, separator, value = assignment.partition("=")
        if not separator or not value.strip():
            raise NegenvError(f"--draft: expected ISSUE=VALUE, such as Price=2.45, not {assignment!r:.80}")
        values[name.strip()] = value.strip()
    return values or None
