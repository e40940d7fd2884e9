"""`negenv play`."""

from pathlib import Path
from typing import Annotated, Any

import typer
from rich.console import Console

import negenv
from negenv.cli import options
from negenv.cli.outputs import protect_inputs
from negenv.errors import NegenvError
from negenv.text import escape_control_characters

_HUMAN_AGENT_NAME = "me"


def run_play(
    agent: Annotated[
        str,
        typer.Argument(
            callback=options.validate_agent_names,
            help=f"The first agent, or '{_HUMAN_AGENT_NAME}' to play this party interactively.",
        ),
    ] = _HUMAN_AGENT_NAME,
    opponent: Annotated[
        str, typer.Argument(callback=options.validate_agent_names, help="The agent of the other party.")
    ] = "generalist",
    scenario: options.ScenarioOption = "cloud_vm",
    profile: options.ProfileOption = None,
    encoding: options.EncodingOption = None,
    role: Annotated[str, typer.Option(help="The party that AGENT plays: its name, 0 or 1.")] = "0",
    seat: Annotated[str, typer.Option(help="The turn order of AGENT: first, second or random.")] = "first",
    protocol: options.ProtocolOption = None,
    rounds: options.RoundsOption = "20",
    seed: options.SeedOption = 0,
    plot: Annotated[
        Path | None,
        typer.Option(metavar="FILE", help="Plot the offers in utility space, as .png, .svg, .pdf or .jpg."),
    ] = None,
    plugin: options.PluginOption = None,
) -> None:
    """Print one negotiation between two agents, or play one party interactively."""
    from negenv.api import negotiate_as_human

    if opponent == _HUMAN_AGENT_NAME:
        raise NegenvError(
            f"OPPONENT cannot be {_HUMAN_AGENT_NAME!r}. "
            f"Run `negenv play {_HUMAN_AGENT_NAME} AGENT`, with --role for your party"
        )
    env_options = options.drop_unset_options(
        scenario=scenario,
        profiles=options.parse_profiles(profile),
        encoding=encoding,
        role=role,
        seat=seat,
        protocol=protocol,
        rounds=options.parse_rounds(rounds),
        private_deadline_chance=0,
    )
    with protect_inputs({"--plot": plot}, plugin or ()) as outputs:
        options.run_plugins(plugin)
        if agent == _HUMAN_AGENT_NAME:
            transcript = negotiate_as_human(opponent, _read_answer, _print_message, seed, **env_options)
            print()
        else:
            transcript = negenv.negotiate(agent, opponent, seed, **env_options)
        print(transcript)
        if plot is not None:
            outputs.write_plot(negenv.plot_offers(transcript))
            print(escape_control_characters(f"Wrote {plot}"))


def _read_answer(question: str, default: str) -> str:
    escaped_default = escape_control_characters(default)
    answer = typer.prompt(escape_control_characters(question), escaped_default)
    return default if answer == escaped_default else answer


def _print_message(message: Any) -> None:
    """`message` is a Rich renderable or one line of text, which may have a leading newline."""
    if isinstance(message, str):
        separator = "\n" if message.startswith("\n") else ""
        print(separator + escape_control_characters(message.removeprefix(separator)))
    else:
        Console(soft_wrap=True).print(message)
