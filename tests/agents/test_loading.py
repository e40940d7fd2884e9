from pathlib import Path

import pytest

import negenv
from negenv import NegenvError
from negenv.agents.base import Agent
from negenv.kernel.requirements import Requirement


@pytest.mark.parametrize(
    ("name", "is_trained", "is_external"),
    [
        ("linear", False, False),
        ("generalist", True, False),
        ("negmas:negmas.AspirationNegotiator", False, True),
    ],
)
def test_every_kind_of_agent_implements_the_protocol(name, is_trained, is_external):
    agent = negenv.load_agent(name)
    assert isinstance(agent, Agent)
    assert agent.requirements == Requirement.NONE
    assert (agent.provenance is not None) == is_trained
    assert agent.is_external == is_external
    assert negenv.load_agent(agent) is agent


@pytest.mark.parametrize("value", [3, None, {"agent": "linear"}])
def test_object_that_is_not_an_agent_is_rejected(value):
    with pytest.raises(NegenvError, match="expected a name or a path"):
        negenv.load_agent(value)


def test_decimal_comma_in_a_strategy_file_is_named_as_the_cause():
    Path("mine.yaml").write_text("schedule: polynomial\nparameters: {exponent: 0,8}")
    with pytest.raises(NegenvError, match=r"parameters: the key '8' has no value\. In braces, a comma"):
        negenv.load_agent("mine.yaml")
