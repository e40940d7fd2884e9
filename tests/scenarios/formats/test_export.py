"""Export to native YAML and to GeniusWeb: round trips, validity, and protection of existing files."""

import errno
import json
import re
import shutil
from decimal import Decimal
from pathlib import Path

import numpy as np
import pytest

import negenv
from negenv import NegenvError
from negenv.scenarios import grid
from negenv.scenarios.analysis import sampling
from negenv.scenarios.issues import DiscreteIssue, RangeIssue, decode_offer
from negenv.scenarios.profile import Profile
from negenv.scenarios.scenario import Scenario
from negenv.scenarios.value_functions import LookupTable, PiecewiseFunction
from tests.scenarios.samples import SAMPLE_DIRECTORIES, SAMPLE_FILES_DIRECTORY, load_inline_scenario
from tests.support import make_discrete_scenario


def assert_equivalent(scenario, exported):
    for attribute in ("issue_names", "roles", "n_outcomes", "reservations", "discounts"):
        assert getattr(exported, attribute) == getattr(scenario, attribute)
    for profile, copied_profile in zip(scenario.profiles, exported.profiles, strict=True):
        for attribute in ("depreciation", "utilisation", "market", "withheld_issue", "discloses_at"):
            assert getattr(copied_profile, attribute) == getattr(profile, attribute)
    grids = [grid.compute_knots(issue, (), 97) for issue in scenario.issues]
    outcomes, _ = sampling.sample_outcomes(grids, 300)
    for levels in outcomes.T.tolist():
        offer = decode_offer(scenario.issues, levels)
        assert exported.utilities(offer) == pytest.approx(scenario.utilities(offer), abs=1e-12)


def assert_valid_geniusweb_profile(path):
    """The conditions that GeniusWeb validates, in its decimal arithmetic."""
    space = json.loads(path.read_text(), parse_float=Decimal)["LinearAdditiveUtilitySpace"]
    issues, weights = space["domain"]["issuesValues"], space["issueWeights"]
    assert re.fullmatch("[a-zA-Z0-9]+", space["name"])
    assert re.fullmatch("[a-zA-Z0-9]+", space["domain"]["name"])
    assert issues.keys() == weights.keys() == space["issueUtilities"].keys()
    assert sum(weights.values()) == 1
    assert all(0 <= weight <= 1 for weight in weights.values())
    bid = space["reservationBid"]["issuevalues"] if space["reservationBid"] else {}
    for name, issue in issues.items():
        if "values" in issue:
            utilities = space["issueUtilities"][name]["DiscreteValueSetUtilities"]["valueUtilities"]
            assert list(utilities) == issue["values"]
            assert all(0 <= utility <= 1 for utility in utilities.values())
            assert name not in bid or bid[name] in issue["values"]
        else:
            linear_utilities = space["issueUtilities"][name]["NumberValueSetUtilities"]
            low, high, step = (issue["range"][key] for key in ("low", "high", "step"))
            assert linear_utilities["lowValue"] == low < high == linear_utilities["highValue"]
            assert 0 <= linear_utilities["lowUtility"] <= 1
            assert 0 <= linear_utilities["highUtility"] <= 1
            for value in (high, bid.get(name, low)):
                assert low <= value <= high
                assert (value - low) % step == 0


def generate_additive_scenario(seed):
    """Discrete and range issues, whose scores may be negative, constant or of very different sizes."""
    rng = np.random.default_rng(seed)
    issues, scores_by_party = [], ([], [])
    for index in range(rng.choice([1, 3, 7, 12])):
        value_count = int(rng.integers(1, 6))
        is_range = rng.random() < 0.4
        if is_range:
            low, step = float(rng.choice([0, -0.3, 100, 1 / 7])), float(rng.choice([1, 0.01, 2.5, 1 / 3]))
            issues.append(RangeIssue(f"i{index}", low, low + (value_count - 0.5) * step, step))
        else:
            issues.append(DiscreteIssue(f"i{index}", tuple(range(value_count))))
        for scores in scores_by_party:
            magnitude = rng.choice([0, 1e-18, 1e-6, 1 / 3, 1, 1e6])
            values = tuple((magnitude * rng.uniform(-0.5, 1, 2 if is_range else value_count)).tolist())
            scores.append(PiecewiseFunction((0, value_count), values) if is_range else LookupTable(values))
    profiles = [
        Profile(name, tuple(scores), reservation=rng.uniform(-0.1, 0.5))
        for name, scores in zip(("café", "買い手"), scores_by_party, strict=True)
    ]
    return Scenario("a random one", tuple(issues), tuple(profiles))


@pytest.mark.parametrize("seed", range(60))
def test_geniusweb_export_is_valid_and_keeps_utilities(seed, monkeypatch):
    monkeypatch.setattr("negenv.scenarios.formats.geniusweb.writer._MAX_CANDIDATE_BIDS", 100)
    scenario = generate_additive_scenario(seed)
    negenv.export_scenario(scenario, "copy")
    for file_name in ("profileA.json", "profileB.json"):
        assert_valid_geniusweb_profile(Path("copy", file_name))
    exported = negenv.load_scenario("copy")
    assert (exported.n_outcomes, exported.reservations) == (scenario.n_outcomes, scenario.reservations)
    rng = np.random.default_rng(seed)
    levels = [rng.integers(issue.size, size=20) for issue in scenario.issues]
    for original_profile, copied_profile in zip(scenario.profiles, exported.profiles, strict=True):
        magnitude = sum(max(map(abs, function.scores)) for function in original_profile.value_functions)
        expected_utilities = pytest.approx(
            original_profile.compute_utility(levels), abs=1e-11 * max(magnitude, 1)
        )
        assert copied_profile.compute_utility(levels) == expected_utilities


def test_geniusweb_export_keeps_cent_steps_at_one_billion():
    issue = RangeIssue("Price", 1_000_000_000.01, 1_000_000_000.07, 0.01)
    profiles = (
        Profile("buyer", (PiecewiseFunction((0, 6), (1, 0)),)),
        Profile("seller", (PiecewiseFunction((0, 6), (0, 1)),)),
    )
    negenv.export_scenario(Scenario("cents", (issue,), profiles), "copy")
    exported = negenv.load_scenario("copy")
    assert exported.n_outcomes == 7
    assert exported.utilities({"Price": 1_000_000_000.03}) == pytest.approx((4 / 6, 2 / 6), abs=1e-12)


@pytest.mark.parametrize(
    "path",
    [
        *(SAMPLE_FILES_DIRECTORY / name for name in [*SAMPLE_DIRECTORIES, "every_model.yaml"]),
        "cloud_sla",
        "timeslot",
        "dsl",
    ],
)
def test_native_yaml_round_trip(path):
    scenario = negenv.load_scenario(path)
    negenv.export_scenario(scenario, "copy.yaml")
    assert_equivalent(scenario, negenv.load_scenario("copy.yaml"))


@pytest.mark.parametrize(
    "scenario",
    [
        negenv.load_scenario(SAMPLE_FILES_DIRECTORY / "geniusweb"),
        make_discrete_scenario([[-3, 1, 8], [0, 0]], [[0.4, 0.2, 0], [0.1, 0]], (-1, 0.25)),
    ],
)
def test_geniusweb_round_trip_with_and_without_extras(scenario):
    negenv.export_scenario(scenario, "copy")
    assert_equivalent(scenario, negenv.load_scenario("copy"))
    Path("copy/negenv.json").unlink()
    for file_name in ("profileA.json", "profileB.json"):
        assert_valid_geniusweb_profile(Path("copy", file_name))
    without_extras = negenv.load_scenario("copy")
    utilities, _ = without_extras.analysis.sampled_utilities
    assert 0 <= utilities.min() < utilities.max() <= 1
    # The second profile needs no rescaling, and its reservation bid is its worst acceptable outcome.
    assert without_extras.pareto()[:, 1] == pytest.approx(scenario.pareto()[:, 1])
    if scenario.reservations[1] > 0:
        expected_reservation = min(
            utility for utility in utilities[:, 1] if utility >= scenario.reservations[1]
        )
    else:
        expected_reservation = 0
    assert without_extras.reservations[1] == pytest.approx(expected_reservation)


def test_geniusweb_round_trip_keeps_market_and_disclosure_keys():
    scenario = load_inline_scenario(
        "Price: {range: [0, 10], step: 1}, Extra: {values: [none, modem]}",
        "Price: {weight: 3, best: 0, worst: 10, utilisation: 0.5}, Extra: {weight: 0}",
        "holds_back: Extra, discloses_at: 0.4, market: {competitors: 3}, depreciation: 0.1",
    )
    negenv.export_scenario(scenario, "copy")
    exported = negenv.load_scenario("copy")
    assert_equivalent(scenario, exported)
    assert (exported.profiles[0].withheld_issue, exported.profiles[0].discloses_at) == (1, 0.4)


@pytest.mark.parametrize(
    ("name", "message"), [("cloud_vm", "Price: GeniusWeb has no continuous"), ("cloud_sla", "coupled")]
)
def test_geniusweb_export_rejects_unsupported_scenario(name, message):
    with pytest.raises(NegenvError, match=message):
        negenv.export_scenario(negenv.load_scenario(name), "copy")
    assert not Path("copy").exists()


def test_existing_file_is_not_overwritten():
    Path("existing.yaml").write_text("original content")
    with pytest.raises(NegenvError, match="exists already"):
        negenv.export_scenario(negenv.load_scenario("dsl"), "existing.yaml")
    assert Path("existing.yaml").read_text() == "original content"


@pytest.mark.parametrize(
    "output_path", ["files", "link", "files/new/..", "files/new/../space.yml", "link/space.yml", "space.yaml"]
)
def test_input_files_are_never_replaced(output_path):
    directory = Path(shutil.copytree(SAMPLE_FILES_DIRECTORY / "negmas", "files"))
    Path("link").symlink_to(directory)
    Path("space.yaml").symlink_to(directory / "space.yml")
    with pytest.raises(NegenvError, match="exists already"):
        negenv.export_scenario(negenv.load_scenario(SAMPLE_FILES_DIRECTORY / "geniusweb"), output_path)
    assert read_directory(directory) == read_directory(SAMPLE_FILES_DIRECTORY / "negmas")


def read_directory(directory):
    return {path.name: path.read_bytes() for path in directory.iterdir()}


def test_failed_export_leaves_no_files(monkeypatch):
    open_path = Path.open

    def fail_on_last_file(path, *args, **kwargs):
        if path.name == "negenv.json":
            raise OSError(errno.ENOSPC, "No space left on device")
        return open_path(path, *args, **kwargs)

    scenario = negenv.load_scenario(SAMPLE_FILES_DIRECTORY / "geniusweb")
    monkeypatch.setattr(Path, "open", fail_on_last_file)
    with pytest.raises(NegenvError, match="copy: No space left"):
        negenv.export_scenario(scenario, "copy")
    assert read_directory(Path("copy")) == {}


def test_edited_reservation_bid_overrides_extras():
    negenv.export_scenario(negenv.load_scenario(SAMPLE_FILES_DIRECTORY / "geniusweb"), "copy")
    profile = json.loads(Path("copy/profileA.json").read_text())
    profile["LinearAdditiveUtilitySpace"]["reservationBid"] = {"issuevalues": {"Power": "5000"}}
    Path("copy/profileA.json").write_text(json.dumps(profile))
    assert negenv.load_scenario("copy").reservations[0] == pytest.approx(0.48)
