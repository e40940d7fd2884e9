"""A run that release 0.1.0 started continues against the built-in policies of that release."""

from collections.abc import Iterable
from contextlib import AbstractContextManager, nullcontext
from pathlib import Path

from negenv.learning.metadata import read_run_metadata
from negenv.utils.resources import use_format_1_policies
from negenv.utils.stored_names import RunKey


def select_built_in_policies(run_directories: Iterable[Path]) -> AbstractContextManager[None]:
    """Return a context in which policy names mean what they meant when `run_directories` were started."""
    for directory in run_directories:
        metadata = read_run_metadata(directory)
        # Release 0.1.0 stored no digests. Resuming adds them, together with the flag.
        if metadata and (RunKey.INPUT_DIGESTS not in metadata or metadata.get(RunKey.FORMAT_1_POLICIES)):
            return use_format_1_policies()
    return nullcontext()
