"""The provider's environment equals the scalar reference, move for move and in every amount."""

from collections import Counter

import numpy as np
import pytest

from negenv.kernel.pytree import tree_map
from negenv.market.provider.config import ProviderConfig
from tests.market.provider.support import EPISODE_LENGTH, SMALL_OPTIONS, create_env, sample_actions
from tests.reference.provider import ProviderReference
from tests.support import REPOSITORY_ROOT, record_calls

NUM_ENVS = 8


def to_arrays(tree):
    return tree_map(lambda tensor: tensor.numpy(), tree)


@pytest.mark.parametrize(("provider", "consumer"), [(None, "linear"), ("stonewall", "conceder")])
def test_episodes_equal_the_reference(monkeypatch, tmp_path, provider, consumer):
    # The reference's opponent model needs a finite set of prices.
    scenario_text = (REPOSITORY_ROOT / "configs/scenarios/cloud_instance.yaml").read_text()
    (tmp_path / "stepped.yaml").write_text(scenario_text.replace("[0.1, 1.1],", "[0.1, 1.1], step: 0.047,"))
    options = {"scenario": "stepped.yaml", "opponents": consumer, "seat": "random", "breakdown": 0.05}
    env, config = (
        create_env(NUM_ENVS, agent=provider, **options),
        ProviderConfig.parse(SMALL_OPTIONS | options),
    )
    queue_calls = record_calls(monkeypatch, env.market, "_serve_queue")
    env.reset(seed=0)
    episode = to_arrays(env.episode)
    references = [
        ProviderReference(config, env.scenarios, episode, index, provider) for index in range(NUM_ENVS)
    ]
    rng = np.random.default_rng(0)
    for step in range(1, EPISODE_LENGTH + 1):
        actions = sample_actions(NUM_ENVS, rng)
        rewards, is_truncated, info = env.step_without_reset(actions)
        assert is_truncated.tolist() == [step == EPISODE_LENGTH] * NUM_ENVS
        _, episode_after_round = queue_calls.pop()
        round_state, episode = to_arrays((episode_after_round.thread.state, env.episode))
        for index, reference in enumerate(references):
            reward = reference.check_step(round_state, episode, actions[index].tolist())
            assert rewards[index].item() == pytest.approx(reward, abs=1e-5)
            expected = reference.compute_metrics()
            assert {key: info[key][index].item() for key in expected} == pytest.approx(expected, abs=1e-4)
    totals = sum((reference.totals for reference in references), Counter())
    assert min(totals[key] for key in ("contracts", "refusals", "violations", "departures")) >= 5
