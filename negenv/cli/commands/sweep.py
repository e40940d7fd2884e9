"""`negenv sweep`."""

from collections.abc import Sequence
from pathlib import Path
from typing import TYPE_CHECKING, Annotated

import typer
from rich.console import Console
from rich.table import Column, Table

import negenv
from negenv.cli import options
from negenv.cli.hints import format_scoring_command
from negenv.errors import NegenvError
from negenv.reporting.formatting import make_literal_text
from negenv.text import escape_control_characters

if TYPE_CHECKING:
    from negenv.learning.sweeps.sweep import RunResult


def run_sweep(
    config: options.ConfigArgument,
    output_directory: Annotated[
        Path | None,
        typer.Option("--out", metavar="DIR", help="The directory for the runs. [default: runs/NAME-sweep]"),
    ] = None,
    overrides: options.OverridesOption = None,
    seeds: Annotated[
        int | None, typer.Option(help="The number of consecutive seeds, from the config's seed. [default: 3]")
    ] = None,
    search: Annotated[
        list[str] | None,
        typer.Option(
            metavar="KEY=RANGE",
            help="Search a config key with Optuna, over LOW..HIGH, LOW..HIGH:log or [A, B, C]. Repeatable.",
        ),
    ] = None,
    trials: Annotated[
        int | None, typer.Option(help="The number of search trials, over all workers. [default: 20]")
    ] = None,
    storage: Annotated[
        str | None,
        typer.Option(metavar="URL", help="The database of the Optuna study. [default: a file in DIR]"),
    ] = None,
    plugin: options.PluginOption = None,
) -> None:
    """Train with several seeds, or search for hyperparameters. Run it again to resume or to add a worker."""
    options.run_plugins(plugin)
    search_space = _parse_search_space(search or ())
    runs = negenv.sweep(config, output_directory, overrides or (), seeds, search_space, trials, storage)
    Console().print(_format_runs(runs))
    complete_runs = [run.directory for run in runs if run.state == "complete"]
    if not complete_runs:
        return
    if search:
        best_run = complete_runs[0]
        print(escape_control_characters(f"The best trial's config is {best_run / 'config.yaml'}"))
        print(f"Score: {format_scoring_command([best_run], plugin)}")
    else:
        print(f"Score: {format_scoring_command(complete_runs, plugin)}")


def _parse_search_space(entries: Sequence[str]) -> dict[str, str]:
    search_space = {}
    for entry in entries:
        key, _, values = entry.partition("=")
        key = key.strip()
        if key in search_space:
            raise NegenvError(f"--search names a key twice: {key!r}")
        search_space[key] = values
    return search_space


def _format_runs(runs: Sequence["RunResult"]) -> Table:
    headings = "Run", "State", "Validation reward", *runs[0].settings
    table = Table(*(Column(make_literal_text(heading), overflow="fold") for heading in headings), box=None)
    for directory, state, reward, settings in runs:
        values = [f"{value:.3g}" if isinstance(value, float) else str(value) for value in settings.values()]
        cells = directory.name, state, "" if reward is None else f"{reward:.4f}", *values
        table.add_row(*map(make_literal_text, cells))
    return table
