"""negenv agents inside NegMAS's own mechanism, with its own utility functions."""

import math

import pytest

import negenv
from negenv import NegenvError
from negenv.config.env import EnvConfig
from tests.support import make_random_policy

negmas = pytest.importorskip("negmas")
from negenv.interop.negmas import make_negotiator  # noqa: E402
from tests.interop.support import ScriptedBuyer, convert_scenario, run_mechanism  # noqa: E402

END_NEGOTIATION = negmas.ResponseType.END_NEGOTIATION


def make_small_scenario():
    return EnvConfig(issues=(2, 4), values=(2, 5)).build_scenario_source()[0]


def get_offers(mechanism, negotiator):
    return [offer for sender, offer in mechanism.trace if sender == negotiator.id and offer]


@pytest.mark.parametrize("seed", range(12))
@pytest.mark.parametrize("agent", [make_random_policy(), "tuned"], ids=["policy", "tuned"])
def test_agent_takes_the_same_actions_as_in_the_kernel(agent, seed):
    moves_first = seed % 2 == 0
    seat = "first" if moves_first else "second"
    transcript = negenv.negotiate(
        agent, "boulware", seed, rounds=4 + seed, role=0, seat=seat, private_deadline_chance=0
    )
    expected_offers, opponent_offers = (
        [tuple(entry.offer.values()) for entry in transcript.offers if entry.side == party]
        for party in (0, 1)
    )
    issues, (own_ufun, opponent_ufun) = convert_scenario(transcript.scenario)
    discount = transcript.scenario.discounts[0]
    own_ufun = negmas.preferences.ExpDiscountedUFun(own_ufun, discount, factor="relative_time")
    negotiator = make_negotiator(agent)
    parties = [(negotiator, own_ufun), (ScriptedBuyer(*opponent_offers, END_NEGOTIATION), opponent_ufun)]

    mechanism = run_mechanism(issues, parties, moves_first, n_steps=transcript.rounds)
    assert get_offers(mechanism, negotiator) == expected_offers
    has_accepted = transcript.ending == "deal" and transcript.last_mover == 0
    assert (mechanism.agreement is not None) == has_accepted


@pytest.mark.parametrize(
    ("issue_values", "compute_utility", "reserved_value"),
    [
        ([5, 5], lambda outcome: (outcome[0] + 1) * (outcome[1] + 1) / 25, 0.3),
        ([(10, 500), (0.0, 2.0)], None, 300),
        ([(0.0, 1.0)], lambda outcome: 1 - (outcome[0] - 0.3) ** 2, 0.8),
        (
            [[(1, 2), (3, 4)], ["a", "b"]],
            lambda outcome: outcome[0][0] - 9.0 * (outcome[1] == "b"),
            -math.inf,
        ),
    ],
    ids=["non_additive", "unnormalized_affine", "quadratic", "tuple_values_without_reserved_value"],
)
@pytest.mark.parametrize("limits", [{"n_steps": 12}, {"n_steps": 12, "time_limit": 600}], ids=str)
def test_agent_concedes_from_the_maximum_to_the_reserved_value(
    issue_values, compute_utility, reserved_value, limits
):
    issues = [negmas.make_issue(values) for values in issue_values]
    if compute_utility is None:
        ufun = negmas.AffineUtilityFunction([2, -90], 40, issues=issues, reserved_value=reserved_value)
    else:
        ufun = negmas.MappingUtilityFunction(compute_utility, issues=issues, reserved_value=reserved_value)
    outcomes = list(negmas.make_os(issues).to_discrete(11).enumerate())
    worst_outcome = min(outcomes, key=ufun)
    max_utility = max(map(ufun, outcomes))
    min_utility = max(reserved_value, ufun(worst_outcome))

    negotiator = make_negotiator("linear")
    mechanism = run_mechanism(issues, [(negotiator, ufun), (ScriptedBuyer(worst_outcome), None)], **limits)
    utilities = [ufun(offer) for offer in get_offers(mechanism, negotiator)]
    assert utilities[0] >= max_utility - 1e-4 * abs(max_utility)
    assert min_utility - 1e-4 * abs(min_utility) <= min(utilities) < (min_utility + max_utility) / 2


def test_agents_agree_with_only_a_time_limit():
    issues, ufuns = convert_scenario(make_small_scenario())
    parties = [(make_negotiator("linear"), ufuns[0]), (make_negotiator("conceder"), ufuns[1])]
    assert run_mechanism(issues, parties, n_steps=None, time_limit=2).agreement is not None


@pytest.mark.parametrize(
    ("agent", "message"),
    [("rubinstein", "private values"), ("negmas:negmas.sao.ToughNegotiator", "is a NegMAS negotiator")],
)
def test_informed_or_external_agent_is_rejected(agent, message):
    with pytest.raises(NegenvError, match=message):
        make_negotiator(agent)


def test_three_negotiators_are_rejected():
    issues, ufuns = convert_scenario(make_small_scenario())
    with pytest.raises(NegenvError, match="exactly one other"):
        run_mechanism(issues, [(make_negotiator("linear"), ufuns[index]) for index in (0, 1, 0)], n_steps=5)


@pytest.mark.parametrize(("reserved_value", "expected_utilities"), [(0.2, [56 / 57]), (math.inf, [])])
def test_opening_offer_with_a_single_non_additive_outcome(reserved_value, expected_utilities):
    """The utility is the sum of the values, except that (19, 19, 19) has the utility 0."""
    issues = [negmas.make_issue(20) for _ in range(3)]
    ufun = negmas.MappingUtilityFunction(
        lambda outcome: sum(outcome) % 57 / 57, issues=issues, reserved_value=reserved_value
    )
    negotiator = make_negotiator("linear")
    mechanism = run_mechanism(
        issues, [(negotiator, ufun), (ScriptedBuyer((0, 0, 0), END_NEGOTIATION), None)], n_steps=5
    )
    utilities = [ufun(offer) for offer in get_offers(mechanism, negotiator)]
    assert utilities[:1] == pytest.approx(expected_utilities)
