"""Reading a person's answers at the prompt."""

import pytest

from negenv.advice.human import HumanNegotiator, prompt_for_level
from negenv.agents.base import Agent
from negenv.scenarios.issues import DiscreteIssue, RangeIssue

PRICE_ISSUE = RangeIssue("Price", 0, 5000, unit="USD")


def prompt_for_value(issue, answers, default_level=0):
    """Return the accepted value, and all the text that was displayed. An empty answer takes the default."""
    displayed = []
    remaining_answers = iter(answers)

    def prompt(question, default):
        displayed.append(f"{question} [{default}]")
        return next(remaining_answers) or default

    level = prompt_for_level(issue, default_level, prompt, displayed.append)
    return issue.decode_level(level), " ".join(displayed)


@pytest.mark.parametrize(("answer", "expected"), [("$4,500", 4500), ("4.5k", 4500), ("12,5", 12.5), ("", 0)])
def test_answer_is_read(answer, expected):
    assert prompt_for_value(PRICE_ISSUE, [answer])[0] == pytest.approx(expected)


@pytest.mark.parametrize(
    ("answer", "message"),
    [
        ("$5,500", "'5500' is not a number from"),
        ("5,500", "could be"),
        ("4.500", "could be"),
        ("€40", "unit"),
    ],
)
def test_unclear_answer_is_requested_again(answer, message):
    value, displayed = prompt_for_value(PRICE_ISSUE, [answer, "2500"])
    assert value == 2500
    assert message in displayed


def test_large_values_are_displayed_without_an_exponent():
    _, displayed = prompt_for_value(RangeIssue("Price", 0, 2469134), [""], default_level=0.5)
    assert displayed == "  Price (0 to 2469134) [1234567]"


def test_control_characters_are_escaped_and_can_be_typed():
    value, displayed = prompt_for_value(DiscreteIssue("A\x1b[2J", ("x\x07", "y\x07")), ["z", r"y\x07"])
    assert value == "y\x07"
    assert displayed.isprintable()


def test_human_negotiator_is_an_agent_that_runs_in_the_kernel():
    negotiator = HumanNegotiator([PRICE_ISSUE], lambda question, default: default, print)
    assert isinstance(negotiator, Agent)
    assert not negotiator.is_external
