"""Reading a run's metadata and provenance, which needs neither its config nor Stable-Baselines3."""

from contextlib import suppress
from pathlib import Path
from typing import Any

from negenv.agents.policy_files import load_policy
from negenv.agents.provenance import Provenance
from negenv.errors import NegenvError
from negenv.utils.io import parse_json, read_text
from negenv.utils.stored_names import BEST_DIRECTORY, LAST_DIRECTORY, RUN_METADATA_FILE, RunKey


def read_json_object(path: Path) -> dict[str, Any]:
    """Return the object in the JSON file at `path`, or an empty one if the file is missing or holds none."""
    try:
        content = parse_json(read_text(path))
    except NegenvError:
        return {}
    return content if isinstance(content, dict) else {}


def read_run_metadata(directory: Path) -> dict[str, Any] | None:
    """Return the content of run.json, or None unless negenv wrote that file."""
    metadata = read_json_object(directory / RUN_METADATA_FILE)
    versions = metadata.get(RunKey.VERSIONS)
    is_run = (
        isinstance(metadata.get(RunKey.FORMAT), int) and isinstance(versions, dict) and "negenv" in versions
    )
    return metadata if is_run else None


def read_provenance(directory: Path) -> Provenance | None:
    """Return the provenance of the run's most recent readable policy."""
    for name in (LAST_DIRECTORY, BEST_DIRECTORY):
        with suppress(NegenvError):
            return load_policy(directory / name).provenance
    return None
