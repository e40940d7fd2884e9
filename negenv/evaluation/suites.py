"""A suite: a file that gives the opponents, scenarios and episode options of an evaluation."""

from collections.abc import Mapping
from pathlib import Path
from typing import Any

from pydantic import Field

from negenv.agents.loading import validate_import_allowed
from negenv.config.env import EnvConfig, resolve_relative_paths
from negenv.config.unused_options import find_unused_options
from negenv.errors import NegenvError, add_error_context
from negenv.market.base import MarketConfig
from negenv.market.registry import MARKET_KEY, parse_market_options
from negenv.utils import resources
from negenv.utils.io import parse_yaml, read_text
from negenv.utils.schema import Integer, Schema

TUNED_BASELINE_NAME = "tuned"
"""The name of the baseline that each suite replaces with its own strategy file."""
BASELINES = "random", "stonewall", "boulware", TUNED_BASELINE_NAME
POLICY_OPTIONS = "action", "observe_market", "observation", "history_length"
"""Options that are fixed when a policy is trained."""
_MAX_MEETING_COUNT = 1000


class Suite(Schema):
    """Each of the `parts` overrides some options of `env`, and gets an equal fraction of the episodes."""

    description: str = ""
    episodes: Integer = Field(default=1000, ge=1)
    meetings: Integer = Field(default=1, ge=1, le=_MAX_MEETING_COUNT)  # in a series with one opponent
    env: dict[str, Any] = Field(default_factory=dict)
    parts: tuple[dict[str, Any], ...] = Field(default=({},), min_length=1, max_length=1000)
    tuned: str | dict[str, str] = TUNED_BASELINE_NAME  # a strategy file, or one for each role

    @property
    def market(self) -> str | None:
        """The name of the market that `env` selects, or None for bilateral negotiations."""
        return self.env.get(MARKET_KEY)

    def model_post_init(self, context: object) -> None:
        if self.market is not None and (self.parts != ({},) or not isinstance(self.tuned, str)):
            raise ValueError("a market's suite has no `parts`, and one `tuned`. Give the options under `env`")
        if self.market is not None and self.meetings > 1:
            raise ValueError(f"meetings: expected 1 in a market, not {self.meetings}")

    def with_meetings(self, meetings: int | None) -> "Suite":
        """Return the suite with `meetings`, unless that is None. Raise `NegenvError` if it is invalid."""
        if meetings is None:
            return self
        return Suite.parse(
            {key: getattr(self, key) for key in self.model_fields_set} | {"meetings": meetings}
        )

    @classmethod
    def load(cls, name_or_path: str | Path) -> "Suite":
        """Read a shipped suite or a file. Raises `NegenvError` if it is missing or invalid."""
        path = resources.find_file("suite", name_or_path)
        with add_error_context(path):
            suite = cls.parse(resolve_relative_paths(parse_yaml(read_text(path)), path.parent))
            for part in suite.parts:
                if "opponents" in part:
                    raise NegenvError("parts: all parts have the same opponents. Give them under `env`")
                for opponent in _parse_options({**suite.env, **part}).opponents:
                    validate_import_allowed(opponent.agent)
            tuned_agents = [suite.tuned] if isinstance(suite.tuned, str) else suite.tuned.values()
            for agent in tuned_agents:
                validate_import_allowed(agent)
        return suite

    @classmethod
    def from_training_options(cls, config: EnvConfig | MarketConfig) -> "Suite":
        """The task of a run that was trained with `config`, on the test split."""
        for opponent in config.opponents:
            validate_import_allowed(opponent.agent)
        # Options at their default stay unset, because NegMAS opponents imply other defaults.
        defaults = EnvConfig() if isinstance(config, EnvConfig) else type(config)(market=config.market)
        env = {key: value for key, value in config if value != getattr(defaults, key)}
        env |= {"opponents": config.opponents, "split_seed": config.split_seed, "split": "test"}
        if config.split == "all" and config.load_scenarios().is_set:
            env["split"] = "all"  # The run held out no scenario, and the test split is a fifth of its task.
        if isinstance(config, MarketConfig):
            env = {MARKET_KEY: config.market, **env}
        unused_options = find_unused_options(_parse_options(env), env.keys())
        excluded_keys = {*POLICY_OPTIONS, "offers_in_info", *unused_options}
        return cls(env={key: value for key, value in env.items() if key not in excluded_keys})

    @property
    def option_keys(self) -> set[str]:
        """The keys that `env` or any part sets."""
        return {key for options in (self.env, *self.parts) for key in options}

    def build_part_options(self, overrides: Mapping[str, Any]) -> list[dict[str, Any]]:
        """Each part's options with `overrides` applied. Parts that become equal are returned once."""
        merged = [{"split": "test", **self.env, **part, **overrides} for part in self.parts]
        return [part for index, part in enumerate(merged) if part not in merged[:index]]

    def get_tuned_agent(self, role: str) -> str:
        """The name or path of the strategy that `tuned` means in `role`."""
        return self.tuned if isinstance(self.tuned, str) else self.tuned.get(role, TUNED_BASELINE_NAME)


def _parse_options(options: Mapping[str, Any]) -> EnvConfig | MarketConfig:
    return parse_market_options(options) if MARKET_KEY in options else EnvConfig.parse(options)
