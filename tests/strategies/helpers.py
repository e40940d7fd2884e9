"""Runs strategies on fixed options, and calls single components on constructed turns.

The default scenario has one zero-sum issue, on which an offer's utility equals its target utility.
"""

import itertools
from functools import cache
from typing import NamedTuple

import pytest
import torch

import negenv
from negenv.kernel.pytree import tree_map_batched, tree_where
from negenv.kernel.requirements import OpponentPrivateInfo, Requirement
from negenv.kernel.state import TerminationReason
from negenv.kernel.step import apply_action
from negenv.scenarios.issues import RangeIssue
from negenv.scenarios.profile import Profile
from negenv.scenarios.scenario import Scenario
from negenv.scenarios.value_functions import PiecewiseFunction
from negenv.strategies.batching.pool import NegotiatorPool, PoolEntry
from negenv.strategies.parts import OPPONENT_MODELS, Turn
from negenv.strategies.strategy import compose_strategy
from tests.support import apply_actions, make_negotiation_state, make_zero_sum_scenario

FIXED_ROLE_AND_DEADLINE = {"role": 0, "private_deadline_chance": 0}
ZERO_SUM_SCENARIO = make_zero_sum_scenario(reservations=(0.2, 0.2))
OWN_WEIGHTS = [0.5, 0.3, 0.2]
OPPONENT_WEIGHTS = [0.2, 0.3, 0.5]
RECEIVED_SCORES = [0.1, 0.6, 0.2]


def approx(expected, tolerance=6e-5):
    """The default tolerance suits values that are rounded to four decimals."""
    return pytest.approx(expected, abs=tolerance)


def make_column(*values):
    """Return [len(values), 1]: a value for each issue, in a batch of one."""
    return torch.tensor(values, dtype=torch.float32)[:, None]


def make_scalar(value):
    return torch.tensor([float(value)])


def with_constant_parameters(strategy, **parameters):
    """`strategy` is a `Strategy` or the name of one."""
    if isinstance(strategy, str):
        strategy = negenv.load_agent(strategy)
    return strategy.with_parameters({name: (value, value) for name, value in parameters.items()})


def make_polynomial_strategy(exponent, rule="next"):
    return with_constant_parameters(compose_strategy("polynomial", rule=rule), exponent=exponent)


def make_linear_functions(*slopes):
    return tuple(PiecewiseFunction((0, 1), (max(-slope, 0), max(slope, 0))) for slope in slopes)


def make_three_issue_scenario(opponent_slopes=(-0.2, -0.3, -0.5), **own_profile_fields):
    """A level equals the first party's score, and the first issue is the price."""
    issues = tuple(RangeIssue(name, 0, 1) for name in ("Price", "b", "c"))
    own_profile = Profile("A", make_linear_functions(*OWN_WEIGHTS), **own_profile_fields)
    return Scenario("three", issues, (own_profile, Profile("B", make_linear_functions(*opponent_slopes))))


def make_state_after_offer(offer=RECEIVED_SCORES, scenario=None, num_envs=1, **options):
    """Return the state in which party 0 has to answer the opening `offer`."""
    scenario = scenario or make_three_issue_scenario()
    state = make_negotiation_state(scenario, num_envs, Requirement.PRICE, seat="second", **options)
    return apply_actions(state, offer)


def make_turn(
    round_index,
    rounds=11,
    previous_target=1.0,
    received_utility=0.0,
    previous_utility=None,
    best_utility=0.0,
    state=None,
):
    """Return a turn of party 0. With 11 rounds, the time is a tenth of `round_index`.

    The utilities are own utilities of the latest, the previous and the best earlier received offer.
    """
    view = (state or _get_initial_state(rounds)).get_view(0)
    stats = view.own.received_stats._replace(
        latest=make_scalar(received_utility),
        previous=make_scalar(received_utility if previous_utility is None else previous_utility),
        previous_max=make_scalar(best_utility),
    )
    own = view.own._replace(
        target_utility=make_scalar(previous_target),
        last_offer_utility=make_scalar(previous_target),
        received_stats=stats,
        offers=view.own.offers._replace(offer_count=make_scalar(round_index)),
    )
    return Turn(view._replace(own=own, clock=view.clock._replace(round=make_scalar(round_index))))


@cache
def _get_initial_state(rounds):
    return make_negotiation_state(ZERO_SUM_SCENARIO, rounds=rounds)


def add_opponent_info(turn, last_offer_utility=0.0, reservation=0.0):
    opponent_info = OpponentPrivateInfo(make_scalar(last_offer_utility), make_scalar(reservation))
    return Turn(turn.view._replace(opponent_info=opponent_info))


def call_component(component, *inputs, **parameters):
    """Call a registered component. `parameters` override its defaults."""
    return component.function(*inputs, **_make_parameter_values(component, parameters))


def _make_parameter_values(component, overrides):
    defaults = {name: parameter.default for name, parameter in component.parameters.items()}
    return {name: make_scalar(value) for name, value in (defaults | overrides).items()}


def run_opponent_model(name, state, *actions):
    """Apply `actions`, update the model on each turn of party 0, and return the last such turn."""
    model = OPPONENT_MODELS[name]
    belief = model.init_state(state.get_view(0))
    for action in actions:
        state = apply_actions(state, action)
        if state.current_party == 0:
            view = state.get_view(0)
            belief = model.update(Turn(view), belief, _make_parameter_values(model, {}))
    return Turn(view, belief=belief)


def run_negotiation(agent, opponent, scenario=ZERO_SUM_SCENARIO, rounds=20, seat="second", **options):
    return negenv.negotiate(
        agent, opponent, scenario=scenario, rounds=rounds, seat=seat, **FIXED_ROLE_AND_DEADLINE, **options
    )


def get_offer_utilities(transcript):
    """Return party 0's utility of each of its own offers."""
    return [offer.utilities[0] for offer in transcript.offers if offer.side == 0]


def concatenate_states(states):
    state = tree_map_batched(lambda *tensors: torch.cat(tensors, dim=-1), *states)
    return state._replace(env_index=torch.arange(float(len(state.env_index))))


def run_to_termination(state, agents, opponents):
    """Run a batch in which each party's strategies have equal blocks of rows.

    Returns the final state, and the index into `opponents` for each row.
    """
    pools = [
        NegotiatorPool([PoolEntry("", strategy) for strategy in strategies], len(state.env_index), True)
        for strategies in (agents, opponents)
    ]
    memories = [pool.init_memory(state.get_view(party)) for party, pool in enumerate(pools)]
    initial_state = state
    for party, pool in enumerate(pools):
        action = pool.make_opening_offer(memories[party], initial_state.get_view(party))
        state = tree_where(initial_state.is_turn_of(party), apply_action(initial_state, party, action), state)
    while state.is_running.any():
        for party, pool in enumerate(pools):
            memories[party], action = pool.act(memories[party], state.get_view(party))
            state = apply_action(state, party, action)
    return state, pools[1].get_member_indices(memories[1], state.get_view(1))


def get_agreement_mask(state):
    return state.termination_reason == TerminationReason.AGREEMENT


class MeanResults(NamedTuple):
    """Each field has a value for each opponent."""

    rounds: list[float]
    utility: list[float]
    discounted_surplus: list[float]


def compute_mean_results(agent, opponent_names, discount=1.0, **options):
    """Average over both turn orders and 16 pairs of reservation values, with 20 rounds."""
    state = concatenate_states([_get_reservation_grid(**options)] * len(opponent_names))
    state, opponent_indices = run_to_termination(state, [agent], list(map(negenv.load_agent, opponent_names)))
    own = state.parties[0]
    reservation = own.preferences.reservation
    agreed_utility = torch.where(state.current_party == 0, own.received_stats.latest, own.last_offer_utility)
    utility = torch.where(get_agreement_mask(state), agreed_utility, reservation)
    surplus = (utility - reservation) * discount**state.clock.public_time
    return MeanResults._make(
        [values[opponent_indices == index].mean().item() for index in range(len(opponent_names))]
        for values in (state.clock.round + 1, utility, surplus)
    )


@cache
def _get_reservation_grid(**options):
    return concatenate_states(
        [
            make_negotiation_state(make_zero_sum_scenario(reservations=reservations), seat=seat, **options)
            for reservations in itertools.product([0.1, 0.2, 0.3, 0.4], repeat=2)
            for seat in ("first", "second")
        ]
    )
