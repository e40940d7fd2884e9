import pytest
import torch

from negenv.config.scenarios import ScenarioConfig
from negenv.market.open_market.restriction import restrict_preferences
from negenv.simulation.preference_table import build_preference_table, gather_profiles
from negenv.strategies.bid_selection.targets import find_best_bid_for_opponent

BATCH_SIZE = 512
CURVED_SCENARIO = """
issues:
  Price: {range: [100, 500]}
  Retention: {range: [1, 100], step: 1}
  Support: {values: [email, phone, on site]}
parties:
  buyer:
    preferences:
      Price: {weight: 3, best: 100, worst: 300, veto: true}
      Retention: {weight: 2, worst: 7, best: 91, concave: log}
      Support: {weight: 1, table: {email: 1, phone: 4, on site: 5}}
  seller:
    preferences:
      Price: {weight: 3, best: 500, worst: 100, concave: sqrt}
      Retention: {weight: 1, best: 1, worst: 100}
      Support: {weight: 1, table: {email: 5, phone: 4, on site: 1}}
"""


@pytest.mark.parametrize("scenario", ["random", "cloud_vm", "cloud_sla", "curved.yaml"])
def test_restriction_vetoes_only_the_offers_outside_the_template(scenario, tmp_path):
    (tmp_path / "curved.yaml").write_text(CURVED_SCENARIO)
    table = build_preference_table(ScenarioConfig(scenario=scenario).build_scenario_source())
    preferences = gather_profiles(table, torch.arange(BATCH_SIZE) % 2)
    max_level = preferences.max_level.clamp(min=0)
    generator = torch.Generator().manual_seed(0)

    def sample_offer(low, high):
        levels = low + (high - low) * torch.rand(low.shape, generator=generator)
        is_continuous = torch.tensor(False) if table.segments is None else preferences.segments.continuous
        return torch.where(is_continuous, levels, levels.round())

    low, high = torch.stack([sample_offer(0 * max_level, max_level) for _ in range(2)]).sort(0).values
    restricted = restrict_preferences(preferences, low, high)

    for offer in (low, high, sample_offer(low, high)):
        expected = preferences.compute_utility(offer).clamp(min=-1)
        assert torch.allclose(restricted.compute_utility(offer).clamp(min=-1), expected, atol=1e-5)
        if table.interactions is None:
            assert (expected <= restricted.max_utility.clamp(min=-1) + 1e-5).all()
    offer = sample_offer(0 * max_level, max_level)
    is_outside = ((offer < low) | (offer > high)).any(0)
    assert is_outside.sum() > BATCH_SIZE / 2
    assert (restricted.compute_utility(offer)[is_outside] < -1).all()

    is_feasible = restricted.max_utility >= 0
    assert is_feasible.sum() > BATCH_SIZE / 2
    for fraction in (1, 0.8):
        target = fraction * restricted.max_utility
        bid = find_best_bid_for_opponent(restricted, target, restricted.utility_loss.clamp(max=1)).offer
        assert ((low <= bid) & (bid <= high)).all(0)[is_feasible].all()
        assert (preferences.compute_utility(bid) >= target - 1e-5)[is_feasible].all()
