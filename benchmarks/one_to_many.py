"""`OneToMany`: the cost of a thread's round, the effect of more providers, and the leads over `tuned`."""

import tempfile
import time
from collections.abc import Callable
from itertools import cycle, pairwise
from pathlib import Path
from statistics import median
from typing import Any

import numpy as np
import torch
import typer
from torch import Tensor

import negenv
from benchmarks.timing import BenchmarkCase, sample_actions
from negenv.envs.base import BaseBatchedEnv
from negenv.evaluation import VALIDATION_SEED_LABEL
from negenv.evaluation.statistics import compute_difference_interval
from negenv.kernel import random
from negenv.kernel.preferences.additive import Preferences
from negenv.kernel.state import OPPONENT
from negenv.market.base import MarketConfig
from negenv.market.registry import parse_market_options
from negenv.reporting.tables import format_difference
from negenv.scenarios.value_functions import FloatArray

_MARKET = "one_to_many"
_THREAD_COUNT = 3072
_PROVIDER_COUNT = 3
_TASK: dict[str, Any] = {"scenario": "cloud_vm", "variants": 256, "role": 0, "seat": "second"}
_WARMUP_STEPS = 100
_STEPS_PER_REPEAT = 50
_REPEAT_COUNT = 9
_PROVIDER_WEIGHTS = torch.logspace(-2, 2, 200)
"""Each gives one point of a frontier: the maximum of the consumer's plus the weighted provider's utility."""

app = typer.Typer()


def create_timer(env: BaseBatchedEnv[Any]) -> Callable[[], float]:
    """Return a function that measures the CPU microseconds of one thread's round, resets included."""
    thread_actions = torch.from_numpy(sample_actions(BenchmarkCase("BatchedEnv", _THREAD_COUNT, {})))
    actions = cycle(thread_actions.view(len(thread_actions), env.num_envs, -1))
    env.reset(seed=0)

    def measure(step_count: int = _STEPS_PER_REPEAT) -> float:
        start_time = time.process_time()
        for _ in range(step_count):
            env.step(next(actions))
        return 1e6 * (time.process_time() - start_time) / (step_count * _THREAD_COUNT)

    measure(_WARMUP_STEPS)
    return measure


@app.command("speed")
def measure_speed(opponents: str = "default") -> None:
    """Compare compiled rounds on one thread. The cases alternate, so that other load affects both."""
    torch.set_num_threads(1)
    options = {**_TASK, "opponents": opponents, "compile": True}
    measure_market = create_timer(
        negenv.MarketBatchedEnv(_MARKET, _THREAD_COUNT // _PROVIDER_COUNT, **options)
    )
    measure_bilateral = create_timer(negenv.BatchedEnv(_THREAD_COUNT, **options))
    market_costs, bilateral_costs = np.array(
        [(measure_market(), measure_bilateral()) for _ in range(_REPEAT_COUNT)]
    ).T
    ratios = market_costs / bilateral_costs
    print(f"CPU µs: {median(market_costs):.2f} for a thread's round, {median(bilateral_costs):.2f} bilateral")
    print(f"ratio {median(ratios):.2f} ({min(ratios):.2f}–{max(ratios):.2f})")


@app.command("providers")
def compare_provider_counts(agent: str = "tuned", mode: str = "concurrent", episodes: int = 1000) -> None:
    """Score `agent` on the test split. An episode with more providers has the same first ones."""
    options: dict[str, Any] = {"suite": _MARKET, "mode": mode, "episodes": episodes, "yardsticks": False}
    results = {}
    for count in (1, 2, 4, 8):
        options["providers"] = count
        results[count] = negenv.evaluate(agent, **options)
    utilities = {count: result.scores[agent].to_dict()["utility"] for count, result in results.items()}
    gains = {1: ""}
    for fewer, more in pairwise(results):
        cluster_ids = results[more].episode_labels.get_cluster_ids(slice(None))
        interval = compute_difference_interval(utilities[more], utilities[fewer], cluster_ids)
        gains[more] = format_difference(float(np.mean(utilities[more] - utilities[fewer])), interval)
    print("| Providers | Utility | Deals | Gain over the row above (95% interval) |\n|--:|--:|--:|--:|")
    for count, result in results.items():
        (row,) = result.overall
        print(f"| {count} | {row['utility']:.3f} | {row['deal_rate']:.0%} | {gains[count]} |")


def compute_frontiers(consumer: Preferences, provider: Preferences) -> tuple[Tensor, Tensor]:
    """Return both utilities [points, N] on the convex hull of each thread's outcomes, by provider utility."""
    assert consumer.segments is not None
    # In `cloud_vm`, both utilities are linear within a consumer's segment, so its ends suffice.
    levels = torch.cat([consumer.segments.start, consumer.segments.end]).clamp(min=0)
    losses = [torch.vmap(preferences.compute_losses)(levels) for preferences in (consumer, provider)]
    points = []
    for weight in _PROVIDER_WEIGHTS:
        best_indices = (losses[0] + weight * losses[1]).argmin(0, keepdim=True)
        points.append(torch.stack([1 - loss.gather(0, best_indices)[0].sum(0) for loss in losses]))
    consumer_utilities, provider_utilities = torch.stack(points, dim=1)
    return consumer_utilities, provider_utilities


def compute_oracle_payoffs(config: MarketConfig, keys: Tensor) -> FloatArray:
    """Return [B] the payoffs of a consumer that knows each provider's utility and all its future offers.

    It makes the best offer that a provider rates as highly as its own, in the best thread and round. The
    providers' offers are those against a consumer that never concedes, so this is not a strict bound.
    """
    device = torch.device("cpu")
    market = config.create_market(device, negenv.load_agent("hardliner"))
    env = negenv.MarketBatchedEnv.from_market(market, keys.shape[1], device, compile=False)
    env.set_rng_keys(keys)
    env.reset_all_envs()
    consumer, provider = (party.preferences for party in env.episode.threads.parties)
    consumer_utilities, provider_utilities = (
        utilities.T.numpy() for utilities in compute_frontiers(consumer, provider)
    )
    payoffs = np.zeros(len(consumer.discount))
    while (threads := env.episode.threads).is_running.any():
        thresholds = threads.parties[OPPONENT].last_offer_utility.numpy()
        utilities = np.array(list(map(np.interp, thresholds, provider_utilities, consumer_utilities)))
        discounts = consumer.discount**threads.clock.public_time * threads.is_running
        payoffs = np.maximum(payoffs, np.maximum(utilities, consumer.reservation.numpy()) * discounts.numpy())
        env.step_without_reset(torch.zeros(env.num_envs, market.codec.output_count))
    return payoffs.reshape(-1, env.num_envs).max(0)


@app.command("oracle")
def compare_with_oracle(episodes: int = 1000) -> None:
    """Estimate on validation episodes how much any consumer could gain over `tuned`."""
    results = negenv.evaluate("tuned", episodes, suite=_MARKET, split="validation")
    tuned_payoffs = results.scores["tuned"].to_dict()["utility"]
    config = parse_market_options({"market": _MARKET, "split": "validation"})
    keys = random.make_keys(torch.arange(episodes), VALIDATION_SEED_LABEL, 0, 0)
    payoffs = compute_oracle_payoffs(config, keys)[None]
    cluster_ids = results.episode_labels.get_cluster_ids(slice(None))
    lead = float(np.mean(payoffs - tuned_payoffs))
    interval = compute_difference_interval(payoffs, tuned_payoffs, cluster_ids)
    print(f"oracle {payoffs.mean():.3f}, tuned {tuned_payoffs.mean():.3f}")
    print(f"lead {format_difference(lead, interval)}, or {lead / tuned_payoffs.mean():.1%}")


@app.command("training")
def measure_training(seed: int = 0) -> None:
    """Train the shipped config, and score it on the test split. A first run also compiles its code."""
    with tempfile.TemporaryDirectory() as directory:
        start_time, start_cpu_time = time.perf_counter(), time.process_time()
        run = negenv.train(_MARKET, Path(directory, "run"), [f"seed={seed}"])
        print(f"{time.perf_counter() - start_time:.0f} s, {time.process_time() - start_cpu_time:.0f} CPU s")
        results = negenv.evaluate({"policy": run, "tuned": "tuned"}, suite=_MARKET, yardsticks=False)
    policy_row, tuned_row = results.overall
    lead, interval = results.lead("policy", "tuned")
    print(f"policy {policy_row['utility']:.3f}, tuned {tuned_row['utility']:.3f}")
    print(f"lead {format_difference(lead, interval)}, or {lead / tuned_row['utility']:.1%}")


if __name__ == "__main__":
    app()
