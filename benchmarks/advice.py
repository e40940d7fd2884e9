"""Follows the advice in closed loop against simulated counterparties, and compares it with `boulware`.

The advice was developed with the pools `default` and `wide` at `--seed 0`. The defaults are held out.
"""

import time
from collections import defaultdict
from collections.abc import Callable, Iterator, Sequence
from pathlib import Path
from typing import Annotated, Any, NamedTuple

import numpy as np
import torch
import typer
from scipy.stats import binomtest

import negenv
from negenv.advice.explanation.records import AdvisedPackage
from negenv.agents.base import Agent
from negenv.config.episode import EpisodeConfig
from negenv.config.opponents import OpponentPoolConfig
from negenv.kernel.actions import ActionType
from negenv.scenarios.issues import decode_offer, encode_offer
from negenv.scenarios.scenario import Scenario
from negenv.simulation.sessions.session import AgentSession
from negenv.utils.io import parse_yaml, read_text

CONTRACTS = sorted(Path(__file__).with_name("advice_contracts").glob("*.yaml"))
_ROUND_RANGE = 3, 8
_PROBABILITY_EDGES = 0.2, 0.4, 0.6, 0.8

Player = Callable[[list[float] | None], tuple[int, list[float]]]
"""Maps the received offer, if any, to an action type and an offer."""


class Episode(NamedTuple):
    document: dict[str, Any]  # The user is the first party, and the second has ranges.
    scenario: Scenario  # with the counterparty's true profile
    counterparty: Agent
    rounds: int
    moves_first: bool
    seed: int


class Outcome(NamedTuple):
    utility: float
    has_agreement: bool
    last_mover: int  # 0 for the user


class Forecast(NamedTuple):
    stated: float
    observed: float
    episode_index: int


class AdviceFollower:
    """Takes each advised action, and keeps its counteroffers with their estimates."""

    def __init__(self, episode: Episode, agent: Agent, uses_ranges: bool) -> None:
        self._episode = episode
        self._agent = agent
        role = episode.scenario.roles[0]
        parties = episode.document["parties"]
        self._document = episode.document | {"parties": parties if uses_ranges else {role: parties[role]}}
        self._history: list[dict[str, Any]] = []
        self.packages: list[AdvisedPackage] = []
        self.seconds: list[float] = []

    def __call__(self, received: list[float] | None) -> tuple[int, list[float]]:
        scenario = self._episode.scenario
        if received is not None:
            self._history.append({"party": "them", **decode_offer(scenario.issues, received)})
        start = time.process_time()
        advice = negenv.advise(
            self._agent, self._document, self._history, scenario.roles[0], self._episode.rounds
        )
        self.seconds.append(time.process_time() - start)
        if advice.decision != "counter":
            return ActionType.ACCEPT if advice.decision == "accept" else ActionType.WITHDRAW, []
        package = advice.packages[0]
        self.packages.append(package)
        self._history.append({"party": "me", **package.offer})
        return ActionType.OFFER, encode_offer(scenario.issues, package.offer)


def sample_episodes(paths: Sequence[Path], pool: str, count: int, seed: int) -> Iterator[Episode]:
    rng = np.random.default_rng(seed)
    counterparties = list(OpponentPoolConfig.parse({"opponents": pool}).load_opponents().values())
    contracts = [(parse_yaml(read_text(path)), negenv.load_scenario(path)) for path in paths]
    for index in range(count):
        document, scenario = contracts[index % len(contracts)]
        if scenario.sample_variant is None:
            raise typer.BadParameter(f"{scenario.name} has no `between` ranges for its second party")
        yield Episode(
            document,
            scenario.sample_variant(rng),
            counterparties[index // len(contracts) % len(counterparties)],
            rounds=int(rng.integers(*_ROUND_RANGE, endpoint=True)),
            moves_first=bool(rng.random() < 0.5),
            seed=int(rng.integers(1 << 30)),
        )


def start_session(episode: Episode, agent: Agent, party: int) -> Player:
    seat = "first" if episode.moves_first == (party == 0) else "second"
    config = EpisodeConfig.parse({"rounds": episode.rounds, "seat": seat})
    scenario = episode.scenario
    return AgentSession(
        agent, scenario.issues, scenario.profiles[party], config, episode.seed + party
    ).respond


def run_episode(episode: Episode, user: Player) -> Outcome:
    players = user, start_session(episode, episode.counterparty, party=1)
    profile = episode.scenario.profiles[0]
    offer, party = None, 0
    for turn in range(2 * episode.rounds):
        party = (turn + (not episode.moves_first)) % 2
        action_type, next_offer = players[party](offer)
        if action_type == ActionType.ACCEPT and offer is not None:
            # Without vetoes, since the float32 level of an agent's offer may lie just beyond its own.
            return Outcome(float(profile.compute_utility_without_vetoes(offer)), True, party)
        if action_type == ActionType.WITHDRAW:
            break
        offer = next_offer
    return Outcome(profile.reservation, False, party)


def format_results(outcomes: dict[str, list[Outcome]]) -> Iterator[str]:
    yield "| User | Mean utility | Over `boulware`, with its paired 95% interval | Agreements |"
    yield "|---|--:|--:|--:|"
    baseline = np.array([outcome.utility for outcome in outcomes["`boulware`"]])
    for name, results in outcomes.items():
        utilities, agreements, _ = np.array(results, dtype=float).T
        leads = (utilities - baseline) / baseline.mean()
        margin = 1.96 * leads.std(ddof=1) / np.sqrt(len(leads))
        lead = f"{leads.mean():+.1%} ± {margin:.1%}" if leads.any() else ""
        yield f"| {name} | {utilities.mean():.3f} | {lead} | {agreements.mean():.0%} |"


def iterate_forecasts(
    packages: Sequence[AdvisedPackage], outcome: Outcome
) -> Iterator[tuple[str, Any, float]]:
    """Yield the name, the stated value and the observed value of each estimate in one negotiation."""
    for package in packages:
        is_last = package is packages[-1]
        is_accepted = is_last and outcome.has_agreement and outcome.last_mover == 1
        yield "Accepted now", package.acceptance_probability, is_accepted
        yield "Deal in the end", package.agreement_probability, outcome.has_agreement
        yield "Expected utility", package.expected_utility, outcome.utility
        if is_last:
            yield (
                "Deal, at the last counteroffer",
                package.agreement_probability,
                outcome.has_agreement,
            )


def format_bin(forecasts: np.ndarray) -> str:
    """The forecasts of one negotiation share a result, so the interval counts each negotiation once."""
    stated, observed, episode_indices = forecasts.T
    episode_count = len(np.unique(episode_indices))
    test = binomtest(round(observed.mean() * episode_count), episode_count)
    low, high = test.proportion_ci(method="wilson")
    rates = f"{100 * stated.mean():.0f} → {100 * observed.mean():.0f}"
    return f"{rates} [{100 * low:.0f}, {100 * high:.0f}] ({len(forecasts)}/{episode_count})"


def format_calibration(forecasts: dict[tuple[str, str], list[Forecast]]) -> Iterator[str]:
    yield "Stated → observed percent [95% Wilson interval] (forecasts/negotiations), in bins of 20 points:\n"
    yield "| Estimate | Mean | Bins | Mean error |\n|---|---|---|--:|"
    for (quantity, model), entries in sorted(forecasts.items()):
        rows = np.array(entries, dtype=float)
        prefix = f"| {quantity}, {model} | {rows[:, 0].mean():.3f} → {rows[:, 1].mean():.3f}"
        if quantity == "Expected utility":
            yield f"{prefix} | | |"
            continue
        bin_indices = np.digitize(rows[:, 0], _PROBABILITY_EDGES)
        bins = [rows[bin_indices == index] for index in np.unique(bin_indices)]
        error = sum(abs((bin_rows[:, 0] - bin_rows[:, 1]).sum()) for bin_rows in bins) / len(rows)
        yield f"{prefix} | {'; '.join(map(format_bin, bins))} | {100 * error:.1f} points |"


def main(
    scenario: Annotated[list[Path] | None, typer.Option(help="Replaces the three contracts.")] = None,
    pool: str = "unseen",
    episodes: int = 189,
    seed: int = 4000,
    agent: str = "generalist",
) -> None:
    """Print the utilities, agreement rates and calibration as Markdown tables."""
    torch.set_num_threads(1)
    adviser, boulware = negenv.load_agent(agent), negenv.load_agent("boulware")
    outcomes, forecasts, seconds = defaultdict(list), defaultdict(list), []
    for index, episode in enumerate(sample_episodes(scenario or CONTRACTS, pool, episodes, seed)):
        outcomes["`boulware`"].append(run_episode(episode, start_session(episode, boulware, party=0)))
        for name, uses_ranges in (("neutral prior", False), ("ranges", True)):
            follower = AdviceFollower(episode, adviser, uses_ranges)
            outcome = run_episode(episode, follower)
            outcomes[f"Advice, {name}"].append(outcome)
            seconds += follower.seconds
            for quantity, stated, observed in iterate_forecasts(follower.packages, outcome):
                forecasts[quantity, name].append(Forecast(stated, observed, index))
    print(*format_results(outcomes), "", *format_calibration(forecasts), sep="\n")
    median, percentile_99, maximum = np.percentile(seconds, [50, 99, 100])
    print(f"\nCPU seconds of one call: median {median:.2f}, 99% {percentile_99:.2f}, maximum {maximum:.2f}")


if __name__ == "__main__":
    typer.run(main)
