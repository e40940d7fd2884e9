"""A component's name orders a pool and enters provenance. A parameter's name labels its RNG stream."""

import json
from pathlib import Path

import pytest

from negenv.strategies import parts

RELEASED_COMPONENTS = json.loads((Path(__file__).parent / "format_1" / "components.json").read_text())
REGISTRY_BY_RELEASED_NAME = {
    "SCHEDULES": parts.CONCESSION_FUNCTIONS,
    "GENERATORS": parts.BID_SELECTORS,
    "RULES": parts.ACCEPTANCE_STRATEGIES,
    "MODELS": parts.OPPONENT_MODELS,
}


@pytest.mark.parametrize("registry_name", RELEASED_COMPONENTS)
def test_released_components_keep_their_names_and_parameters(registry_name):
    registry = REGISTRY_BY_RELEASED_NAME[registry_name]
    for name, parameter_names in RELEASED_COMPONENTS[registry_name].items():
        assert set(parameter_names) <= registry[name].parameters.keys(), name
