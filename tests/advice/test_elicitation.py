"""Weights recovered from simulated users, whose true weights are known."""

import re
from pathlib import Path

import numpy as np
import pytest

import negenv
from negenv import NegenvError
from negenv.advice.elicitation.interview import Interview
from negenv.advice.elicitation.ranking import fit_to_deals
from negenv.advice.elicitation.scenario_file import ScenarioFile
from negenv.utils.io import parse_yaml
from tests.advice.contracts import STORAGE_SCENARIO, sample_offer

TRUE_WEIGHTS = [0.5, 0.2, 0.2, 0.1]


@pytest.fixture
def scenario():
    Path("true.yaml").write_text(STORAGE_SCENARIO.replace(", veto: true", ""), "utf-8")
    return negenv.load_scenario("true.yaml")


def load_written_scenario(file, comments=()):
    Path("fitted.yaml").write_text(file.serialize(comments), "utf-8")
    return negenv.load_scenario("fitted.yaml")


def get_weights(scenario):
    return [np.ptp(function.scores) for function in scenario.profiles[0].value_functions]


class SimulatedUser:
    """Reads each displayed comparison, and prefers the offer with the higher utility in `scenario`."""

    def __init__(self, scenario, other_answers=()):
        self.scenario, self.other_answers, self.lines = scenario, iter(other_answers), []

    def display(self, text):
        self.lines.append(text)

    def prompt(self, question, default):
        if "Which is better" not in question:
            return next(self.other_answers) or default
        utilities = []
        for line in self.lines[-2:]:
            offer = {"Price": 2, "Term": 24, "Uptime": 99.9, "Payment": "net 30"}
            offer |= re.findall(r"(Price|Term|Uptime|Payment) ([\d.]+|upfront|net \d+)", line)
            utilities.append(self.scenario.utilities(offer)[0])
        return "=" if abs(utilities[0] - utilities[1]) < 1e-9 else "12"[int(np.argmax(utilities))]


def test_ten_comparisons_recover_the_weights(scenario):
    file = ScenarioFile.from_path(Path("true.yaml"), None, "utf-8")
    user = SimulatedUser(scenario)
    lines = Interview(file, user.prompt, user.display).complete_file(10)
    assert get_weights(load_written_scenario(file, lines)) == pytest.approx(TRUE_WEIGHTS, abs=0.03)
    assert re.match(r"The weights reproduce (9|10) of your 10 answers", lines[0])


def test_interview_asks_for_missing_directions_and_the_reservation(scenario):
    file = ScenarioFile.from_document({"issues": parse_yaml(STORAGE_SCENARIO)["issues"]}, "buyer")
    answers = ["1.50", "$2.50", "", "", "3 2", "3, 2, 1", "3>2>1", "2.20", "", "", "upfront"]
    user = SimulatedUser(scenario, answers)
    Interview(file, user.prompt, user.display).complete_file(4)
    fitted = load_written_scenario(file)
    assert "  Give each number from 1 to 3 once." in user.lines
    assert fitted.utilities({"Price": 1.5, "Term": 12, "Uptime": 99.99, "Payment": "net 60"})[
        0
    ] == pytest.approx(1)
    assert fitted.utilities({"Price": 2.5, "Term": 36, "Uptime": 99.5, "Payment": "upfront"})[0] == 0
    limit = {"Price": 2.2, "Term": 24, "Uptime": 99.9, "Payment": "upfront"}
    assert fitted.reservations[0] == pytest.approx(fitted.utilities(limit)[0])


def write_deals(scenario, count, rank_heading="Rank"):
    rng = np.random.default_rng(0)
    deals = [sample_offer(rng, scenario) for _ in range(count)]
    ranks = np.argsort(np.argsort([-scenario.utilities(deal)[0] for deal in deals])) + 1
    rows = [
        [rank_heading, *scenario.issue_names],
        *([rank, *deal.values()] for rank, deal in zip(ranks, deals, strict=True)),
    ]
    Path("deals.csv").write_text("".join(",".join(map(str, row)) + "\n" for row in rows), "utf-8")
    return Path("deals.csv")


def test_ranked_deals_recover_the_weights(scenario):
    file = ScenarioFile.from_path(Path("true.yaml"), None, "utf-8")
    lines = fit_to_deals(file, write_deals(scenario, 20), "utf-8")
    assert get_weights(load_written_scenario(file, lines)) == pytest.approx(TRUE_WEIGHTS, abs=0.05)
    assert re.match(r"The weights order (9\d|100)% of the 190 pairs of 20 deals", lines[0])


def test_ranked_deals_recover_unknown_directions(scenario):
    file = ScenarioFile.from_document({"issues": parse_yaml(STORAGE_SCENARIO)["issues"]}, None)
    lines = fit_to_deals(file, write_deals(scenario, 30), "utf-8")
    assert re.findall(r"from (.+) to", "\n".join(lines[1:5])) == ["1.0", "12", "99.99", "net 60"]
    assert 0 < load_written_scenario(file).reservations[0] < 0.3


def test_unranked_deals_have_a_poor_held_out_fit(scenario):
    file = ScenarioFile.from_document({"issues": parse_yaml(STORAGE_SCENARIO)["issues"]}, None)
    lines = fit_to_deals(file, write_deals(scenario, 30, rank_heading="id"), "utf-8")
    assert int(re.search(r"and (\d+)% where", lines[0])[1]) < 65
    assert "There is no `rank` column" in lines[1]


def test_too_few_deals_are_rejected(scenario):
    with pytest.raises(NegenvError, match=r"deals\.csv: expected from 3 to 200 deals, not 2"):
        fit_to_deals(
            ScenarioFile.from_path(Path("true.yaml"), None, "utf-8"), write_deals(scenario, 2), "utf-8"
        )


def test_text_in_a_comment_stays_a_comment():
    file = ScenarioFile.from_document(parse_yaml(STORAGE_SCENARIO), None)
    assert "name" not in parse_yaml(file.serialize(["x\nname: injected"]))
