"""`negenv scenario`."""

from pathlib import Path
from typing import Annotated

import typer
from rich.console import Console

import negenv
from negenv.cli import options
from negenv.cli.outputs import protect_inputs
from negenv.errors import NegenvError
from negenv.text import escape_control_characters
from negenv.utils import resources


def run_scenario(
    path: Annotated[
        str,
        typer.Argument(
            callback=options.validate_scenario_name,
            help="A built-in scenario, a scenario's file or directory, a directory of scenarios, "
            "or a WS-Agreement template.",
        ),
    ],
    profile: options.ProfileOption = None,
    encoding: options.EncodingOption = None,
    plot: Annotated[
        Path | None, typer.Option(metavar="FILE", help="Plot the utility space, as .png, .svg, .pdf or .jpg.")
    ] = None,
    export: Annotated[
        Path | None,
        typer.Option(
            metavar="PATH",
            help="Convert it to negenv's format if PATH ends in .yaml, else to a GeniusWeb directory.",
        ),
    ] = None,
    split_seed: Annotated[int, typer.Option(help="The seed that splits a scenario set.")] = 0,
) -> None:
    """Print a scenario's issues, preferences and analysis, or the members of a scenario set."""
    from negenv.reporting.scenario_tables import format_scenario, format_scenario_set
    from negenv.scenarios.formats.ws_agreement import is_template
    from negenv.scenarios.sources.loading import load_scenarios

    if is_template(resources.expand_path(path), encoding or "utf-8"):
        if plot or profile or split_seed:
            raise NegenvError("a WS-Agreement template has no preferences, so only --export applies to it")
        _import_template(resources.expand_path(path), encoding or "utf-8", export)
        return
    with protect_inputs({"--plot": plot, "--export": export}, [path]) as outputs:
        loaded = load_scenarios(
            path, options.parse_profiles(profile), **options.drop_unset_options(encoding=encoding)
        )
        if split_seed and not loaded.is_set:
            raise NegenvError(f"--split-seed applies only to a set of scenarios, and {path!r} is not a set")
        if loaded.is_set or len(loaded.scenarios) > 1:
            if plot or export:
                raise NegenvError(f"--plot and --export take one scenario, and {path!r} is a set")
            Console().print(format_scenario_set(loaded, split_seed))
            return
        scenario = loaded.scenarios[0]
        if export is not None:
            negenv.export_scenario(scenario, export)
        Console().print(format_scenario(scenario))
        if plot is not None:
            outputs.write_plot(negenv.plot_scenario(scenario))
    for output_path in (export, plot):
        if output_path is not None:
            print(escape_control_characters(f"Wrote {output_path}"))


def _import_template(path: Path, encoding: str, export: Path | None) -> None:
    """Print the template's issues as native YAML, and write them to `export`."""
    from negenv.scenarios.formats.export import validate_new_yaml_path, write_new_file
    from negenv.scenarios.formats.ws_agreement import read_template_issues
    from negenv.utils.io import dump_yaml

    text = dump_yaml({"issues": read_template_issues(path, encoding)})
    print(*map(escape_control_characters, text.splitlines()), sep="\n")
    if export is not None:
        validate_new_yaml_path(export)
        write_new_file(export, text)
        print(
            escape_control_characters(f"Wrote {export}. Add your preferences, or run `negenv elicit` on it.")
        )
