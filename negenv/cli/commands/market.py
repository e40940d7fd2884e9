"""`negenv market`."""

from pathlib import Path
from typing import Annotated

import typer
from rich.console import Console

import negenv
from negenv.cli import options
from negenv.cli.outputs import protect_inputs
from negenv.evaluation.threads import request_passive_wait_policy


def run_market(
    config: Annotated[str, typer.Argument(help="A market file, or the name of a shipped market.")],
    matching: Annotated[
        list[str] | None,
        typer.Option(
            metavar="METHOD",
            help="stable, random or all_pairs. Repeat it to compare them. [default: the config's]",
        ),
    ] = None,
    runs: Annotated[
        int, typer.Option(help="The number of seeds for each method. Two or more give intervals.")
    ] = 1,
    seed: Annotated[int, typer.Option(help="The seed of the first run.")] = 0,
    overrides: Annotated[
        list[str] | None,
        typer.Option("--set", metavar="KEY=VALUE", help="Override a config key, as in hours=48. Repeatable."),
    ] = None,
    json_path: options.JsonOption = None,
    report: Annotated[
        Path | None, typer.Option(metavar="FILE", help="Write a self-contained HTML report with plots.")
    ] = None,
    plugin: options.PluginOption = None,
) -> None:
    """Run a market of many consumers, providers and intermediaries."""
    request_passive_wait_policy()
    with protect_inputs({"--json": json_path, "--report": report}, plugin or ()) as outputs:
        options.run_plugins(plugin)
        results = negenv.run_market(config, matching or (), runs, seed, overrides or ())
        results.settings["plugins"] = [str(path) for path in plugin or ()]
        Console().print(results)
        if json_path is not None:
            outputs.write_json(results.to_dict())
        if report is not None:
            outputs.write_text("--report", results.to_html())
