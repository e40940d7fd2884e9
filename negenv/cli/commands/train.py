"""`negenv train`."""

import os
from pathlib import Path
from typing import Annotated

import typer

import negenv
from negenv.cli import options
from negenv.cli.hints import format_command, format_scoring_command
from negenv.text import escape_control_characters


def run_train(
    config: options.ConfigArgument,
    output_directory: Annotated[
        Path | None, typer.Option("--out", metavar="DIR", help="The run directory. [default: runs/NAME]")
    ] = None,
    overrides: options.OverridesOption = None,
    resume: Annotated[bool, typer.Option("--resume", help="Resume from the run's last checkpoint.")] = False,
    plugin: options.PluginOption = None,
) -> None:
    """Train a policy, and write a run directory."""
    options.run_plugins(plugin)
    run_directory = negenv.train(config, output_directory, overrides or (), resume)
    is_main_process = os.environ.get("RANK", "0") == "0"  # torchrun sets RANK
    if is_main_process:
        print(escape_control_characters(f"The run is in {run_directory}"))
        print(f"  Score it:   {format_scoring_command([run_directory], plugin)}")
        print(f"  Inspect it: {format_command(['tensorboard', '--logdir', str(run_directory)])}")
