"""Compiles the programs that the cache lacks, if that saves time.

A program takes as long to compile as its agent takes for about `BREAK_EVEN_EPISODE_COUNT` eager episodes,
which few evaluations reach. So the cache counts the eager episodes of each missing program, and "auto"
compiles once they add up to that. Repeated evaluations then cost about twice the better fixed choice at most.
"""

import logging
import os
import time
from collections.abc import Mapping, Sequence
from contextlib import suppress

from negenv.compiler.executor import CompilationError
from negenv.compiler.inductor.build import Build
from negenv.compiler.settings import warn_uncompiled

BREAK_EVEN_EPISODE_COUNT = 100_000

_MAX_WORKER_COUNT = 4
"""Bounds the memory of the compilers."""
_POLL_SECONDS = 0.05
_LOGGER = logging.getLogger(__name__)


def complete_builds(episode_counts: Mapping[Build, int], is_required: bool) -> set[Build]:
    """Return the builds whose code is in the cache, after compiling the others if that is due.

    Args:
        episode_counts: For each build, the number of episodes in which its program is about to act.
        is_required: Whether to compile even if it does not pay.
    """
    missing_builds = [build for build in episode_counts if not build.poll()]
    if missing_builds and not is_required:
        total_count = sum(_add_eager_episodes(build, episode_counts[build]) for build in missing_builds)
        if total_count < BREAK_EVEN_EPISODE_COUNT * len(missing_builds):
            return set(episode_counts).difference(missing_builds)
        _LOGGER.warning(
            "negenv is compiling %d programs, which takes minutes and speeds up this and later evaluations. "
            "compile=False (--no-compile) prevents it",
            len(missing_builds),
        )
    return set(episode_counts).difference(_run_builds(missing_builds))


def _add_eager_episodes(build: Build, episode_count: int) -> int:
    """Return the total over all processes. An unreadable count or a lost update only delays a build."""
    path = build.entry.with_suffix(".episodes")
    with suppress(OSError, ValueError):
        episode_count += int(path.read_text())
    with suppress(OSError):
        path.write_text(str(episode_count))
    return episode_count


def _run_builds(builds: Sequence[Build]) -> list[Build]:
    """Compile a few of `builds` at a time, and return those that have failed."""
    worker_count = min(os.cpu_count() or 1, _MAX_WORKER_COUNT)
    pending_builds = list(builds)
    failed_builds = []
    while pending_builds:
        for build in pending_builds[:worker_count]:
            try:
                build.start()
                if build.poll():
                    pending_builds.remove(build)
            except (CompilationError, OSError) as error:
                warn_uncompiled(f"compilation failed with {error}")
                pending_builds.remove(build)
                failed_builds.append(build)
        time.sleep(_POLL_SECONDS)
    return failed_builds
