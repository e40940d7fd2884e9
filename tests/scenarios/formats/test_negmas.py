"""Types, reservation values and unsupported features in NegMAS files."""

import re
from pathlib import Path

import pytest

from negenv import NegenvError, load_scenario
from tests.scenarios.samples import SAMPLE_FILES_DIRECTORY, copy_edited_sample

PRICE_ISSUE = "{name: price, type: ContiguousIssue, values: [0, 10]}"


def load_price_scenario(utility_function, issue=PRICE_ISSUE):
    """Both parties have `utility_function`."""
    Path("files").mkdir()
    Path("files/space.yml").write_text(f"{{type: CartesianOutcomeSpace, issues: [{issue}]}}")
    for name in ("a", "b"):
        Path(f"files/{name}.yml").write_text(utility_function)
    return load_scenario("files")


@pytest.mark.parametrize("prefix", ["Discrete", "Enumerable"])
def test_cartesian_outcome_space_types(prefix):
    directory = copy_edited_sample("negmas", "space.yml", ".Cartesian", f".{prefix}Cartesian")
    assert load_scenario(directory) == load_scenario(SAMPLE_FILES_DIRECTORY / "negmas")


@pytest.mark.parametrize(
    ("definition", "expected_values"),
    [
        ("ContiguousIssue, values: [2, 4]", [2, 3, 4]),
        ("ContiguousIssue, values: [2, 12, 5]", [2, 7, 12]),
        ("ContiguousIssue, values: [2, 13], step: 5", [2, 7, 12]),
        ("DiscreteCardinalIssue, values: [7, 2.5, 7]", [7, 2.5]),
        ("SingletonIssue, values: [3]", [3]),
    ],
)
def test_issue_values(definition, expected_values):
    scenario = load_price_scenario(
        "{type: AffineUtilityFunction, weights: [2]}", f"{{name: x, type: {definition}}}"
    )
    issue = scenario.issues[0]
    assert [issue.decode_level(index) for index in range(issue.size)] == expected_values
    assert scenario.utilities({"x": expected_values[-1]})[0] == 2 * expected_values[-1]


@pytest.mark.parametrize("value", [None, "-.inf", "-.Inf", "-Infinity", ".nan", "NaN", "null"])
@pytest.mark.parametrize(("bias", "expected_reservation"), [(3, -7), (12, 0)])
def test_unbounded_reserved_value_accepts_every_outcome(value, bias, expected_reservation):
    entry = f", reserved_value: {value}" if value else ""
    scenario = load_price_scenario(f"{{type: AffineUtilityFunction, weights: [-1], bias: {bias}{entry}}}")
    assert scenario.reservations == (expected_reservation, expected_reservation)


@pytest.mark.parametrize(
    ("outer_value", "inner_value", "expected_reservation"),
    [("-.inf", "-.inf", -10), ("-.inf", -4, -4), (0, "-.inf", 0), (-2, -4, -2)],
)
def test_reserved_value_of_discounted_function(outer_value, inner_value, expected_reservation):
    inner = f"{{type: AffineUtilityFunction, weights: [-1], reserved_value: {inner_value}}}"
    scenario = load_price_scenario(
        f"{{type: ExpDiscountedUFun, reserved_value: {outer_value}, ufun: {inner}}}"
    )
    assert scenario.reservations[0] == expected_reservation


def test_rounding_error_is_not_a_negative_reservation_value():
    scenario = load_price_scenario("{type: AffineUtilityFunction, weights: [-0.07], bias: 0.7}")
    assert scenario.utilities({"price": 10})[0] < 0
    assert scenario.reservations == (0, 0)


@pytest.mark.parametrize(
    ("start", "middle", "end", "expected_utilities"),
    [(0, 0, 10, [0, 0.9, 0.1, 0]), (0, 10, 10, [0, 0.1, 0.9, 0]), (1, 1, 1, [0, 0, 0, 0])],
)
def test_triangle_is_zero_at_both_ends(start, middle, end, expected_utilities):
    function = f"{{type: TriangularFun, start: {start}, middle: {middle}, end: {end}}}"
    scenario = load_price_scenario(f"{{type: LinearAdditiveUtilityFunction, values: [{function}]}}")
    utilities = [scenario.utilities({"price": price})[0] for price in (0, 1, 9, 10)]
    assert utilities == pytest.approx(expected_utilities)


def test_metadata_and_empty_features_are_ignored():
    entries = "stability: 500\nid: x\nconstraints: []\nreserved_outcome: null\nfactor: relative_time\nufun:"
    assert load_scenario(copy_edited_sample("negmas", "buyer.yml", "ufun:", entries)) == load_scenario(
        SAMPLE_FILES_DIRECTORY / "negmas"
    )


@pytest.mark.parametrize(
    ("file_name", "old", "new", "message"),
    [
        ("space.yml", ".Cartesian", ".SubsetCartesian", "'SubsetCartesianOutcomeSpace' is not supported"),
        ("space.yml", "name: order", "constraints: [budget]", "the key 'constraints' is not supported"),
        ("space.yml", "name: order", "outcomes: [[no, 1, 0]]", "the key 'outcomes' is not supported"),
        ("space.yml", "name: order", "invalid: [[no, 1, 0]]", "the key 'invalid' is not supported"),
        ("space.yml", "ContiguousIssue, values", "OptionalIssue, base", "'OptionalIssue' is not supported"),
        ("space.yml", "ContiguousIssue", "CountableInfiniteIssue", "'CountableInfiniteIssue' is not"),
        ("space.yml", "50.0]", "50.0], step: 5", "`step` is not a parameter of ContinuousIssue"),
        ("space.yml", "[1, 3]", "[1, 3, 1], step: 2", "`values` should be two bounds"),
        ("buyer.yml", "  weights", "  _constraints: [budget]\n  weights", "the key '_constraints' is not"),
        ("buyer.yml", "ufun:", "reserved_outcome: [no, 1, 0]\nufun:", "the key 'reserved_outcome' is not"),
        ("buyer.yml", "ufun:", "factor: time\nufun:", "`factor` should be 'step' or 'relative_time'"),
        ("buyer.yml", "ufun:", "bias: 1\nufun:", "`bias` is not a parameter of ExpDiscountedUFun"),
        ("buyer.yml", "TableFun,", "TableFun, bias: 1,", "`bias` is not a parameter of TableFun"),
        ("buyer.yml", "AffineFun,", "AffineFun, scale: 2,", "`scale` is not a parameter of AffineFun"),
        ("buyer.yml", "AffineFun,", "AffineFun, max_value: 1,", "unknown key 'max_value'"),
        ("buyer.yml", "AffineFun,", "QuadraticFun, a2: 1,", "the type 'QuadraticFun' is not supported"),
        ("seller.json", '"bias"', '"discount": 0.9, "bias"', "`discount` is not a parameter of LinearAdd"),
        ("seller.json", '"bias"', '"discount_factor": 0.9, "bias"', "the key 'discount_factor' is not"),
        ("seller.json", "-0.5", "Infinity", "reserved_value: should be a finite number"),
    ],
)
def test_unsupported_feature_is_rejected(file_name, old, new, message):
    with pytest.raises(NegenvError, match=f"^negmas: {file_name}: .*{re.escape(message)}"):
        load_scenario(copy_edited_sample("negmas", file_name, old, new))
