"""The `TypedDict` of each public function has exactly the options that the function accepts."""

import inspect
from functools import partial
from typing import get_args, get_type_hints

import pytest

import negenv
from negenv import NegenvError, api
from negenv.config.env import EnvConfig
from negenv.config.keywords import EnvOptions

NON_DEFAULT_VALUES = {
    "protocol": "confirm",
    "role": 0,
    "seat": "first",
    "reservations": 0.1,
    "opponents": "conceder",
    "vary_opponents": True,
    "offers_in_info": True,
    "reward": "gain",
    "reward_mix": 0.1,
    "intermediary": "buy_first",
}
"""The options that some function does not accept."""

CALLS_BY_FUNCTION_NAME = {
    "evaluate": partial(api.evaluate, "linear", 2),
    "tournament": partial(api.tournament, ["linear", "boulware"], 4),
    "negotiate": partial(api.negotiate, "linear", "boulware"),
    "evaluate_intermediaries": partial(api.evaluate_intermediaries, forms="buy_first", episodes=2),
    "make_pettingzoo_env": partial(api.make_pettingzoo_env),
}


def get_declared_keys(function):
    (options_type,) = get_args(inspect.signature(function).parameters["options"].annotation)
    assert not options_type.__required_keys__
    return set(options_type.__optional_keys__)


def get_call(function_name):
    if function_name == "make_pettingzoo_env":
        pytest.importorskip("pettingzoo")
    return CALLS_BY_FUNCTION_NAME[function_name]


@pytest.mark.parametrize("function", [negenv.BatchedEnv, api.make_env, api.make_vector_env, api.make_sb3_env])
def test_environment_constructor_declares_every_config_field(function):
    assert get_declared_keys(function) == set(EnvConfig.model_fields)


def test_declared_choices_equal_those_of_the_config():
    declared_types = get_type_hints(EnvOptions)
    for key in ("seat", "clock", "split", "action", "reward", "intermediary"):
        assert declared_types[key] == EnvConfig.model_fields[key].annotation


@pytest.mark.parametrize("function_name", CALLS_BY_FUNCTION_NAME)
def test_undeclared_options_are_rejected(function_name):
    call = get_call(function_name)
    declared_keys = get_declared_keys(call.func)
    assert declared_keys < set(EnvConfig.model_fields)
    for key in EnvConfig.model_fields.keys() - declared_keys:
        with pytest.raises(NegenvError, match=f"{key}: "):
            call(scenario="price_only", rounds=2, **{key: NON_DEFAULT_VALUES[key]})


@pytest.mark.parametrize("function_name", CALLS_BY_FUNCTION_NAME)
def test_declared_options_are_accepted(function_name):
    call = get_call(function_name)
    declared_keys = get_declared_keys(call.func)
    values = dict(EnvConfig(scenario="price_only", rounds=2)) | NON_DEFAULT_VALUES | {"reward": "social"}
    assert call(**{key: values[key] for key in declared_keys}) is not None
