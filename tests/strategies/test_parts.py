"""The plugin interface, and composing strategies from registered components."""

import math

import pytest
import torch

from negenv import NegenvError
from negenv.strategies.parts import (
    ACCEPTANCE_STRATEGIES,
    CONCESSION_FUNCTIONS,
    Parameter,
    Proposal,
    fraction,
    schedule,
)
from negenv.strategies.strategy import compose_strategy
from tests.strategies.helpers import (
    ZERO_SUM_SCENARIO,
    approx,
    call_component,
    get_offer_utilities,
    make_scalar,
    make_turn,
    run_negotiation,
)
from tests.support import make_negotiation_state


@pytest.fixture(autouse=True)
def _unregister_plugin():
    yield
    CONCESSION_FUNCTIONS.pop("plugin", None)


def test_plugin_is_registered_with_its_parameters_and_may_be_redefined():
    for default_level in (0.9, 0.8):

        @schedule(level=fraction(default_level), offset=-0.1)
        def plugin_(turn, *, level, offset):
            return level + offset

    strategy = compose_strategy("plugin")
    assert strategy.parameters == {"level": Parameter(0.8, 0, 1), "offset": Parameter(-0.1, -math.inf)}
    assert get_offer_utilities(run_negotiation(strategy, "hardliner", rounds=2, seat="first")) == approx(
        [0.7] * 2
    )


def test_plugin_cannot_replace_a_component_of_another_module():
    def polynomial(turn):
        return turn.reservation

    with pytest.raises(NegenvError, match=r"time_dependent has already registered .* 'polynomial'"):
        schedule()(polynomial)
    assert CONCESSION_FUNCTIONS["polynomial"].function is not polynomial


def test_unknown_model_of_a_plugin_is_reported():
    with pytest.raises(NegenvError, match="unknown opponent model 'frequncy'"):
        schedule(model="frequncy")


def test_log_uniform_range_must_exclude_zero():
    @schedule(level=Parameter(0.5, geometric=True))
    def plugin(turn, *, level):
        return level

    with pytest.raises(NegenvError, match="level is sampled log-uniformly, so it should be above 0, not 0"):
        compose_strategy("plugin").with_parameters({"level": (0, 1)})


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        ({"schedule": []}, "`schedule` should name at least one component"),
        ({"schedule": "polynomal"}, "unknown schedule 'polynomal'. Did you mean 'polynomial'"),
        (
            {"schedule": ["markov", "flip_flop"]},
            "only one opponent model, not extrapolation and markov_chain",
        ),
        ({"schedule": "q_learning", "table": [0.0]}, "q_learning needs a `table` of 300 numbers, not 1"),
        ({"schedule": "constant", "table": [0.0]}, "reads a `table`"),
        ({"schedule": "constant", "models": ["frequency"]}, "reads the opponent model 'frequency'"),
    ],
)
def test_invalid_composition_is_reported(arguments, message):
    with pytest.raises(NegenvError, match=message):
        compose_strategy(**arguments)


@pytest.mark.parametrize(
    ("ranges", "message"),
    [
        ({"level": (-0.5, 1)}, "level should be at least 0, not -0.5"),
        ({"level": (0, 2)}, "level should be at most 1, not 2"),
        ({"levl": (0, 1)}, "unknown parameter 'levl'"),
    ],
)
def test_invalid_parameter_range_is_reported(ranges, message):
    with pytest.raises(NegenvError, match=message):
        compose_strategy("constant").with_parameters(ranges)


@pytest.mark.parametrize(("level", "expected_target"), [(0.5, 0.5), (0.9, 0.6)])
def test_several_schedules_give_their_minimum(level, expected_target):
    component = compose_strategy(["polynomial", "constant"]).schedule.component
    assert call_component(component, make_turn(5), level=level).item() == approx(expected_target)


@pytest.mark.parametrize(
    ("received", "accepts", "repeats"), [(0.85, True, False), (0.5, False, False), (0.1, False, True)]
)
def test_several_rules_combine_their_masks(received, accepts, repeats):
    component = compose_strategy("constant", rule=["const", "two_threshold"]).rule.component
    inputs = (
        make_turn(3, received_utility=received, best_utility=0.4),
        make_scalar(1),
        Proposal(None, make_scalar(1)),
    )
    verdict = call_component(component, *inputs)
    assert not call_component(ACCEPTANCE_STRATEGIES["two_threshold"], *inputs).accept
    assert (verdict.accept.item(), verdict.repeat.item(), verdict.echo) == (accepts, repeats, None)


def test_chance_is_reproducible_and_differs_by_environment_round_purpose_and_index():
    state = make_negotiation_state(ZERO_SUM_SCENARIO, 4)
    turn = make_turn(1, state=state)
    indexed_samples = turn.chance("a", torch.arange(2, dtype=torch.int32)[:, None])
    samples = torch.stack(
        [turn.chance("a"), turn.chance("b"), make_turn(2, state=state).chance("a"), *indexed_samples]
    )
    assert torch.equal(turn.chance("a"), samples[0])
    assert len(samples.unique()) == 20
