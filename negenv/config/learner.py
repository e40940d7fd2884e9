"""The options that define a learner's actions, observations and reward."""

from typing import Annotated, Any

from pydantic import BeforeValidator, Field, PlainSerializer, PlainValidator

from negenv.errors import NegenvError
from negenv.spaces.actions.base import ActionModeName
from negenv.spaces.observations.layout import (
    DEFAULT_GROUP,
    HISTORY_GROUP,
    MAX_HISTORY_LENGTH,
    ObservationSpec,
)
from negenv.spaces.observations.registry import FEATURE_GROUPS
from negenv.spaces.rewards import REWARDS
from negenv.utils.schema import Integer, Schema, UnitInterval, as_list


def _validate_observation(value: Any) -> str | tuple[str, ...]:
    names = as_list(value)
    if not names or not all(isinstance(name, str) for name in names):
        raise NegenvError(f"expected the name of an observation group, or a list of them, not {value!r:.80}")
    if len(set(names)) < len(names):
        raise NegenvError(f"a group is listed twice in {names!r:.200}")
    for name in names:
        if name not in (DEFAULT_GROUP, HISTORY_GROUP):
            FEATURE_GROUPS.require(name, other_choices=(DEFAULT_GROUP, HISTORY_GROUP))
    return value if isinstance(value, str) else tuple(names)


def _serialize_observation(value: str | tuple[str, ...]) -> str | list[str]:
    return value if isinstance(value, str) else list(value)


def _validate_reward(value: Any) -> str:
    REWARDS.require(str(value))
    return str(value)


class LearnerInterfaceConfig(Schema):
    """The learner's interface to the environment."""

    action: ActionModeName = "concession"
    reward: Annotated[str, BeforeValidator(_validate_reward)] = "payoff"
    reward_mix: UnitInterval = 0.5
    observe_market: bool = False
    observation: Annotated[
        Any, PlainValidator(_validate_observation), PlainSerializer(_serialize_observation)
    ] = DEFAULT_GROUP
    history_length: Annotated[Integer, Field(ge=1, le=MAX_HISTORY_LENGTH)] = 8
    offers_in_info: bool = False

    @property
    def observation_groups(self) -> tuple[str, ...]:
        return tuple(as_list(self.observation))

    def build_observation_spec(self) -> ObservationSpec:
        """Return the spec without `history_issue_count`, which depends on the scenarios."""
        history_length = self.history_length if HISTORY_GROUP in self.observation_groups else 0
        return ObservationSpec(self.observation_groups, not isinstance(self.observation, str), history_length)
