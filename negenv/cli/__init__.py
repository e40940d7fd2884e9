"""The `negenv` command, and the options and output files that its subcommands share."""

import sys
from io import TextIOWrapper

import typer

from negenv.cli.commands import (
    advise,
    elicit,
    evaluate,
    intermediaries,
    listing,
    market,
    play,
    scenario,
    sweep,
    tournament,
    train,
)
from negenv.errors import NegenvError

_USAGE_ERROR_STATUS = 2

app = typer.Typer(
    help="Train and evaluate negotiation agents.",
    no_args_is_help=True,
    add_completion=False,
    pretty_exceptions_enable=False,
    rich_markup_mode=None,
)
app.command("train")(train.run_train)
app.command("sweep")(sweep.run_sweep)
app.command("evaluate")(evaluate.run_evaluate)
app.command("tournament")(tournament.run_tournament)
app.command("intermediaries")(intermediaries.run_intermediaries)
app.command("market")(market.run_market)
app.command("play")(play.run_play)
app.command("advise")(advise.run_advise)
app.command("elicit")(elicit.run_elicit)
app.command("scenario")(scenario.run_scenario)
app.command("list")(listing.run_list)


def main() -> None:
    """Run the command in `sys.argv`. A `NegenvError` is printed to stderr, and gives the exit status 2."""
    if isinstance(sys.stdout, TextIOWrapper):
        sys.stdout.reconfigure(errors="replace")  # An unencodable character must not abort the command.
    try:
        app()
    except NegenvError as error:
        print(f"Error: {error}", file=sys.stderr)
        sys.exit(_USAGE_ERROR_STATUS)
