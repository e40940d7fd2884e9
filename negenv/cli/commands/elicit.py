"""`negenv elicit`."""

from pathlib import Path
from typing import Annotated

import typer

from negenv.errors import NegenvError
from negenv.text import escape_control_characters

_DEFAULT_COMPARISON_COUNT = 10


def run_elicit(
    issues: Annotated[
        Path,
        typer.Argument(
            exists=True,
            dir_okay=False,
            help="A scenario file, which needs only `issues`, or a WS-Agreement template.",
        ),
    ],
    out: Annotated[Path, typer.Option(metavar="FILE", help="The new scenario file to write, as .yaml.")],
    deals: Annotated[
        Path | None,
        typer.Option(
            metavar="FILE", help="Fit to past deals, with a `rank` column or best first, and ask nothing."
        ),
    ] = None,
    comparisons: Annotated[
        int | None,
        typer.Option(
            min=1, max=50, help=f"How many comparisons to ask. [default: {_DEFAULT_COMPARISON_COUNT}]"
        ),
    ] = None,
    role: Annotated[str | None, typer.Option(help="The name of your party.")] = None,
    encoding: Annotated[str, typer.Option(help="The text encoding of the scenario file.")] = "utf-8",
    deals_encoding: Annotated[str, typer.Option(help="The text encoding of --deals.")] = "utf-8",
) -> None:
    """Capture your preferences from a few comparisons or from ranked deals, and write a scenario."""
    from negenv.advice.elicitation.interview import Interview
    from negenv.advice.elicitation.ranking import fit_to_deals
    from negenv.advice.elicitation.scenario_file import ScenarioFile
    from negenv.scenarios.formats.export import validate_new_yaml_path, write_new_file

    if deals is not None and comparisons is not None:
        raise NegenvError("--comparisons has no effect with --deals, which asks nothing")
    if deals is None and deals_encoding != "utf-8":
        raise NegenvError("--deals-encoding has no effect without --deals")
    validate_new_yaml_path(out)
    file = ScenarioFile.from_path(issues, role, encoding)
    if deals is None:
        interview = Interview(file, _read_answer, _print_lines)
        fit_lines = interview.complete_file(comparisons or _DEFAULT_COMPARISON_COUNT)
    else:
        fit_lines = fit_to_deals(file, deals, deals_encoding)
    file.build_profile()  # Raises if the file would not load.
    write_new_file(out, file.serialize(fit_lines))
    print("", *map(escape_control_characters, [*fit_lines, f"Wrote {out}"]), sep="\n")


def _read_answer(question: str, default: str) -> str:
    return typer.prompt(question, default or None)


def _print_lines(text: str) -> None:
    """Only a leading newline is the program's own."""
    print("\n" * text.startswith("\n") + escape_control_characters(text.removeprefix("\n")))
