"""What `evaluate`, `tournament` and `intermediaries` share: groups of options, and writing the results."""

import gc
from collections.abc import Callable
from dataclasses import dataclass
from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Any

import typer
from rich.console import Console

from negenv.cli import options
from negenv.cli.outputs import protect_inputs
from negenv.evaluation import DEFAULT_BATCH_SIZE
from negenv.evaluation.threads import request_passive_wait_policy

if TYPE_CHECKING:
    from negenv.evaluation.results import Results


@dataclass(frozen=True)
class EpisodeOptions:
    """The options of `evaluate` and `tournament` that select the episodes and say how they run."""

    suite: Annotated[
        str,
        typer.Option(
            callback=options.validate_suite_name,
            help="A shipped suite, a suite file, or a run directory for that run's training task. "
            "Other options override its values.",
        ),
    ] = "default"
    scenario: options.ScenarioOption = None
    profile: options.ProfileOption = None
    encoding: options.EncodingOption = None
    split: Annotated[
        str | None, typer.Option(help="The scenario split: test, validation, train or all. [default: test]")
    ] = None
    split_seed: Annotated[
        int | None,
        typer.Option(help="The seed that splits a scenario set. [default: that of the training runs, or 0]"),
    ] = None
    variants: options.VariantsOption = None
    equal_weights: Annotated[
        bool, typer.Option("--equal-weights", help="Sample each member of a scenario set equally often.")
    ] = False
    protocol: options.ProtocolOption = None
    rounds: options.RoundsOption = None
    episodes: Annotated[
        int | None,
        typer.Option(help="The number of episodes for each agent and opponent. [default: the suite's]"),
    ] = None
    meetings: Annotated[
        int | None,
        typer.Option(help="The length of a series of episodes that a strategy can remember. [default: 1]"),
    ] = None
    seed: options.SeedOption = 0
    batch_size: Annotated[
        int, typer.Option(help="The maximum number of episodes in one batch. It does not affect the results.")
    ] = DEFAULT_BATCH_SIZE
    device: Annotated[str, typer.Option(help="The torch device: cpu, cuda or auto.")] = "cpu"
    compile: Annotated[
        bool | None,
        typer.Option(
            help="Wait for compiled code, or run eagerly. [default: use cached code, and compile if faster]"
        ),
    ] = None

    def to_keywords(self) -> dict[str, Any]:
        """The keyword arguments for `negenv.evaluate` or `negenv.tournament`."""
        keywords = dict(vars(self))
        keywords["profiles"] = options.parse_profiles(keywords.pop("profile"))
        keywords["rounds"] = options.parse_rounds(self.rounds)
        keywords["scenario_weights"] = "equal" if keywords.pop("equal_weights") else None
        return options.drop_unset_options(**keywords)


@dataclass(frozen=True)
class FileOptions:
    """The output files and the plugins of an evaluation."""

    json_path: options.JsonOption = None
    csv_path: Annotated[
        Path | None,
        typer.Option("--csv", metavar="FILE", help="Write the ranking and the payoff matrix as CSV."),
    ] = None
    episodes_csv_path: Annotated[
        Path | None,
        typer.Option("--episodes-csv", metavar="FILE", help="Write one row for each episode as CSV."),
    ] = None
    report_path: Annotated[
        Path | None, typer.Option("--report", metavar="FILE", help="Write a self-contained HTML report.")
    ] = None
    plugin: options.PluginOption = None


def run_and_report(compute_results: Callable[[], "Results"], file_options: FileOptions) -> None:
    """Run the plugins, call `compute_results`, print the results and write the requested files."""
    request_passive_wait_policy()
    plugin_paths = file_options.plugin or []
    output_paths = {
        "--json": file_options.json_path,
        "--csv": file_options.csv_path,
        "--episodes-csv": file_options.episodes_csv_path,
        "--report": file_options.report_path,
    }
    with protect_inputs(output_paths, plugin_paths) as outputs:
        options.run_plugins(plugin_paths)
        results = compute_results()
        results.settings["plugins"] = [str(path) for path in plugin_paths]
        Console().print(results)
        if file_options.json_path:
            outputs.write_json(results.to_dict())
        if file_options.csv_path:
            # Without the byte order mark, Excel does not decode the file as UTF-8.
            outputs.write_text("--csv", "\ufeff" + results.to_csv())
        if file_options.episodes_csv_path:
            from negenv.reporting.csv_export import format_episodes_csv

            outputs.write_text("--episodes-csv", "\ufeff" + format_episodes_csv(results.iterate_episodes()))
        if file_options.report_path:
            outputs.write_text("--report", results.to_html())
    gc.freeze()  # The collections at exit would otherwise walk all that torch has imported.
