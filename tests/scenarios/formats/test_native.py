"""Each utility model of native YAML, against worked examples and against the kernel."""

import re

import numpy as np
import pytest

import negenv
from negenv import NegenvError
from negenv.kernel.payoffs import compute_payoff
from tests.payoffs import assert_payoffs_match_scenario
from tests.scenarios.samples import SAMPLE_FILES_DIRECTORY, load_inline_scenario
from tests.support import (
    ACTION_MODES,
    REFERENCE_STRATEGIES,
    apply_actions,
    make_negotiation_state,
    needs_compiler,
)

ISSUE_X = "x: {range: [0, 1]}"
ISSUES_XY = f"{ISSUE_X}, y: {{range: [0, 1]}}"
ISSUES_XYZ = f"{ISSUES_XY}, z: {{range: [0, 1]}}"
PRICE_ISSUE = "x: {range: [0, 100]}"
MEMORY_ISSUE = "x: {range: [0, 1000]}"
LINEAR_PREFERENCE = "x: {weight: 1, best: 10, worst: 50, at_worst: 0.01}"
STEP_PREFERENCE = "x: {weight: 1, steps: {1: 1, 2: 0.7, 3: 0.2}}"
TIMESLOT_PREFERENCE = "x: {weight: 1, timeslot: {job: 2, free: {0: 1, 3: 4, 10: 2}}}"


def format_linear_preferences(*weights):
    return ", ".join(
        f"{name}: {{weight: {weight}, best: 1, worst: 0}}"
        for name, weight in zip("xyz", weights, strict=False)
    )


def add_option(preference, option):
    return f"{preference.removesuffix('}')}, {option}}}"


VETOED_PREFERENCE = add_option(LINEAR_PREFERENCE, "veto: true")
UTILISATION_PREFERENCES = format_linear_preferences(
    "0.5, utilisation: 0.9", "0.3, utilisation: 0.5", "0.2, utilisation: 0.1"
)
RATE_PREFERENCES = "x: {weight: 0.5, rate: {2: 1, 4: 0.8}}, y: {weight: -0.2, rate: {1: 1, 4: 0.5}}"
QUANTITY_ISSUES = "x: {range: [0, 4]}, y: {range: [0, 4], step: 1}"
PENALTY_TERM = (
    "coupled: {p: {adds_to: x, amount: -1, times: {x: value, y: value, z: {points: {0: 0.1, 1: 0.5}}}}}"
)

# Issues, preferences, party options, and the expected utility of some values of x, y and z.
CASES = {
    "weighted sum": (ISSUES_XYZ, format_linear_preferences(0.5, 0.3, 0.2), "", {(0.75, 0.4, 1): 0.695}),
    "linear": (
        PRICE_ISSUE,
        LINEAR_PREFERENCE,
        "",
        {(20,): 0.7525, (5,): 1, (50,): 0.01, (50.001,): 0, (60,): 0},
    ),
    "veto": (
        f"{PRICE_ISSUE}, y: {{range: [0, 1]}}",
        f"{VETOED_PREFERENCE}, y: {{weight: 1, best: 1, worst: 0}}",
        "",
        {(50, 1): 0.505, (60, 1): 0},
    ),
    "reputation": (ISSUE_X, format_linear_preferences(1), "reputation: {opinion: 0.5}", {(0.75,): 0.7}),
    "table": (
        "x: {values: [a, b, c]}",
        "x: {weight: 1, table: {a: 2, b: 5, c: 8}}",
        "",
        {("a",): 0.25, ("b",): 0.625},
    ),
    "steps": (
        "x: {range: [0, 3]}",
        STEP_PREFERENCE,
        "",
        {(0,): 1, (1,): 1, (1.0001,): 0.7, (2,): 0.7, (2.5,): 0.2},
    ),
    "steps with a minimum": (
        "x: {range: [0, 3]}",
        add_option(STEP_PREFERENCE, "minimum: 0.6"),
        "",
        {(2,): 0.7, (2.001,): 0},
    ),
    "steps on a list": ("x: {values: [3, 2, 0.5]}", STEP_PREFERENCE, "", {(3,): 0.2, (2,): 0.7, (0.5,): 1}),
    "square root": (
        MEMORY_ISSUE,
        "x: {weight: 1, worst: 100, best: 900, concave: sqrt}",
        "offset: 0.1",
        {(400,): 0.6, (99,): 0, (1000,): 1.1},
    ),
    "logarithm": (MEMORY_ISSUE, "x: {weight: 1, worst: 100, best: 900, concave: log}", "", {(400,): 0.6309}),
    "constrained, raw": (QUANTITY_ISSUES, RATE_PREFERENCES, "normalise: none", {(2, 3): 0.7, (2.5, 1): 0.8}),
    "constrained": (
        QUANTITY_ISSUES,
        RATE_PREFERENCES,
        "normalise: extremes",
        {(2, 3): 0.55, (4, 0): 1, (0, 4): 0},
    ),
    "timeslot": ("x: {values: [0, 3, 10]}", TIMESLOT_PREFERENCE, "", {(3,): 0.6, (0,): 0, (10,): 0.5}),
    "prospect": (
        ISSUE_X,
        format_linear_preferences(1),
        "prospect: {}",
        {(0,): 0, (0.3,): 0.3832, (0.5,): 0.6923, (0.7,): 0.8297, (1,): 1},
    ),
    "prospect off the scale": (
        ISSUE_X,
        format_linear_preferences(3),
        "prospect: {}, normalise: none, offset: -1",
        {(0.5,): 0.6923},
    ),
    "weight labels": (
        ISSUES_XYZ,
        format_linear_preferences("Very High", "medium", "low"),
        "",
        {(1, 0, 0): 0.5294, (0, 1, 0): 0.2941, (0, 0, 1): 0.1765},
    ),
    "list of labels": (ISSUES_XY, format_linear_preferences("[very low, high]", 0.6), "", {(1, 0): 0.4}),
    "workload": (
        ISSUES_XYZ,
        UTILISATION_PREFERENCES,
        "",
        {(1, 0, 0): 0.5864, (0, 1, 0): 0.2778, (0, 0, 1): 0.1358},
    ),
    "expected penalty": (
        f"{PRICE_ISSUE}, y: {{range: [0, 1]}}, z: {{range: [0, 1]}}",
        "x: {weight: 1, best: 100, worst: 0}, y: {weight: 0}, z: {weight: 0}",
        PENALTY_TERM,
        {(80, 0.25, 0.5): (80 - 0.3 * 0.25 * 80) / 100},
    ),
}


@pytest.mark.parametrize(
    ("issues", "preferences", "party_options", "utility_by_values"), CASES.values(), ids=CASES
)
def test_utility_model_in_scenario_export_and_kernel(issues, preferences, party_options, utility_by_values):
    scenario = load_inline_scenario(issues, preferences, party_options)
    negenv.export_scenario(scenario, "copy.yaml")
    exported_scenario = negenv.load_scenario("copy.yaml")
    for values, expected_utility in utility_by_values.items():
        offer = dict(zip("xyz", values, strict=False))
        assert scenario.utilities(offer)[0] == pytest.approx(expected_utility, abs=5e-5)
        assert exported_scenario.utilities(offer) == pytest.approx(scenario.utilities(offer))
    assert_payoffs_match_scenario(scenario, episodes=200, opponents="random", reservations=0.2, rounds=(2, 3))


def test_depreciation_applies_with_and_without_agreement():
    state = make_negotiation_state(
        load_inline_scenario(ISSUE_X, format_linear_preferences(1), "depreciation: 0.1, reservation: 0.3"),
        rounds=3,
    )
    assert compute_payoff(apply_actions(state, 1, 0.8, "accept"), 0).item() == pytest.approx(0.75)
    assert compute_payoff(apply_actions(state, 1, 0.8, "withdraw"), 0).item() == pytest.approx(0.25)


def test_vetoed_offer_is_unacceptable_at_zero_reservation_value():
    state = make_negotiation_state(load_inline_scenario(PRICE_ISSUE, VETOED_PREFERENCE))
    assert apply_actions(state, 0.5).parties[1].received_stats.is_acceptable.item()
    assert not apply_actions(state, 0.5001).parties[1].received_stats.is_acceptable.item()


def test_reservation_offer_is_converted_to_utility():
    assert negenv.load_scenario("price_only").reservations == pytest.approx((1.1 / 3.5, 1 / 3.5))


def test_sampled_reservation_offer_is_rounded_to_step():
    scenario = load_inline_scenario(
        "x: {range: [0, 1], step: 0.25}",
        format_linear_preferences(1),
        "reservation: {x: {between: [0.2, 0.8]}}",
    )
    variants = [scenario.sample_variant(np.random.default_rng(seed)) for seed in range(20)]
    assert {variant.reservations[0] for variant in variants} == {0.25, 0.5, 0.75}


def test_isolated_interaction_peak_is_found():
    names = "abcdefgh"
    bonus = ", ".join(f"{name}: {{points: {{0: 1, 1: 0}}}}" for name in names)
    scenario = load_inline_scenario(
        ", ".join(f"{name}: {{range: [0, 9], step: 1}}" for name in names),
        ", ".join(f"{name}: {{weight: 1, best: 9, worst: 0}}" for name in names),
        f"coupled: {{bundle: {{amount: 2, times: {{{bonus}}}}}}}",
    )
    assert negenv.negotiate("hardliner", "hardliner", scenario=scenario, rounds=3).payoffs == pytest.approx(
        (2, 2)
    )
    assert scenario.nash() == (2, 2)


@pytest.mark.parametrize("action", ACTION_MODES)
def test_combined_utility_models_match_kernel(action):
    assert_payoffs_match_scenario(
        SAMPLE_FILES_DIRECTORY / "every_model.yaml",
        opponents=REFERENCE_STRATEGIES,
        action=action,
        rounds=(2, 6),
    )


@needs_compiler
@pytest.mark.slow
def test_combined_utility_models_match_compiled_kernel():
    assert_payoffs_match_scenario(
        SAMPLE_FILES_DIRECTORY / "every_model.yaml", episodes=256, compile=True, opponents="random"
    )


@pytest.mark.parametrize("name", ["cloud_vm", "cloud_sla", "timeslot", "price_only", "dsl"])
def test_built_in_scenario_has_valid_variants(name):
    scenario = negenv.load_scenario(name)
    assert (scenario.roles, "illustrative" in scenario.description) == (("consumer", "provider"), True)
    assert scenario.nash() is not None
    assert len({scenario.sample_variant(np.random.default_rng(seed)).reservations for seed in range(5)}) == 5
    assert_payoffs_match_scenario(name, variants=8, rounds=(2, 5))


@pytest.mark.parametrize(
    ("issues", "preferences", "party_options", "message"),
    [
        (ISSUES_XY, format_linear_preferences(1), "", "parties.a: preferences: the issue 'y' is missing"),
        (ISSUE_X, "x: {weight: 1, best: 1}", "", "preferences.x: `best` and `worst` must be given together"),
        (
            ISSUE_X,
            "x: {weight: hihg, best: 1, worst: 0}",
            "",
            "x.weight: should be a number or one of very low",
        ),
        (ISSUE_X, format_linear_preferences(-1), "", "`normalise: extremes`"),
        (ISSUE_X, "x: {weight: 1, points: {0: 0, 1: 1, 1.0: 0}}", "", "the value 1 is given twice"),
        (PRICE_ISSUE, STEP_PREFERENCE, "", "the last step ends at 3, but the values go up to 100"),
        (ISSUE_X, "x: {weight: 1, best: 3, worst: 2, veto: true}", "", "a vetoes every value of x"),
        ("x: {values: [a, b]}", format_linear_preferences(1), "", "the value 'a' is not a number"),
        ("x: {values: [a, a]}", format_linear_preferences(1), "", "issues.x: the value 'a' is listed twice"),
        (
            ISSUE_X,
            add_option(format_linear_preferences(1), "only: [0.3]"),
            "",
            "a continuous issue takes [low, high]",
        ),
        (
            ISSUE_X,
            format_linear_preferences(1),
            "reservation: 35",
            "reservation: should be a utility from 0 to 1",
        ),
        (
            ISSUE_X,
            format_linear_preferences(1),
            "discount: {between: [0.5, 1.2]}",
            "at its upper bound: parties.a: discount",
        ),
        (
            ISSUE_X,
            format_linear_preferences(1),
            "coupled: {c: {amount: 1, times: {X: value}}}",
            "coupled.c: unknown issue 'X'",
        ),
    ],
)
def test_error_names_its_location(issues, preferences, party_options, message):
    with pytest.raises(NegenvError, match=f"^scenario.yaml: .*{re.escape(message)}"):
        load_inline_scenario(issues, preferences, party_options)
