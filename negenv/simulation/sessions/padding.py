"""Pads a session's tables to one of a few sizes, so that a policy's compiled code serves many scenarios."""

from functools import cache

from negenv.agents.base import Agent
from negenv.agents.policy import Policy
from negenv.kernel.pytree import tree_map_batched
from negenv.scenarios.issues import DiscreteIssue
from negenv.scenarios.profile import Profile
from negenv.scenarios.scenario import Scenario
from negenv.scenarios.sources.base import ScenarioList
from negenv.scenarios.value_functions import LookupTable
from negenv.simulation.sampler import EpisodeSampler
from negenv.spaces.actions.offer import OfferCodec

_ISSUE_COUNT = 8
"""The search of offers takes more steps above this count, so padding beyond it would change the offers."""
_VALUE_COUNTS = 16, 64


def add_padding_scenario(source: ScenarioList, agent: Agent) -> ScenarioList:
    """Append a scenario of the next size class, to which the tables are then padded like those of any set.

    `source` is returned if it has no size class, or if padding might affect `agent`: an offer codec has an
    output for each value, and a strategy may sample a random number for each issue.
    """
    if not isinstance(agent, Policy) or isinstance(agent.codec, OfferCodec):
        return source
    if agent.uses_plugins:
        return source
    _, value_count, issue_count = source.tables.score.shape
    if source.tables.transforms is not None or issue_count > _ISSUE_COUNT or value_count > max(_VALUE_COUNTS):
        return source
    padding = _make_padding_scenario(min(count for count in _VALUE_COUNTS if count >= value_count))
    return ScenarioList([source[0], padding])


def keep_first_scenario(sampler: EpisodeSampler) -> EpisodeSampler:
    """Return a sampler that never selects the padding."""
    tables = sampler.preference_table, sampler.reservation_tables
    preference_table, reservation_tables = tree_map_batched(lambda profiles: profiles[:2], tables)
    return sampler._replace(preference_table=preference_table, reservation_tables=reservation_tables)


@cache
def _make_padding_scenario(value_count: int) -> Scenario:
    """Only its first issue is large, since building tables takes time for each value."""
    sizes = [value_count, *[1] * (_ISSUE_COUNT - 1)]
    issues = tuple(DiscreteIssue(str(index), tuple(range(size))) for index, size in enumerate(sizes))
    profile = Profile("padding", tuple(LookupTable((0.0,) * size) for size in sizes))
    return Scenario("padding", issues, (profile, profile))
