"""The readers of other tools' formats, against utilities computed from the formats' definitions."""

import re
import shutil
import sys
from pathlib import Path

import pytest

from negenv import NegenvError, load_scenario
from tests.payoffs import assert_payoffs_match_scenario
from tests.scenarios.samples import (
    SAMPLE_DIRECTORIES,
    SAMPLE_FILES_DIRECTORY,
    copy_edited_sample,
    copy_sample,
)


@pytest.mark.parametrize(
    ("area", "years", "rent", "expected_utilities"),
    [
        ("city&region", 2, 200, (0.1, 0.2 + 0.35)),
        ("city&region", 5, 150, (0.1 + 0.075 + 0.3, 0.125 + 0.4375)),
        ("R&D park ", 4, 180, (0.4, 0.15 + 0.7)),
        ("R&D park ", 10, 110, (1, 0.0875)),
    ],
)
def test_genius_additive_utilities(area, years, rent, expected_utilities):
    scenario = load_scenario(SAMPLE_FILES_DIRECTORY / "genius")
    assert scenario.utilities({" Área ": area, "Years": years, "Rent": rent}) == pytest.approx(
        expected_utilities
    )
    assert (scenario.reservations, scenario.discounts) == ((0.25, 0), (0.8, 1))
    assert (scenario.issues[0].size, scenario.n_outcomes) == (2, None)


@pytest.mark.parametrize(
    ("text", "expected_discount"), [("0", 1), ("-1", 1), ("1.5", 1), ("1", 1), ("0.1", 0.1)]
)
def test_genius_discount_outside_unit_interval_is_ignored(text, expected_discount):
    assert (
        load_scenario(copy_edited_sample("genius", "landlord.xml", '"s"', f'"{text}"')).discounts[1]
        == expected_discount
    )


@pytest.mark.parametrize(
    ("x", "y", "expected_utilities"),
    [(2, 3, (0.7, 0.9)), (4, 3, (1, 0.9)), (5, 2, (0.4, 0.1)), (1, 9, (0, 0.9))],
)
def test_genius_hyperrectangle_utilities(x, y, expected_utilities):
    assert load_scenario(SAMPLE_FILES_DIRECTORY / "nonlinear").utilities({"x": x, "y": y}) == pytest.approx(
        expected_utilities
    )


def test_geniusweb_utilities():
    scenario = load_scenario(SAMPLE_FILES_DIRECTORY / "geniusweb")
    assert (scenario.issues[0].values, scenario.n_outcomes) == (("3500", "5000"), 6)
    assert scenario.utilities({"Power": "5000", "Units": 10}) == pytest.approx((0.48 + 0.32, 0.3))
    assert scenario.reservations == pytest.approx((0.12, 0))


def test_negmas_utilities():
    scenario = load_scenario(SAMPLE_FILES_DIRECTORY / "negmas")
    assert scenario.utilities({"Version": "1.10", "Count": 3, "Price": 10}) == pytest.approx((0.75, -0.9))
    assert scenario.utilities({"Version": "no", "Count": 1, "Price": 50}) == pytest.approx((0, 2.5))
    assert (scenario.reservations, scenario.discounts) == ((0, -0.5), (0.5, 1))


def test_files_written_by_negmas_match_its_utilities():
    negmas = pytest.importorskip("negmas")
    functions = negmas.preferences.value_fun
    issues = [
        negmas.make_issue(values, name) for name, values in (("a", 4), ("b", [1.5, 2.5]), ("c", (0.0, 5.0)))
    ]
    space = negmas.make_os(issues, name="space")
    value_functions = [
        functions.LinearFun(0.3),
        functions.ConstFun(0.2),
        functions.TriangularFun(1, 2, 4, 0.1, 2),
    ]
    negmas_functions = (
        negmas.LinearAdditiveUtilityFunction(value_functions, [1, 2, 3], outcome_space=space, name="first"),
        negmas.AffineUtilityFunction([1, -2, 0.5], 7, outcome_space=space, name="second"),
    )
    for directory, write in (("yaml", negmas.Scenario.to_yaml), ("json", negmas.Scenario.to_json)):
        write(negmas.Scenario(space, negmas_functions), Path(directory))
        scenario = load_scenario(Path(directory))
        for outcome in ((0, 1.5, 0.5), (3, 2.5, 1.7), (2, 1.5, 3.9)):
            expected_utilities = [utility(outcome) for utility in negmas_functions]
            assert scenario.utilities(dict(zip("abc", outcome, strict=True))) == pytest.approx(
                expected_utilities
            )


@pytest.mark.parametrize("directory", SAMPLE_DIRECTORIES)
def test_kernel_payoffs_match_sample_files(directory):
    assert_payoffs_match_scenario(SAMPLE_FILES_DIRECTORY / directory, rounds=(2, 5))


INVALID_EDITS_BY_FILE = {
    ("genius", "landlord.xml"): [
        ("</utility_space>", "", "line 1: <utility_space> is never closed"),
        ("</objective>", "", "line 17: unexpected </utility_space> while line 2"),
        (' evaluation="0"', "", "issue 7 ( Área ): line 4: <item> has no `evaluation`"),
        ("park ", "park", "the value 'R&D park ' has no score"),
        ('"0.2"', '"0,2"', "line 12: <weight>: `value` should be a number, not '0,2'"),
        ('<weight index="4"', '<weight index="9"', "(Rent): the profile has no <weight>"),
        ('<issue index="4"', '<issue index="2"', "same index as the one on line 7"),
        ("triangular", "faratin", "unknown ftype 'faratin'"),
        ("<utility_space>", '<utility_space type="constraint">', "not supported"),
    ],
    ("genius", "b.xml"): [
        (
            'upperbound="10"',
            'upperbound="1"',
            "line 12: <issue>: a range needs finite bounds in ascending order",
        ),
    ],
    ("nonlinear", "one.xml"): [
        ('"sum"', '"max"', "line 2: <ufun>: only the aggregation 'sum'"),
        ('EXCLUDES index="1"', 'EXCLUDES index="3"', "no issue with index 3"),
    ],
    ("geniusweb", "buyer.json"): [
        ('"5000": 0.8,', "", "issueUtilities.Power: the value '5000' has no score"),
        ('"Units": 0.4,', "", "issueWeights: the issue 'Units' is missing"),
        ("reservationBid", "reservationbid", "Did you mean 'reservationBid'"),
    ],
    ("geniusweb", "seller.json"): [
        ('"step": 4', '"step": 3', "its domain differs from the one in buyer.json"),
        ('"reservationBid": null', '"discount": 0.9', "'discount' is not supported"),
    ],
    ("negmas", "buyer.yml"): [
        ("[0.2, 0.3, 0.5]", "[0.2, 0.8]", "ufun: `weights` should list one entry"),
        ("AffineFun", "LambdaFun", "values.2 (Price): the type 'LambdaFun' is not"),
        ("weights", "weight", "unknown key 'weight'. Did you mean 'weights'"),
        ("ExpDisc", "LinDisc", "the type 'LinDiscountedUFun' is not supported"),
        ("discount: 0.5", "discount: !!python/name:os.getcwd", "line 2: could not"),
    ],
    ("negmas", "space.yml"): [
        ("ContiguousIssue", "CallableIssue", "issue 'Count': the type 'CallableIssue'"),
    ],
}
"""Each edit is the old text, the new text and part of the expected error message."""


@pytest.mark.parametrize(
    ("directory", "filename", "old", "new", "message"),
    [(*path, *edit) for path, edits in INVALID_EDITS_BY_FILE.items() for edit in edits],
)
def test_error_names_file_and_location(directory, filename, old, new, message):
    with pytest.raises(NegenvError, match=f"^{directory}: {filename}: .*{re.escape(message)}"):
        load_scenario(copy_edited_sample(directory, filename, old, new))


def test_negmas_type_is_not_imported():
    assert (
        load_scenario(copy_edited_sample("negmas", "buyer.yml", "type: Exp", "type: this.Exp")).discounts[0]
        == 0.5
    )
    assert "this" not in sys.modules


def test_declared_entities_are_not_expanded():
    declaration = '<!DOCTYPE x [<!ENTITY e "expanded">]>\n<negotiation_template>'
    directory = copy_edited_sample("genius", "b.xml", "<negotiation_template>", declaration)
    (directory / "b.xml").write_text(
        (directory / "b.xml").read_text("utf-8").replace("Years", "&e;"), "utf-8"
    )
    assert load_scenario(directory).issue_names[1] == "&e;"


def test_undeclared_encoding_requires_encoding_option():
    directory = copy_sample("genius")
    (directory / "b.xml").write_text((directory / "b.xml").read_text("utf-8"), "cp1252")
    with pytest.raises(NegenvError, match=r"b\.xml: .*`encoding` option"):
        load_scenario(directory)
    assert load_scenario(directory, encoding="cp1252") == load_scenario(SAMPLE_FILES_DIRECTORY / "genius")


def test_three_profiles_require_selection_and_unselected_may_be_invalid():
    directory = copy_sample("genius")
    shutil.copy(directory / "landlord.xml", directory / "agent.xml")
    with pytest.raises(NegenvError, match=r"choose two .*: a_domain_tenant\.xml, agent\.xml, landlord\.xml"):
        load_scenario(directory)
    (directory / "agent.xml").write_text("<utility_space>")
    assert load_scenario(directory, ["landlord", "a_domain_tenant.xml"]).reservations == (0, 0.25)


def test_matching_domain_is_selected():
    directory = copy_sample("genius")
    shutil.copy(directory / "b.xml", directory / "same.xml")
    shutil.copy(SAMPLE_FILES_DIRECTORY / "nonlinear/domain.xml", directory / "a.xml")
    assert load_scenario(directory).issue_names[1] == "Years"
    (directory / "same.xml").write_text(
        (directory / "b.xml").read_text("utf-8").replace("Years", "Ages"), "utf-8"
    )
    with pytest.raises(NegenvError, match=r"match the domains b\.xml and same\.xml"):
        load_scenario(directory)
    assert load_scenario(directory / "same.xml").issue_names[1] == "Ages"


@pytest.mark.parametrize("name", ["~backup.yaml", "x" * 300, "a\0b", None])
def test_invalid_path_raises_negenv_error(name):
    with pytest.raises(NegenvError):
        load_scenario(name)
