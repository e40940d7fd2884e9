"""The provider's environment: the cost of a step, and the profit of pricing by utilisation."""

import time
from collections.abc import Iterator
from dataclasses import replace
from itertools import cycle, product
from statistics import median
from typing import Any, NamedTuple

import numpy as np
import torch
from torch import Tensor

import negenv
from benchmarks.timing import BenchmarkCase, sample_actions
from negenv.agents.strategy_files.reader import read_strategy
from negenv.evaluation import EVALUATION_SEED_LABEL, VALIDATION_SEED_LABEL
from negenv.evaluation.statistics import compute_difference_interval
from negenv.kernel import random
from negenv.market.batched import MarketBatchedEnv
from negenv.market.provider.config import ProviderConfig
from negenv.scenarios.value_functions import FloatArray
from negenv.spaces.actions.target import convert_haste_to_pace
from negenv.utils import resources
from negenv.utils.device import use_single_thread

_NUM_ENVS = 4096
_REPEAT_COUNT = 6
_STEPS_PER_REPEAT = 60
"""The repeats add up to one episode of the provider."""
_THREAD_KEYS = {"scenario", "variants", "role", "seat", "rounds"}

_EPISODE_COUNT = 500
_FLOORS = 0.5, 0.55, 0.6, 0.65
_SLOPES = 0.0, 0.05, 0.1, 0.2
_TUNED_PATH = resources.find_file("suite", "provider").parent / "tuned" / "provider.yaml"


@use_single_thread()
def benchmark_provider_speed() -> Iterator[str]:
    """Yield a Markdown table of the CPU time of a compiled step, for one environment."""
    thread_options: dict[str, Any] = ProviderConfig().model_dump(include=_THREAD_KEYS) | {
        "opponents": "consumers"
    }
    provider = MarketBatchedEnv("provider", _NUM_ENVS, compile=True)
    envs: dict[str, Any] = {
        "Provider": provider,
        "Bilateral, with the options of its threads": negenv.BatchedEnv(
            _NUM_ENVS, compile=True, **thread_options
        ),
        "Bilateral, with the default options": negenv.BatchedEnv(_NUM_ENVS, compile=True),
    }
    actions = cycle(torch.from_numpy(sample_actions(BenchmarkCase("BatchedEnv", _NUM_ENVS, {}))))
    seconds: dict[str, list[float]] = {name: [] for name in envs}
    busy_fractions = []
    for env in envs.values():
        env.reset(seed=0)
    for _, (name, env) in product(range(1 + _REPEAT_COUNT), envs.items()):
        start_time = time.process_time()
        for _ in range(_STEPS_PER_REPEAT):
            observation, *_ = env.step(next(actions))
        seconds[name].append((time.process_time() - start_time) / (_STEPS_PER_REPEAT * _NUM_ENVS))
        if env is provider:
            has_consumer = observation[:, list(provider.observation_names).index("has_consumer")] > 0
            busy_fractions.append(has_consumer.float().mean().item())

    yield "| Environment | µs for a step | Provider's ratio to it |\n|---|--:|--:|"
    medians = {name: median(values[1:]) for name, values in seconds.items()}  # The first is a warm-up.
    for name, value in medians.items():
        yield f"| {name} | {1e6 * value:.2f} | {medians['Provider'] / value:.2f} |"
    yield f"\nThe provider has a consumer in {median(busy_fractions):.0%} of its steps."


class _PricingRule(NamedTuple):
    """The curve of `tuned`, down to the utility `floor` + `slope` × the observed load in [−1, 1]."""

    floor: float
    slope: float

    def __str__(self) -> str:
        return f"floor {self.floor:g}" + (f" + {self.slope:g} × load" if self.slope else "")

    def select_actions(self, features: dict[str, Tensor], tuned: dict[str, float]) -> Tensor:
        """Return the `concession` actions that follow this curve, with the other parameters of `tuned`."""
        load = torch.maximum(features["load.vCPUs"], features["load.RAM"])
        elapsed, urgency, reservation, previous_target = (
            (features[name] + 1) / 2 for name in ("time", "urgency", "reservation", "target")
        )
        target = 1 - (1 - self.floor - self.slope * load) * elapsed ** tuned["exponent"]
        haste = (previous_target - target) / (previous_target - reservation) / urgency**2
        pace = convert_haste_to_pace(haste.nan_to_num().clamp(min=0)).clamp(max=1)
        others = (torch.full_like(pace, tuned[name]) for name in ("readiness", "impatience", "favour"))
        return torch.stack([pace, *others], dim=1)


def _start_episodes(env: MarketBatchedEnv, seed_label: str) -> Tensor:
    """Start the episodes that `negenv evaluate` plays, so that all results are paired."""
    env.set_rng_keys(random.make_keys(torch.arange(env.num_envs), seed_label, 0, 0))
    return env.reset_all_envs()


def _run_pricing_rule(env: MarketBatchedEnv, seed_label: str, rule: _PricingRule) -> FloatArray:
    tuned = {name: low for name, (low, _) in read_strategy(_TUNED_PATH, False).bounds.items()}
    observation = _start_episodes(env, seed_label)
    while True:
        features = dict(zip(env.observation_names, observation.T, strict=True))
        _, is_truncated, info = env.step_without_reset(rule.select_actions(features, tuned))
        observation = info["terminal_observation"]
        if is_truncated.all():
            return info["utility"].double().numpy()[None]


def _format_row(aware_name: str, aware: FloatArray, fixed_name: str, fixed: FloatArray) -> str:
    interval = compute_difference_interval(aware, fixed, np.arange(aware.shape[1]))
    assert interval is not None
    difference = f"{aware.mean() - fixed.mean():+.2f} ({interval[0]:+.2f} to {interval[1]:+.2f})"
    return f"| {aware_name} | {aware.mean():.2f} | {fixed_name} | {fixed.mean():.2f} | {difference} |"


def benchmark_provider_pricing() -> Iterator[str]:
    """Yield a Markdown table of profits on test episodes. Rules are selected on validation episodes."""
    yield "| Reads the utilisation | Profit | Fixed | Profit | Difference (95% interval) |"
    yield "|---|--:|---|--:|--:|"
    validation_env, test_env = (
        MarketBatchedEnv("provider", _EPISODE_COUNT, compile=True, split=split)
        for split in ("validation", "test")
    )
    rules = [_PricingRule(*values) for values in product(_FLOORS, _SLOPES)]
    profits = {rule: _run_pricing_rule(validation_env, VALIDATION_SEED_LABEL, rule).mean() for rule in rules}
    aware_rule = max((rule for rule in rules if rule.slope), key=profits.__getitem__)
    fixed_rule = max((rule for rule in rules if not rule.slope), key=profits.__getitem__)
    aware, fixed = (
        _run_pricing_rule(test_env, EVALUATION_SEED_LABEL, rule) for rule in (aware_rule, fixed_rule)
    )
    yield _format_row(str(aware_rule), aware, str(fixed_rule), fixed)

    resource_aware, workload_adaptive = (
        read_strategy(resources.find_file("strategy", name), randomize_parameters=False)
        for name in ("resource_aware", "workload_adaptive")
    )
    agents: dict[str, Any] = {
        "tuned": "tuned",
        "resource_aware": resource_aware,
        "with sensitivity 0": resource_aware.with_parameters({"sensitivity": (0, 0)}),
        "workload_adaptive": workload_adaptive,
        "without workload weights": replace(workload_adaptive, uses_workload_weights=False),
    }
    scores: Any = negenv.evaluate(agents, _EPISODE_COUNT, suite="provider", compile=False).scores
    yield _format_row(str(aware_rule), aware, "tuned", scores["tuned"].utility)
    pairs = ("resource_aware", "with sensitivity 0"), ("workload_adaptive", "without workload weights")
    for aware_name, fixed_name in pairs:
        yield _format_row(aware_name, scores[aware_name].utility, fixed_name, scores[fixed_name].utility)
