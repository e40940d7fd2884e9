"""`make_agent` on functions and modules."""

import gymnasium
import numpy as np
import pytest
import torch
from torch import nn

import negenv
from tests.support import ENV_ID, iterate_steps, make_random_policy


def build_shipped_module():
    """Return `generalist`'s network as a user would write it."""
    network = negenv.load_agent("generalist").network
    layers = []
    for index in range(len(network.weights) // 2):
        weight, bias = network.weights[f"{index}.weight"], network.weights[f"{index}.bias"]
        layers += [
            nn.Linear(*weight.shape[::-1]),
            nn.Dropout(0.5),
            nn.ReLU() if network.activation == "relu" else nn.Tanh(),
        ]
        layers[-3].load_state_dict({"weight": weight, "bias": bias})
    return nn.Sequential(*layers[:-1])


def concede_linearly(observations):
    return np.zeros((len(observations), 4))


def test_shipped_network_scores_exactly_what_generalist_scores():
    module = build_shipped_module()
    agents = {"module": negenv.make_agent(module), "generalist": "generalist"}
    results = negenv.evaluate(agents, 32, yardsticks=False)
    np.testing.assert_array_equal(results.scores["module"], results.scores["generalist"])
    assert module.training


def test_compiled_evaluation_of_a_function_equals_the_eager_one(interpreted_programs):
    agents = [negenv.make_agent(make_random_policy().predict), "linear"]
    compiled, eager = (
        negenv.tournament(agents, 320, compile=choice, rounds=(3, 8)) for choice in (True, False)
    )
    assert interpreted_programs.call_count > 0
    np.testing.assert_allclose(compiled.scores["predict"].utility, eager.scores["predict"].utility, atol=1e-5)


def test_function_acts_as_the_saved_policy_in_each_interface():
    function_agent = negenv.make_agent(negenv.load_agent("generalist").predict)
    history = [{"party": "provider", "Price": 3.5}]

    def use_everywhere(agent):
        return (
            negenv.negotiate(agent, "boulware", scenario="cloud_vm").moves,
            negenv.negotiate("boulware", agent, protocol="confirm").moves,
            [
                step[0].tolist()
                for step in iterate_steps(negenv.BatchedEnv(6, opponents=[agent, "linear"], rounds=4), 9)
            ],
            negenv.advise(agent, "price_only", history, role="consumer", rounds=5).offer,
        )

    assert use_everywhere(function_agent) == use_everywhere("generalist")


def test_function_plays_in_a_negmas_mechanism():
    negmas = pytest.importorskip("negmas")
    from negenv.interop.negmas import make_negotiator

    def run_mechanism(agent):
        issues = [negmas.make_issue(21, "price")]
        mechanism = negmas.SAOMechanism(issues=issues, n_steps=12)
        mechanism.add(
            make_negotiator(agent),
            ufun=negmas.MappingUtilityFunction(lambda o: o[0] / 20, issues=issues, reserved_value=0.1),
        )
        mechanism.add(
            make_negotiator("linear"),
            ufun=negmas.MappingUtilityFunction(lambda o: 1 - o[0] / 20, issues=issues, reserved_value=0.1),
        )
        mechanism.run()
        return mechanism.offers

    assert run_mechanism(negenv.make_agent(negenv.load_agent("generalist").predict)) == run_mechanism(
        "generalist"
    )


class Recurrent(nn.Module):
    def __init__(self):
        super().__init__()
        self.cell = nn.GRUCell(4 * 6, 7)

    def forward(self, observation, state, action_masks):
        state = self.cell(8 * observation["history"].flatten(1), 2 * state)
        logits = state - torch.tensor([1.0, 9, 0, 0, 0, 0, 0])
        return logits.masked_fill(~action_masks, -torch.inf), state


@pytest.mark.parametrize("seat", ["first", "second"])
def test_recurrent_module_acts_as_it_does_in_its_environment(seat):
    torch.manual_seed(0)
    module = Recurrent()
    interface = {
        "action": "tactic",
        "observation": ["history"],
        "history_length": 4,
        "scenario": "price_only",
    }
    episode = {"seat": seat, "role": 0, "rounds": 12, "private_deadline_chance": 0, "vary_opponents": False}
    env = gymnasium.make(ENV_ID, opponents="boulware", render_mode="ansi", **interface, **episode)
    observation, _ = env.reset(seed=0)
    state, terminated, actions = torch.ones(1, 7), False, set()
    while not terminated:
        masks = torch.from_numpy(env.unwrapped.action_masks())[None]
        logits, state = module({"history": torch.from_numpy(observation["history"])[None]}, state, masks)
        actions.add(logits.argmax().item())
        observation, _, terminated, _, _ = env.step(logits.argmax().item())
    assert len(actions) > 1

    agent = negenv.make_agent(module, initial_state=torch.ones(7), **interface)
    transcript = negenv.negotiate(agent, "boulware", scenario="price_only", **episode)
    assert str(transcript).splitlines()[1:] == env.render().splitlines()[1:]


def test_agents_are_named_after_their_models():
    agents = [negenv.make_agent(concede_linearly) for _ in range(2)]
    results = negenv.evaluate(
        [*agents, negenv.make_agent(concede_linearly, name="mine")], 2, opponents="linear", rounds=2
    )
    assert list(results.scores)[:4] == ["concede_linearly", "concede_linearly 2", "mine", "random"]


@pytest.mark.parametrize(
    ("outputs", "options", "message"),
    [
        (
            lambda count: torch.zeros(count, 3),
            {},
            r"returned the shape \(1, 3\), but action='concession' needs the shape \(1, 4\)",
        ),
        (lambda count: torch.full((count, 4), torch.nan), {}, "returned NaN"),
        (lambda count: "accept", {}, "returned 'accept', which is not an array"),
        (lambda count: [7] * count, {"action": "tactic"}, r"returned 7, which is outside Discrete\(7\)"),
        (lambda count: torch.full((count, 7), torch.nan), {"action": "tactic"}, "returned NaN"),
    ],
)
def test_invalid_output_names_the_agent(outputs, options, message):
    agent = negenv.make_agent(lambda observations: outputs(len(observations)), name="mine", **options)
    with pytest.raises(negenv.NegenvError, match=f"the agent 'mine' {message}"):
        negenv.negotiate(agent, "linear", seat="first")


def test_exception_keeps_its_traceback_and_names_the_agent():
    def divide(observations):
        return 1 / 0

    with pytest.raises(ZeroDivisionError, match="raised by the agent 'divide'") as error:
        negenv.evaluate(negenv.make_agent(divide), 2)
    assert error.traceback[-1].name == "divide"


def test_misuse_is_explained():
    with pytest.raises(negenv.NegenvError, match=r"Convert a model or a function with negenv\.make_agent"):
        negenv.evaluate(concede_linearly)
    with pytest.raises(negenv.NegenvError, match="action: `env` already determines this"):
        negenv.make_agent(concede_linearly, negenv.BatchedEnv(), action="offer")
    agent = negenv.make_agent(concede_linearly, observation="history", issues=3)
    with pytest.raises(negenv.NegenvError, match="columns for 3 issues, but these scenarios have up to 8"):
        negenv.evaluate(agent)


def test_function_may_use_autograd():
    def climb_gradient(observations):
        with torch.enable_grad():
            actions = torch.zeros(len(observations), 4, requires_grad=True)
            return torch.autograd.grad((actions * observations[:, :4]).sum(), actions)[0]

    agents = [negenv.make_agent(climb_gradient), negenv.make_agent(lambda observations: observations[:, :4])]
    results = negenv.evaluate(agents, 4, opponents="linear", rounds=4, yardsticks=False)
    np.testing.assert_array_equal(*results.scores.values())
