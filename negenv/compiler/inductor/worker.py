"""The worker process: `python -m negenv.compiler.inductor.worker ENTRY < JOB` fills one cache entry.

Inductor is mostly Python code, so a thread would not run in parallel. A process also confines a crash of new
code, and the changes that `cpu.recording` makes to Inductor. On failure, the last line of standard error
gives the cause.
"""

import gc
import shutil
import sys
import traceback
from pathlib import Path

from filelock import FileLock

from negenv.compiler.inductor import cache
from negenv.errors import summarize_error


def main(entry: Path) -> None:
    entry.parent.mkdir(parents=True, exist_ok=True)
    with FileLock(entry.with_suffix(".lock")):
        if cache.is_complete(entry):
            return  # Another process needed the same program.
        shutil.rmtree(entry, ignore_errors=True)
        entry.mkdir()
        with cache.redirect_inductor_cache(entry):
            _compile_and_verify(entry)
        cache.mark_complete(entry)


def _compile_and_verify(entry: Path) -> None:
    # Imported here, so that a worker that only waits for the lock does not load torch.
    from negenv.compiler.inductor.cpu.recording import compile_library
    from negenv.compiler.inductor.job import load_with_operators
    from negenv.compiler.inductor.loading import load_program
    from negenv.compiler.inductor.lowering import build_eager_module
    from negenv.compiler.inductor.verification import verify_program

    job = load_with_operators(sys.stdin.buffer)
    if job.example_inputs[0].is_cpu:
        compile_library(job, entry)
    calls = load_program(job, entry)(job.example_inputs, 0)
    verify_program(build_eager_module(job), lambda: [call() for call in calls], job.example_inputs)


if __name__ == "__main__":
    gc.disable()  # Collections would take a fifth of the time, and free little.
    try:
        main(Path(sys.argv[1]))
    except Exception as error:
        traceback.print_exc()
        sys.exit(summarize_error(error))
