"""Finding the inputs of a run's config.yaml, whose paths are absolute, after the project has moved."""

import os
from pathlib import Path
from typing import Any, NamedTuple

from negenv.agents.loading import load_agent
from negenv.agents.provenance import AgentFingerprint
from negenv.errors import NegenvError
from negenv.learning.inputs.digests import compute_component_digests, load_referenced_scenarios
from negenv.learning.inputs.references import Document, InputReference, replace_paths
from negenv.learning.metadata import read_provenance
from negenv.utils import resources
from negenv.utils.stored_names import RunKey


class Relocation(NamedTuple):
    document: dict[str, Any]
    errors: dict[str, str]  # by each missing path whose replacement has different content


def relocate_inputs(document: Document, run_directory: Path, metadata: Document) -> Relocation:
    """Replace each absolute path by the first candidate that has the content that the run was trained on."""
    errors = {}

    def relocate_reference(reference: InputReference) -> str:
        candidates = _list_candidates(Path(reference.target), run_directory)
        if candidates in ([], [reference.target]):
            return reference.target
        unreadable = []
        for candidate in candidates:
            try:
                if _matches_run(reference._replace(target=candidate), document, run_directory, metadata):
                    return candidate
            except NegenvError:
                unreadable.append(candidate)
        if reference.target in candidates:
            return reference.target
        if unreadable == candidates:
            return candidates[0]  # Loading it reports the cause, such as a missing plugin.
        errors[reference.target] = (
            f"the {reference.kind} {reference.target} no longer exists, and {candidates[0]} has changed "
            "since the run was trained on it. Restore the file, or set its path for a new run"
        )
        return reference.target

    return Relocation(replace_paths(document, relocate_reference), errors)


def _list_candidates(path: Path, run_directory: Path) -> list[str]:
    """Return the existing paths that end like `path`, in or above the run, or in this installation.

    `path` itself comes first, then longer common suffixes before shorter ones.
    """
    if not path.is_absolute():
        return []
    run_directory = run_directory.resolve()
    roots = [run_directory, *run_directory.parents, _get_installation_root()]
    suffixes = [Path(*path.parts[index:]) for index in range(1, len(path.parts))]
    candidates = [path, *(root / suffix for suffix in suffixes for root in roots)]
    # Unlike Path.exists in Python 3.12, os.path.exists is False where permission is denied.
    return list(dict.fromkeys(str(candidate) for candidate in candidates if os.path.exists(candidate)))  # noqa: PTH110


def _get_installation_root() -> Path:
    return resources.list_files("strategy")["linear"].parent.parent


def _matches_run(
    reference: InputReference, document: Document, run_directory: Path, metadata: Document
) -> bool:
    if RunKey.INPUT_DIGESTS in metadata:
        return compute_component_digests(reference, document) in metadata[RunKey.INPUT_DIGESTS].values()
    provenance = read_provenance(run_directory)
    if reference.kind == "scenario":
        fingerprints = {
            scenario.fingerprint for scenario in load_referenced_scenarios(reference, document).scenarios
        }
        # An intermediary's provenance describes derived price scenarios, not the files.
        if provenance is None or document["env"].get("intermediary"):
            return True
        return not fingerprints.isdisjoint(provenance.scenarios)
    parts = AgentFingerprint.from_agent(load_agent(reference.target)).parts
    if provenance is None or reference.kind == "baseline":
        return True
    return any(parts == opponent.parts for opponent in provenance.opponents)
