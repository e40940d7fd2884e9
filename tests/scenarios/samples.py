"""Small scenario files that together have every irregularity of the public ones, and ways to vary them."""

import shutil
from pathlib import Path

import negenv

SAMPLE_FILES_DIRECTORY = Path(__file__).parent / "files"
SAMPLE_DIRECTORIES = ["genius", "nonlinear", "geniusweb", "negmas", "negolog"]


def copy_sample(directory_name):
    """Copy a sample directory into the working directory, and return the copy's path."""
    return Path(shutil.copytree(SAMPLE_FILES_DIRECTORY / directory_name, directory_name, dirs_exist_ok=True))


def copy_edited_sample(directory_name, filename, old, new):
    """Like `copy_sample`, but replace `old` with `new` in one file."""
    directory = copy_sample(directory_name)
    text = (directory / filename).read_text("utf-8")
    assert old in text
    (directory / filename).write_text(text.replace(old, new), "utf-8")
    return directory


def load_inline_scenario(issues, preferences, party_options=""):
    """Write and load scenario.yaml, with two equal parties. Each argument is a flow mapping's content."""
    party = f"{{preferences: {{{preferences}}}, {party_options}}}"
    Path("scenario.yaml").write_text(f"issues: {{{issues}}}\nparties: {{a: {party}, b: {party}}}")
    return negenv.load_scenario("scenario.yaml")
