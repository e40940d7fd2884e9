"""A storage contract with worked utilities, and random scenarios with histories."""

from pathlib import Path

import negenv
from negenv.utils.io import dump_yaml

# The weights sum to 100. One cent of the price is worth 0.005, and the reservation value is 0.35.
STORAGE_SCENARIO = """
issues:
  Price: {range: [1.00, 3.00], unit: USD/TB-day}
  Term: {range: [12, 36], step: 6, unit: months}
  Uptime: {values: [99.5, 99.9, 99.99], unit: "%"}
  Payment: {values: [upfront, net 30, net 60]}
parties:
  buyer:
    reservation: {Price: 2.20, Term: 24, Uptime: 99.9, Payment: upfront}
    preferences:
      Price: {weight: 50, best: 1.50, worst: 2.50, veto: true}
      Term: {weight: 20, best: 12, worst: 36}
      Uptime: {weight: 20, table: {99.5: 0, 99.9: 5, 99.99: 10}}
      Payment: {weight: 10, table: {upfront: 0, net 30: 8, net 60: 10}}
"""
STORAGE_VENDOR = """
  vendor:
    reservation: {Price: {between: [1.8, 2.1]}, Term: 24, Uptime: 99.9, Payment: net 30}
    preferences:
      Price: {weight: {between: [35, 55]}, best: 3.0, worst: 1.3}
      Term: {weight: {between: [25, 45]}, best: 36, worst: 12}
      Uptime: {weight: {between: [3, 10]}, table: {99.5: 10, 99.9: 7, 99.99: 0}}
      Payment: {weight: {between: [3, 10]}, table: {upfront: 10, net 30: 4, net 60: 0}}
"""
STORAGE_HEADER = "party,Price,Term,Uptime,Payment\n"
STORAGE_HISTORY = (
    STORAGE_HEADER + "them,2.80,36,99.5,upfront\nme,1.60,12,99.99,net 60\nthem,2.60,36,99.9,upfront\n"
    "me,1.75,18,99.99,net 30\nthem,2.40,36,99.9,upfront\n"
)


def get_storage_advice(history=STORAGE_HISTORY, agent="boulware", scenario=STORAGE_SCENARIO, **options):
    Path("storage.yaml").write_text(scenario, "utf-8")
    Path("storage.csv").write_text(history, "utf-8")
    return negenv.advise(agent, "storage.yaml", "storage.csv", role="buyer", **options)


def write_random_scenario(rng, path):
    """Write a buyer's scenario with random kinds of issue, scales, directions and vetoes."""
    issues, preferences = {}, {}
    for index in range(rng.integers(1, 6)):
        name = f"Issue {index}" if index else "Price"
        kind = rng.choice(["continuous", "stepped", "peaked", "listed"]) if index else "continuous"
        scale = 10.0 ** int(rng.integers(-2, 5))
        low, high = (round(scale * int(rng.integers(*bounds)), 2) for bounds in ((0, 4), (5, 10)))
        if kind == "listed":
            values = [f"option {number}" for number in range(rng.integers(2, 7))]
            issues[name] = {"values": values}
            preferences[name] = {"table": {value: int(rng.integers(1, 6)) for value in values}}
        elif kind == "peaked":
            issues[name] = {"range": [low, high]}
            preferences[name] = {"points": {low: 0.2, (low + high) / 2: 1, high: 0}}
        else:
            issues[name] = {"range": [low, high]} | ({"step": scale / 2} if kind == "stepped" else {})
            best, worst = (low, high - scale) if rng.random() < 0.5 else (high, low + scale)
            preferences[name] = {"best": best, "worst": worst, "veto": bool(rng.random() < 0.3)}
        preferences[name]["weight"] = int(rng.integers(1, 10))
    party = {"reservation": round(float(rng.uniform(0.1, 0.6)), 2), "preferences": preferences}
    Path(path).write_text(dump_yaml({"issues": issues, "parties": {"buyer": party}}), "utf-8")
    return negenv.load_scenario(path, ("buyer", "buyer"))


def sample_offer(rng, scenario):
    """Return an offer whose continuous values have three significant digits or are a bound."""
    offer = {}
    for issue in scenario.issues:
        if issue.size is None:
            value = float(f"{rng.uniform(issue.low, issue.high):.3g}")
            offer[issue.name] = min(max(value, issue.low), issue.high)
        else:
            offer[issue.name] = issue.decode_level(int(rng.integers(issue.size)))
    return offer
