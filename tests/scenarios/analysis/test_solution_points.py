"""The Pareto frontier and the solution points, against enumeration and closed forms."""

import itertools
from dataclasses import replace

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

import negenv
from negenv.scenarios.analysis import frontier
from negenv.scenarios.analysis.frontier import find_additive_frontiers
from negenv.scenarios.issues import decode_offer
from negenv.scenarios.sources.generated import RandomScenarios
from tests.scenarios.samples import SAMPLE_FILES_DIRECTORY
from tests.support import make_discrete_scenario, make_zero_sum_scenario

# Multiples of 0.1 tie often, and their sums differ by rounding errors.
TENTHS = st.integers(0, 4).map(lambda number: number / 10)
SCORE_PAIRS_BY_ISSUE = st.lists(
    st.lists(st.tuples(TENTHS, TENTHS), min_size=1, max_size=4), min_size=1, max_size=4
)


def enumerate_frontier(scenario):
    outcomes = itertools.product(*[range(issue.size) for issue in scenario.issues])
    offers = [decode_offer(scenario.issues, outcome) for outcome in outcomes]
    points = {tuple(np.round(scenario.utilities(offer), 10)) for offer in offers}
    dominated_points = {
        point
        for point, other in itertools.permutations(points, 2)
        if other[0] >= point[0] and other[1] >= point[1]
    }
    return np.array(sorted(points - dominated_points, reverse=True))


@given(
    SCORE_PAIRS_BY_ISSUE,
    st.tuples(TENTHS, TENTHS),
    st.sampled_from([0.5, np.inf]),
    st.sampled_from([None, 0.3]),
)
def test_additive_frontier_matches_enumeration(score_pairs_by_issue, reservations, cap, reference):
    tables = [[[pair[role] for pair in pairs] for pairs in score_pairs_by_issue] for role in (0, 1)]
    scenario = make_discrete_scenario(*tables, reservations)
    transformed_profile = replace(scenario.profiles[0], cap=cap, prospect_reference=reference)
    scenario = replace(scenario, profiles=(transformed_profile, scenario.profiles[1]))
    expected_frontier = enumerate_frontier(scenario)
    assert scenario.analysis.exact
    assert scenario.pareto() == pytest.approx(expected_frontier, abs=1e-9)
    nash_products = [surplus.prod() for surplus in expected_frontier - reservations if surplus.min() > -1e-9]
    assert (scenario.nash() is None) == (not nash_products)
    if nash_products:
        assert np.subtract(scenario.nash(), reservations).prod() == pytest.approx(
            max(nash_products), abs=1e-9
        )
        assert scenario.utilities(scenario.analysis.nash.offer) == pytest.approx(scenario.nash())


def test_solution_points_match_their_definitions():
    scenario = make_discrete_scenario(
        [[1, 0.95, 0.7, 0.55, 0.2, 0, 0.1]], [[0.1, 0.3, 0.5, 0.55, 0.8, 1, 0]], (0.2, 0.2)
    )
    analysis = scenario.analysis
    assert analysis.greatest_welfare.utilities == (0.95, 0.3)
    assert analysis.nash.utilities == (0.7, 0.5)
    assert analysis.kalai_smorodinsky.utilities == (0.7, 0.5)  # 2/3 and 1/2 of the maximum surpluses
    assert (len(analysis.zone), analysis.zone_share) == (4, pytest.approx(4 / 7))


def test_kalai_smorodinsky_point_differs_from_nash_point():
    analysis = make_discrete_scenario([[1, 0.9, 0.62, 0]], [[0, 0.5, 0.6, 1]]).analysis
    assert analysis.nash.utilities == (0.9, 0.5)
    assert analysis.kalai_smorodinsky.utilities == (0.62, 0.6)


@pytest.mark.parametrize(
    ("scenario", "expected_conflict"),
    [
        (make_discrete_scenario([[0, 5]], [[1, 2]]), 0),
        (make_zero_sum_scenario(10), 0.5**0.5),
        (make_discrete_scenario([[0, 1]], [[1, 0]]), 1),
    ],
)
def test_conflict_matches_closed_form(scenario, expected_conflict):
    assert scenario.analysis.conflict == pytest.approx(expected_conflict)


def test_continuous_analysis_is_approximate():
    analysis = make_zero_sum_scenario(reservations=(0.311, 0.1)).analysis
    assert not analysis.exact
    assert analysis.nash.utilities == pytest.approx((0.6055, 0.3945), abs=0.003)
    assert analysis.zone_share == pytest.approx(0.589, abs=0.01)
    assert make_zero_sum_scenario(reservations=(0.6, 0.6)).nash() is None


def test_large_frontier_is_subsampled_and_approximate(monkeypatch):
    monkeypatch.setattr(frontier, "_MAX_EXACT_SUMS", 200_000)
    # Each issue is one decimal digit of the utility, so all 10**8 outcomes are Pareto-optimal.
    tables = [[digit * 10.0**-exponent for digit in range(10)] for exponent in range(1, 9)]
    scenario = make_discrete_scenario(tables, [table[::-1] for table in tables])
    assert not scenario.analysis.exact
    assert scenario.nash() == pytest.approx((0.5, 0.5), abs=1e-4)


def test_frontier_search_matches_enumeration_with_interaction_terms(monkeypatch):
    enumerated = negenv.load_scenario(SAMPLE_FILES_DIRECTORY / "nonlinear")
    assert enumerated.analysis.exact
    assert enumerated.pareto() == pytest.approx(enumerate_frontier(enumerated))
    monkeypatch.setattr(frontier, "_MAX_ENUMERATED_OUTCOMES", 50)
    searched = negenv.load_scenario(SAMPLE_FILES_DIRECTORY / "nonlinear")
    assert (searched.analysis.exact, searched.pareto()) == (False, pytest.approx(enumerated.pareto()))


@pytest.mark.parametrize(("allowed_interval", "expected_frontier"), [((1, 2), [[0.5, 0.5]]), ((2, 2), [])])
def test_frontier_excludes_vetoed_outcomes(allowed_interval, expected_frontier):
    scenario = make_discrete_scenario([[1, 0.5, 0]], [[0, 0.5, 1]])
    first_profile = replace(scenario.profiles[0], allowed_intervals={0: (allowed_interval,)})
    second_profile = replace(scenario.profiles[1], allowed_intervals={0: ((0, 1),)})
    scenario = replace(scenario, profiles=(first_profile, second_profile))
    assert scenario.pareto().tolist() == expected_frontier
    assert (scenario.nash() is None) == (not expected_frontier)


@pytest.mark.parametrize("step_count", [None, 1_000_000])
@pytest.mark.parametrize("zone_width", [1e-3, 0])
def test_narrow_zone_of_agreement_is_found(step_count, zone_width):
    scenario = make_zero_sum_scenario(
        step_count, reservations=(0.5012, 0.4988 - zone_width - (1e-12 if step_count else 0))
    )
    assert scenario.nash() == pytest.approx((0.5012, 0.4988), abs=zone_width + 1e-9)


def test_frontiers_of_many_scenarios_at_once_equal_those_of_each():
    source = RandomScenarios("test", (1, 5), (2, 6))
    frontiers = find_additive_frontiers(source.value_scores[:80].reshape(40, 2, 6, 5))
    assert len(frontiers) == 40
    for index, utilities in enumerate(frontiers):
        np.testing.assert_allclose(utilities.T, source[index].analysis.frontier, rtol=0, atol=1e-12)
