"""The NegoLog reader, against utilities computed from the format's definition."""

import re
import shutil
from pathlib import Path

import pytest

from negenv import NegenvError, load_scenario
from negenv.scenarios.sources.loading import load_scenarios
from tests.scenarios.samples import SAMPLE_FILES_DIRECTORY, copy_edited_sample

RESERVATION_BID = '"reservationBid": {"Disk": 500, "Région": "north"},'


def test_utilities_are_matched_by_name_and_not_normalized():
    scenario = load_scenario(SAMPLE_FILES_DIRECTORY / "negolog")
    assert (scenario.name, scenario.roles) == ("negolog", ("profileA", "profileB"))
    assert scenario.issue_names == ["Région", "Disk"]
    assert scenario.issues[1].values == ("250", "500", "1000")
    assert scenario.utilities({"Région": "north", "Disk": "1000"}) == pytest.approx((0.75 + 0.4, 0.1))
    assert scenario.utilities({"Région": "south", "Disk": "250"}) == pytest.approx((0.15 + 0.05, 1))
    assert scenario.reservations == pytest.approx((0.3, 0.3 + 0.1))
    assert scenario.discounts == (1, 1)


@pytest.mark.parametrize(
    ("entry", "expected_reservation"),
    [
        ("", 0),
        ('"reservationBid": null,', 0),
        ('"reservationBid": {"Disk": "250"},', 0.6),
        ('"reservationBid": null, "reservationValue": 0.2,', 0.2),
        (f'{RESERVATION_BID} "reservationValue": 0.4,', 0.4),
    ],
)
def test_reservation_value(entry, expected_reservation):
    scenario = load_scenario(copy_edited_sample("negolog", "profileB.json", RESERVATION_BID, entry))
    assert scenario.reservations[1] == pytest.approx(expected_reservation)


@pytest.mark.parametrize(
    ("old", "new", "message"),
    [
        ('"Région": 0.4, ', "", "issueWeights: the issue 'Région' is missing"),
        ('"Disk": {"1000"', '"Disc": {"1000"', "issues: unknown issue 'Disc'"),
        ('"1000": 0.0, ', "", "issues.Disk: the value '1000' has no score"),
        ('"1000": 0.0, ', '"1000": 0.0, "2000": 0.0, ', "issues.Disk: unknown value '2000'"),
        ('"Disk": 500', '"Disk": 750', "reservationBid.Disk: unknown value '750'"),
        (
            '"issues"',
            '"reservationValue": 0.2, "issues"',
            "is 0.2, but the utility of `reservationBid` is 0.4",
        ),
        ('"issues"', '"discountFactor": 0.9, "issues"', "the key 'discountFactor' is not supported"),
        ('"issues"', '"reservation": 0.2, "issues"', "the key 'reservation' is not supported"),
    ],
)
def test_invalid_profile_is_rejected(old, new, message):
    with pytest.raises(NegenvError, match=f"^negolog: profileB.json: .*{re.escape(message)}"):
        load_scenario(copy_edited_sample("negolog", "profileB.json", old, new))


def test_unreadable_specs_file_is_skipped_if_profiles_are_named():
    directory = copy_edited_sample("negolog", "specs.json", "}", "")
    assert load_scenario(directory, ["profileB", "profileA"]).reservations == pytest.approx((0.4, 0.3))


def test_directory_of_domains_is_a_set():
    for name in ("domain0", "domain1"):
        shutil.copytree(SAMPLE_FILES_DIRECTORY / "negolog", Path("domains", name))
        Path("domains", name, "bid_space.png").write_bytes(b"\x89PNG\r\n")
    Path("domains/domains.xlsx").write_bytes(b"PK\x03\x04\xff")
    loaded = load_scenarios("domains")
    assert loaded.is_set
    assert [scenario.name for scenario in loaded.scenarios] == ["domain0", "domain1"]
