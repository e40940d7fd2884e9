"""Options that have no effect, given the values of the others.

The schema accepts them, because stored run configs must load. The public functions reject them.
"""

from collections.abc import Collection, Iterator, Sequence
from pathlib import Path

from negenv.config.episode import EpisodeConfig
from negenv.config.learner import LearnerInterfaceConfig
from negenv.config.scenarios import ScenarioConfig
from negenv.errors import NegenvError
from negenv.spaces.observations.layout import DEFAULT_GROUP, HISTORY_GROUP
from negenv.utils.schema import Schema, as_list


def reject_unused_options(configs: Sequence[ScenarioConfig], keys: Collection[str]) -> None:
    """Raise `NegenvError` if one of `keys` has no effect in any of the `configs` that set it."""
    reasons: dict[str, str] = {}
    applied_keys: set[str] = set()
    for config in configs:
        unused = find_unused_options(config, keys)
        reasons |= unused
        applied_keys |= set(select_changed_keys(config, keys)) - unused.keys()
    for key, reason in reasons.items():
        if key not in applied_keys:
            raise NegenvError(f"{key}: {reason}")


def find_unused_options(config: ScenarioConfig, keys: Collection[str]) -> dict[str, str]:
    """Return the reason for each of `keys` that has no effect in `config`."""
    changed_keys = select_changed_keys(config, keys)
    reasons: dict[str, str] = {}
    if isinstance(config, LearnerInterfaceConfig):  # A market's config has no such options.
        reasons.update(_iterate_unused_learner_keys(config))
    if isinstance(config, EpisodeConfig):
        reasons.update(_iterate_unused_episode_keys(config))
    reasons.update(_iterate_unused_scenario_keys(config, changed_keys))
    return {key: reason for key, reason in reasons.items() if key in changed_keys}


def select_changed_keys(config: Schema, keys: Collection[str]) -> list[str]:
    """Return the `keys` whose values differ from their defaults."""
    return [key for key in keys if getattr(config, key) != type(config).model_fields[key].default]


def _iterate_unused_learner_keys(config: LearnerInterfaceConfig) -> Iterator[tuple[str, str]]:
    if config.reward not in ("social", "fair"):
        yield "reward_mix", f"it applies to the rewards 'social' and 'fair', not to {config.reward!r}"
    if HISTORY_GROUP not in config.observation_groups:
        yield (
            "history_length",
            f"it applies to the observation group 'history', not to {config.observation!r}",
        )
    if DEFAULT_GROUP not in config.observation_groups:
        yield "observe_market", "it extends the default observation. List 'market' in `observation` instead"


def _iterate_unused_episode_keys(config: EpisodeConfig) -> Iterator[tuple[str, str]]:
    if min(config.rounds) == max(config.rounds):
        yield "round_distribution", f"it applies to a range of `rounds`, not to {min(config.rounds)}"
    if config.deadlines is not None and config.private_deadline_chance:
        yield "private_deadline_chance", "no private deadline is sampled where `deadlines` fixes them"


def _iterate_unused_scenario_keys(config: ScenarioConfig, keys: Collection[str]) -> Iterator[tuple[str, str]]:
    if config.is_random or not any(isinstance(entry, str | Path) for entry in as_list(config.scenario)):
        for key in ("encoding", "profiles"):
            yield key, "this applies only to a scenario that is read from files"
    if "variants" not in keys and "split_seed" not in keys:
        return  # The remaining checks read the scenarios.

    loaded = None if config.is_random else config.load_scenarios()
    has_ranges = loaded is not None and any(scenario.sample_variant for scenario in loaded.scenarios)
    if config.variants and not has_ranges:
        yield "variants", "they are sampled from a scenario's `between` ranges, and these scenarios have none"
    is_split = loaded is not None and loaded.is_set and config.split != "all"
    samples_variants = config.variants > 0 and has_ranges
    if not is_split and not samples_variants:
        yield "split_seed", "it splits a set of scenarios and samples variants, and neither happens here"
