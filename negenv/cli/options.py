"""The arguments and options that several commands share, and their validation."""

import re
import runpy
from collections.abc import Sequence
from pathlib import Path
from typing import Annotated, Any

import typer

from negenv.errors import NegenvError
from negenv.utils import resources

_MARKER_PATTERNS = {
    "agent": ("policy.json", "best/policy.json"),
    "scenario": ("*.xml", "*.yml", "profile*.json"),
    "suite": ("run.json",),
}
"""For each kind of resource, the glob patterns that identify a directory as one."""


def _reject_ambiguous_names(kind: str, names: str | list[str] | None) -> None:
    """A shipped name takes precedence over a path, which would silently ignore the user's directory."""
    for name in [names] if isinstance(names, str) else names or ():
        if name not in resources.list_files(kind):
            continue
        if any(any(Path(name).glob(pattern)) for pattern in _MARKER_PATTERNS[kind]):
            raise NegenvError(
                f"{name!r} is both a shipped {kind} and a directory here. Write ./{name} for the directory, "
                "or rename it to use the shipped one"
            )


def validate_agent_names(names: str | list[str] | None) -> str | list[str] | None:
    _reject_ambiguous_names("agent", names)
    return names


def validate_scenario_name(name: str | None) -> str | None:
    _reject_ambiguous_names("scenario", name)
    return name


def validate_suite_name(name: str | None) -> str | None:
    _reject_ambiguous_names("suite", name)
    return name


ConfigArgument = Annotated[str, typer.Argument(help="A config file, or the name of a shipped config.")]
OverridesOption = Annotated[
    list[str] | None,
    typer.Option(
        "--set", metavar="KEY=VALUE", help="Override a config key, as in env.rounds=40. Repeatable."
    ),
]
PluginOption = Annotated[
    list[Path] | None,
    typer.Option(
        metavar="FILE",
        help="Run this Python file first, to register components, networks and the like. Repeatable.",
    ),
]
ScenarioOption = Annotated[
    str | None,
    typer.Option(
        callback=validate_scenario_name, help="'random', the name of a built-in scenario, or a path."
    ),
]
ProfileOption = Annotated[
    list[str] | None,
    typer.Option(help="A preference profile. Give it twice to select both parties, or 'all' for every pair."),
]
EncodingOption = Annotated[
    str | None, typer.Option(help="The text encoding of the scenario's files. [default: utf-8]")
]
VariantsOption = Annotated[
    int | None, typer.Option(help="The number of variants to sample from a scenario that has ranges.")
]
ProtocolOption = Annotated[
    str | None,
    typer.Option(help="The negotiation protocol, such as confirm or agenda. [default: alternating]"),
]
RoundsOption = Annotated[
    str | None,
    typer.Option(metavar="N|LOW..HIGH", help="The deadline in rounds, or a range from which it is sampled."),
]
SeedOption = Annotated[int, typer.Option(help="The seed from which the episodes are sampled.")]
JsonOption = Annotated[Path | None, typer.Option("--json", metavar="FILE", help="Write all results as JSON.")]


def run_plugins(paths: Sequence[Path] | None) -> None:
    """Execute each Python file in `paths`. Raises `NegenvError` if one is missing."""
    for path in paths or ():
        if not path.is_file():
            raise resources.make_missing_path_error(path)
        runpy.run_path(str(path), run_name=path.stem)


def parse_profiles(values: list[str] | None) -> list[str] | str | None:
    """Convert the `values` of `--profile` to the environment option `profiles`."""
    return "all" if values == ["all"] else values


def parse_rounds(text: str | None) -> int | tuple[int, int] | None:
    """Convert the `text` of `--rounds`. A range may also be written 10-40 or, as in YAML, [10, 40]."""
    if text is None:
        return None
    if re.fullmatch(r"\s*[+-]?\d{1,18}\s*", text):
        return int(text)
    for pattern in (r"(\d{1,18}) *(?:\.\.|-|–|:) *(\d{1,18})", r"\[ *(\d{1,18}) *, *(\d{1,18}) *\]"):
        if match := re.fullmatch(pattern, text.strip()):
            return int(match[1]), int(match[2])
    raise NegenvError(f"--rounds: expected a whole number, or a range such as 10..40, not {text!r:.80}")


def drop_unset_options(**options: Any) -> dict[str, Any]:
    """The `options` that are not None, so that a suite's values or the defaults apply to the others."""
    return {key: value for key, value in options.items() if value is not None}
