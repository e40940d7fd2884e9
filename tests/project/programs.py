"""Running Python programs and the examples of Markdown pages in a subprocess."""

import os
import re
import subprocess
import sys
from importlib.util import find_spec
from pathlib import Path

from tests.processes import run_script
from tests.support import REPOSITORY_ROOT


def run_python(*arguments, python_path=REPOSITORY_ROOT):
    """Start a new interpreter, and return its combined stdout and stderr."""
    environment = {**os.environ, "PYTHONPATH": str(python_path)}
    result = subprocess.run(
        [sys.executable, *map(str, arguments)],
        env=environment,
        text=True,
        stdout=subprocess.PIPE,
        stderr=subprocess.STDOUT,
    )
    print(result.stdout)  # pytest shows it on failure
    result.check_returncode()
    return result.stdout


def list_code_blocks(markdown):
    """Return (language, source) pairs."""
    return re.findall(r"^```(\w+)\n(.*?)^```", markdown, re.DOTALL | re.MULTILINE)


def run_examples(code_blocks):
    """Save each block that starts with `# name.ext` under that name, and run the other Python blocks."""
    programs = []
    for language, source in code_blocks:
        if header := re.match(r"# (\w+\.\w+)\n", source):
            Path(header[1]).write_text(source[header.end() :], "utf-8")
        elif language == "python" and ("pettingzoo" not in source or find_spec("pettingzoo")):
            programs.append(source)
    if programs:
        Path("examples.py").write_text("\n".join(programs), "utf-8")
        run_script("examples.py")
