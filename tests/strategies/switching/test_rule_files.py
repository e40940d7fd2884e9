"""Rule files play the strategy of the first rule that holds, and errors give the line."""

from pathlib import Path

import numpy as np
import pytest
import torch

import negenv
from negenv import NegenvError
from negenv.learning.inputs.digests import compute_component_digests
from negenv.learning.inputs.references import InputReference
from negenv.strategies.strategy import compose_strategy
from tests.support import iterate_steps, make_zero_sum_scenario


def write_rules(text, name="rules.yaml"):
    Path(name).write_text(text)
    return name


def list_own_utilities(agent, rounds=11, **options):
    """Against a hardliner on one zero-sum issue, each offer's utility is the target."""
    scenario = make_zero_sum_scenario(**options)
    transcript = negenv.negotiate(agent, "hardliner", scenario=scenario, rounds=rounds, role=0, seat="first")
    return [move.utilities[0] for move in transcript.moves[::2]]


def test_first_rule_that_holds_applies_on_each_turn():
    path = write_rules("""
rules:
  - {when: time >= 0.3 and rounds_left > 5, strategy: linear}
  - {when: time >= 0.3, strategy: linear, parameters: {exponent: 2}}
  - {strategy: hardliner}
""")
    expected = [1, 1, 1, 0.7, 0.6, 0.5, 1 - 0.36, 1 - 0.49, 1 - 0.64, 1 - 0.81]
    assert list_own_utilities(path)[:10] == pytest.approx(expected, abs=1e-5)


@pytest.mark.parametrize(("reservation", "expected"), [(0.2, 0.6), (0.4, 1)])
def test_condition_compares_a_feature_with_a_parameter(reservation, expected):
    path = write_rules("""
parameters: {threshold: 0.3}
rules: [{when: threshold > reservation, strategy: linear}, {strategy: hardliner}]
""")
    assert list_own_utilities(path, reservations=(reservation, 0))[5] == pytest.approx(expected, abs=1e-5)


@pytest.mark.parametrize("condition", ["utilisation >= 0", "utilisation < 2"])
def test_condition_on_an_unspecified_feature_is_false(condition):
    path = write_rules(f"rules: [{{when: {condition}, strategy: linear}}, {{strategy: hardliner}}]")
    assert list_own_utilities(path)[5] == pytest.approx(1)


def test_chosen_strategy_plays_exactly_as_it_does_alone():
    """The candidates differ in every role, and have opponent models, a table and sampled parameters."""
    candidates = ["hard_headed", "q_learning", "behavioral_learning", "tuned", "markov", "trade_off"]
    rules = [{"when": f"deadline == {8 + index}", "strategy": name} for index, name in enumerate(candidates)]
    rules.append({"strategy": "boulware", "parameters": {"exponent": [2, 8]}})
    path = write_rules(str({"rules": rules}))
    boulware = negenv.load_agent("boulware", varied=True)
    agents = {"rules": path, **{name: name for name in candidates}, "boulware": boulware}
    options = {"opponents": "linear", "rounds": (8, 14), "private_deadline_chance": 0}
    results = negenv.evaluate(agents, 64, **options)
    choices = results.sample_source.evaluator_spec.create_evaluator().initial_conditions["deadline"] - 8
    payoffs = np.vstack([results.scores[name].utility for name in (*candidates, "boulware")])
    assert set(choices) == set(range(7))
    expected = payoffs[choices.astype(int), np.arange(64)]
    np.testing.assert_allclose(results.scores["rules"].utility[0], expected, atol=1e-6)


def test_rule_based_plays_as_its_concession_function_does():
    rule_file = negenv.load_agent("rule_based", varied=True)
    component = compose_strategy("rule_based").with_parameters(rule_file.ranges)
    actual, expected = (
        [step[:3] for step in iterate_steps(negenv.BatchedEnv(64, opponents=[agent], rounds=8), 10)]
        for agent in (rule_file, component)
    )
    torch.testing.assert_close(actual, expected)


def test_referenced_file_is_relative_to_the_rule_file_and_is_an_input_of_a_run():
    Path("agents").mkdir()
    path = write_rules("rules: [{strategy: mine.yaml}]", "agents/rules.yaml")
    digests = []
    for exponent in (1, 2):
        write_rules(f"schedule: polynomial\nparameters: {{exponent: {exponent}}}", "agents/mine.yaml")
        assert list_own_utilities(path)[5] == pytest.approx(1 - 0.5**exponent, abs=1e-5)
        digests.append(compute_component_digests(InputReference("opponent", "", path), {}))
    assert digests[0] != digests[1]


@pytest.mark.parametrize(
    ("rule", "message"),
    [
        ("when: tiem > 0.5", "line 5: unknown feature 'tiem'. Did you mean 'time'"),
        ("when: time = 0.5", "line 5: 'time = 0.5' is not a comparison"),
        ("when: time > 0,5", "line 5: 'time > 0,5' is not a comparison"),
        ("when: round > 10²", "line 5: .* is not a comparison"),
        ("when: time > 50%", "line 5: 'time > 50%' is not a comparison"),
        ("when: 0.2 < time < 0.5", "line 5: .* is not a comparison"),
        ("when: time > 0.5 or round > 3", "line 5: .*write each alternative as a rule"),
        ("when: time > 0.5 and", "line 5: .* is not a comparison"),
        ("when: time > 1e99", "line 5: the number 1e99 is too large"),
        ("when: __import__('pathlib').Path('ran').touch() > 0", "line 5: .* is not a comparison"),
        ("wehn: time > 0.5", "line 4: unknown key 'wehn'"),
        ("parameters: {}", "line 4: this rule has no `when`"),
    ],
)
def test_invalid_rule_is_reported_with_its_line(rule, message):
    path = write_rules(f"# mine\nrules:\n\n  - strategy: linear\n    {rule}\n  - strategy: boulware\n")
    with pytest.raises(NegenvError, match=f"rules.yaml: {message}"):
        negenv.load_agent(path)
    assert not Path("ran").exists()


@pytest.mark.parametrize(
    ("rule", "message"),
    [
        ("{strategy: bulware}", "line 2: unknown strategy 'bulware'. Did you mean 'boulware'"),
        ("{strategy: generalist}", "line 2: 'generalist' is a trained policy"),
        ("{strategy: rules.yaml}", "may not refer to itself"),
        ("{strategy: missing.yaml}", "line 2: missing.yaml: no such file"),
        ("{strategy: linear, when: time > 0}", "line 2: the last rule has a `when`"),
        ("{strategy: linear, parameters: {exponent: -1}}", "line 2: exponent should be at least"),
    ],
)
def test_invalid_last_rule_is_reported(rule, message):
    with pytest.raises(NegenvError, match=message):
        negenv.load_agent(write_rules(f"rules:\n  - {rule}\n"))


@pytest.mark.parametrize(
    "text",
    [
        "rules: [{when: time ≥ 0.5 AND offered > −1, strategy: linear}, {strategy: hardliner}]",
        "rules: [{when: ｔｉｍｅ ＞＝ ０.５, strategy: ｌｉｎｅａｒ}, {strategy: hardliner.}]",  # noqa: RUF001
        "description:\nrules: [{when: time >= 0.5, strategy: linear}, {strategy: hardliner}]",
    ],
)
def test_other_notation_gives_the_same_rules(text):
    assert list_own_utilities(write_rules(text))[4:6] == pytest.approx([1, 0.5], abs=1e-5)


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("Rules: [{strategy: linear}]", "unknown key 'Rules'. Did you mean 'rules'"),
        ("rule: [{strategy: linear}]", "unknown key 'rule'. Did you mean 'rules'"),
        ("rules: [{strategy: linear}]\nparameters: {deadline: 0.8}", "'deadline' is a feature"),
        ("terms: [intercept]\ncandidate: []", "Did you mean 'candidates'"),
        (
            "terms: [deadline × discount]\ncandidates: [{strategy: linear, coefficients: []}]",
            "expected 1 coef",
        ),
        ("terms: [intercept]\ncandidates: [{strategy: linear, coefficients: [1e60]}]", "less than or equal"),
    ],
)
def test_invalid_file_is_reported_with_the_cause(text, message):
    with pytest.raises(NegenvError, match=message):
        negenv.load_agent(write_rules(text))
