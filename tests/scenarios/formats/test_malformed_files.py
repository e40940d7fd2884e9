"""Files with editor-specific encodings, files over the limits, and randomly corrupted files."""

import random
import re
import shutil
from contextlib import suppress
from pathlib import Path

import pytest

import negenv
from negenv import NegenvError
from negenv.learning.config import load_config
from negenv.scenarios.sources.loading import load_scenarios
from negenv.utils.io import parse_yaml
from tests.scenarios.samples import SAMPLE_DIRECTORIES, SAMPLE_FILES_DIRECTORY

SCENARIO = """\
issues:
  Qualité: {values: [no, 1.10, 1.1, 010, 2024-01-05]}
parties:
  café: &both
    discount: 9e-1
    preferences:
      Qualité: {weight: 1e-3, table: {no: 1, 1.10: 2, 1.1: 3, 010: 4, 2024-01-05: 5}}
  thé: *both
"""
TEXT_VARIANTS = {
    "clean": lambda text: text,
    "byte-order mark": lambda text: "\ufeff" + text,
    "decomposed accents": lambda text: text.replace("Qualité", "Qualite\u0301", 1),
    "CRLF": lambda text: text.replace("\n", "\r\n"),
    "CR": lambda text: text.replace("\n", "\r"),
    "document markers": lambda text: f"---\n{text}...\n",
    "trailing whitespace": lambda text: text.replace("\n", "  \n\n").rstrip(),
}


@pytest.mark.parametrize("transform_text", TEXT_VARIANTS.values(), ids=TEXT_VARIANTS)
def test_yaml_text_variants_load_identically(transform_text):
    Path("scenario.yaml").write_bytes(transform_text(SCENARIO).encode())
    scenario = negenv.load_scenario("scenario.yaml")
    assert (scenario.roles, scenario.discounts) == (("café", "thé"), (0.9, 0.9))
    assert scenario.issues[0].values == ("no", "1.10", 1.1, "010", "2024-01-05")
    assert [scenario.utilities({"Qualité": value})[0] for value in ("no", "1.10", 1.1)] == pytest.approx(
        [0.2, 0.4, 0.6]
    )

    Path("config.yaml").write_bytes(
        transform_text("description: été\nsteps: 1e3\nppo:\n  learning_rate: 3e-4\n").encode()
    )
    config = load_config("config.yaml")
    assert (config.description, config.steps, config.ppo.learning_rate) == ("été", 1000, (3e-4, 3e-4))


def test_empty_description_is_accepted():
    Path("scenario.yaml").write_text(f"description:\n{SCENARIO}", "utf-8")
    Path("set.yaml").write_text("description:\nscenarios: [scenario.yaml]")
    assert [scenario.description for scenario in load_scenarios("set.yaml").scenarios] == [""]


def format_single_issue_scenario(issue):
    return f"issues: {{x: {issue}}}\nparties: {{}}"


NESTED_YAML_ALIASES = "a0: &a0 [x, x, x, x]\n" + "".join(
    f"a{depth + 1}: &a{depth + 1} [{f'*a{depth},' * 9}]\n" for depth in range(12)
)
MANY_ISSUES = ", ".join(f"i{index}: {{range: [0, 1]}}" for index in range(201))
REJECTED_FILES = {
    "cp1252": ("s.yaml", SCENARIO.encode("cp1252"), "not utf-8 text"),
    "utf-16": ("s.yaml", SCENARIO.encode("utf-16"), "not utf-8 text"),
    "tab": ("s.yaml", SCENARIO.replace("    discount", "\tdiscount"), "line 5: "),
    "repeated key": ("s.yaml", SCENARIO + "issues: {}", "line 9: the key 'issues' is given twice"),
    "decimal comma": ("s.yaml", SCENARIO.replace("9e-1", "0,9"), "discount: .*'0,9'"),
    "thousands": (
        "s.yaml",
        format_single_issue_scenario("{values: [1,500, 2,750]}"),
        "is 1,500 one number or two",
    ),
    "thousands in braces": (
        "s.yaml",
        SCENARIO.replace("1e-3", "1,500"),
        "Qualité: the key '500' has no value",
    ),
    "currency in braces": (
        "s.yaml",
        format_single_issue_scenario("{range: [0, 9000], step: $5,500}"),
        "x: the key '500' has no value",
    ),
    "decimal comma in braces": (
        "s.yaml",
        SCENARIO.replace("no: 1", "no: 99,5"),
        "table: the key '5' has no value",
    ),
    "thousands in a key": ("s.yaml", SCENARIO.replace("010: 4", "1,500: 4"), "the key '1' has no value"),
    "currency": ("s.yaml", format_single_issue_scenario("{range: [$10, $20]}"), r"valid number.*'\$10'"),
    "repeat beside a merge": ("s.yaml", "{<<: {a: 1}, b: 1, b: 2}", "'b' is given twice"),
    "no-break space": ("s.yaml", SCENARIO.replace("discount: ", "discount:\xa0"), "no-break spaces"),
    "empty": ("s.yaml", "", "not nothing"),
    "size": ("s.xml", " " * 9_000_000, "limit of 8 MB"),
    "YAML size": ("s.yaml", "#" * 600_000, "limit of 500,000 characters"),
    "YAML depth": ("s.yaml", "[" * 100_000, "depth|deep"),
    "JSON depth": ("s.json", "[" * 100_000, "deeper than the limit"),
    "XML depth": ("s.xml", "<a>" * 100_000, "deeper than the limit"),
    "XML elements": ("s.xml", "<a/>" * 300_000, "limit of 100,000 elements"),
    "aliases": ("s.yaml", NESTED_YAML_ALIASES, "aliases expanded"),
    "merges": (
        "s.yaml",
        "a0: &a0 {x: 1}\n"
        + "".join(f"a{depth + 1}: &a{depth + 1} {{<<: [{f'*a{depth},' * 9}]}}\n" for depth in range(12)),
        "aliases expanded",
    ),
    "cycle": ("s.yaml", "a: &a [*a]", "deeper than the limit"),
    "values": (
        "s.yaml",
        format_single_issue_scenario(f"{{values: {list(range(10_001))}}}"),
        "from 1 to 10,000 values",
    ),
    "steps": (
        "s.yaml",
        format_single_issue_scenario("{range: [0, 1e9], step: 1}"),
        "limit of 10,000,000 steps",
    ),
    "issues": ("s.yaml", f"issues: {{{MANY_ISSUES}}}\nparties: {{}}", "from 1 to 200 issues"),
}


@pytest.mark.parametrize(("name", "content", "message"), REJECTED_FILES.values(), ids=REJECTED_FILES)
def test_error_names_the_cause(name, content, message):
    Path(name).write_bytes(content if isinstance(content, bytes) else content.encode())
    with pytest.raises(NegenvError, match=f"^{name}: .*({message})"):
        negenv.load_scenario(name)


ADVERSE_TOKENS = [
    *(
        "",
        "0",
        "-1",
        "1e308",
        "-1e308",
        "1e-320",
        "nan",
        ".inf",
        "null",
        "true",
        "[]",
        "{}",
        "[[1]]",
        '"',
        "<",
    ),
    *(
        "&",
        "9" * 400,
        "\0",
        "é",
        "*a",
        "!!binary x",
        "!!set {a}",
        "? [a]",
        "<![",
        "{between: [0, 9]}",
        "value",
    ),
]


def corrupt_text(text, rng):
    """Replace one or two tokens, and sometimes delete a line."""
    tokens = re.findall(r"[\w.\-]+|.", text, re.DOTALL)
    word_indices = [index for index, token in enumerate(tokens) if re.match(r"[\w\-]", token)]
    for _ in range(rng.choice([1, 1, 2])):
        index = rng.choice(word_indices) if rng.random() < 0.8 else rng.randrange(len(tokens))
        tokens[index] = rng.choice(ADVERSE_TOKENS) if rng.random() < 0.6 else tokens[rng.choice(word_indices)]
    lines = "".join(tokens).split("\n")
    if rng.random() < 0.2:
        del lines[rng.randrange(len(lines))]
    return "\n".join(lines)


@pytest.mark.parametrize("name", [*SAMPLE_DIRECTORIES, "every_model.yaml"])
def test_corrupted_file_is_usable_or_raises_negenv_error(name):
    path = Path(shutil.copytree(SAMPLE_FILES_DIRECTORY, "files"), name)
    trial_count = 300
    scenarios = []
    for seed in range(trial_count):
        rng = random.Random(seed)
        file = rng.choice(sorted(path.iterdir())) if path.is_dir() else path
        text = file.read_text("utf-8")
        file.write_text(corrupt_text(text, rng), "utf-8")
        with suppress(NegenvError):
            scenario = negenv.load_scenario(path)
            if scenario not in scenarios:
                scenarios.append(scenario)
                env = negenv.BatchedEnv(2, scenario=scenario, opponents="random", compile=False)
                assert env.reset(seed=0).isfinite().all(), seed
        file.write_text(text, "utf-8")
    assert len(scenarios) > 1, "no corrupted file reached an environment"


@pytest.mark.parametrize("text", ["[1,500,2,750]", "[500,1,000]", "[1,500, 2,750]"])
def test_list_with_thousands_separators_is_rejected(text):
    with pytest.raises(NegenvError, match="one number or two"):
        parse_yaml(text)


@pytest.mark.parametrize("text", ["[10,100,200,500]", "[1,100]", "[0,5,10]"])
def test_list_without_spaces_is_read(text):
    assert parse_yaml(text) == text.strip("[]").split(",")
