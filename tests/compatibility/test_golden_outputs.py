"""Seeded outputs equal those of commit 2191056, up to float32 rounding."""

import json
import re
from pathlib import Path

import pytest

from negenv.utils.resources import use_format_1_policies
from tests.compatibility.cases import CASES, compute_output

GOLDEN_OUTPUTS = json.loads((Path(__file__).parent / "format_1" / "golden.json").read_text())
DECIMAL_NUMBER = re.compile(r"(\d+\.\d+)")


@pytest.fixture(autouse=True)
def released_policies():
    with use_format_1_policies():
        yield


def assert_matches(actual, expected, location):
    """A mapping may have gained keys since the release."""
    if isinstance(expected, dict):
        for key, value in expected.items():
            assert key in actual, location
            assert_matches(actual[key], value, f"{location}.{key}")
    elif isinstance(expected, list):
        assert len(actual) == len(expected), location
        for index, value in enumerate(expected):
            assert_matches(actual[index], value, f"{location}[{index}]")
    elif isinstance(expected, float):
        assert actual == pytest.approx(expected, rel=2e-5, abs=2e-5), location
    else:
        assert actual == expected, location


def assert_transcripts_match(actual, expected):
    """The text is equal, and each printed number is within rounding of its last digit."""
    actual_tokens, expected_tokens = DECIMAL_NUMBER.split(actual), DECIMAL_NUMBER.split(expected)
    assert actual_tokens[::2] == expected_tokens[::2]
    for actual_number, expected_number in zip(actual_tokens[1::2], expected_tokens[1::2], strict=True):
        assert float(actual_number) == pytest.approx(float(expected_number), rel=2e-5, abs=1.01e-3)


def test_every_golden_output_has_a_case():
    assert CASES.keys() == GOLDEN_OUTPUTS.keys()


@pytest.mark.parametrize("case_name", [name for name in CASES if name.startswith("transcript/")])
def test_transcript_matches_release(case_name):
    assert_transcripts_match(compute_output(case_name), GOLDEN_OUTPUTS[case_name])


@pytest.mark.usefixtures("stored_project")
@pytest.mark.parametrize("case_name", [name for name in CASES if not name.startswith("transcript/")])
def test_output_matches_release(case_name):
    assert_matches(compute_output(case_name), GOLDEN_OUTPUTS[case_name], case_name)
