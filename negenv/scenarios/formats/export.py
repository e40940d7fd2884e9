"""Export of a scenario to new files."""

import os
from contextlib import ExitStack
from pathlib import Path

from negenv.errors import NegenvError, add_error_context
from negenv.scenarios.formats.geniusweb import writer as geniusweb_writer
from negenv.scenarios.formats.native import writer as native_writer
from negenv.scenarios.scenario import Scenario
from negenv.utils import resources


def export_scenario(scenario: Scenario, path: str | Path) -> None:
    """Write a scenario as negenv YAML or as a GeniusWeb directory. No existing file is overwritten.

    Args:
        scenario: The scenario. Each `between` range is written as its midpoint.
        path: A new `.yaml` or `.yml` file for negenv YAML, or a new or empty directory for GeniusWeb.

    Raises:
        NegenvError: If `path` exists, ends in `.xml` or `.json`, or cannot be written, or if the format
            cannot express the scenario. GeniusWeb has no continuous issues, coupled terms, vetoes or prospect
            theory.
    """
    if not isinstance(scenario, Scenario):
        raise NegenvError(f"`scenario` should be a Scenario, as load_scenario returns, not {scenario!r:.80}")
    path = resources.expand_path(path)
    with add_error_context(path):
        suffix = path.suffix.lower()
        if suffix in (".xml", ".json"):
            raise NegenvError(f"expected a .yaml file, or a directory for GeniusWeb, not a {suffix} file")
        # Unresolved, `new/../a.yaml` does not exist until `new` is created, and then names `a.yaml`.
        output_path = Path(os.path.realpath(path))
        if output_path.exists() and (not output_path.is_dir() or any(output_path.iterdir())):
            raise NegenvError("this path exists already, and is not overwritten. Choose another")
        if suffix in (".yaml", ".yml"):
            _create_files({output_path: native_writer.serialize_scenario(scenario)})
        else:
            text_by_filename = geniusweb_writer.serialize_scenario(scenario)
            _create_files({output_path / filename: text for filename, text in text_by_filename.items()})


def validate_new_yaml_path(path: Path) -> None:
    with add_error_context(path):
        if path.suffix.lower() not in (".yaml", ".yml"):
            raise NegenvError("expected the name of a .yaml file")
        if os.path.lexists(path):
            raise NegenvError("this path exists already, and is not overwritten. Choose another")


def write_new_file(path: Path, text: str) -> None:
    with add_error_context(path):
        _create_files({path: text})


def _create_files(text_by_path: dict[Path, str]) -> None:
    """Create all the files or none: profiles without their negenv.json would load as another scenario."""
    with ExitStack() as rollback:
        for path, text in text_by_path.items():
            path.parent.mkdir(parents=True, exist_ok=True)
            with path.open("x", encoding="utf-8") as file:
                rollback.callback(path.unlink)
                file.write(text)
        rollback.pop_all()
