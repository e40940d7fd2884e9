"""The named strategies, recomputed from the full history on every turn."""

import math

import numpy as np

from tests.reference import offer_search, rng
from tests.reference.negotiation import ACCEPT, TOLERANCE, WITHDRAW, ScalarAction

EXPONENT_RANGES = {"boulware": (2, 8), "linear": (0.8, 1.25), "conceder": (0.125, 0.5), "flip_flop": (1.5, 3)}
FORECAST_POINT_COUNT = 17

# behavioral_learning's hypotheses: seven time-dependent opponents, then a reciprocating and a constant one.
RECIPROCATING_HYPOTHESIS = 7
HYPOTHESIS_COUNT = 9
TACTIC_EXPONENTS = 0.25, 1, 4, 16
PRIOR_MEAN, PRIOR_STD, NOISE_STD = 0.7, 0.3, 0.02
FORGETTING_FACTOR = 0.95


def sample_parameter(party, name, low, high):
    return low + rng.sample_uniform(party.key, name) * (high - low)


def sample_exponent(party, strategy_name):
    low, high = EXPONENT_RANGES[strategy_name]
    return low * (high / low) ** rng.sample_uniform(party.key, "exponent")


def evaluate_polynomial(party, time, exponent):
    return party.reservation + (1 - party.reservation) * (1 - time**exponent)


def continue_polynomial(party, time, exponent):
    """Return the target at `time` on the polynomial that passes through the previous target."""
    remaining_fraction = (1 - time**exponent) / (1 - party.compute_time(party.round - 1) ** exponent)
    return party.reservation + (party.previous_target - party.reservation) * remaining_fraction


def get_future_times(party):
    return np.linspace(party.time, party.compute_time(party.deadline - 1), FORECAST_POINT_COUNT)


def compute_tit_for_tat_target(party):
    if party.round == 0:
        return sample_parameter(party, "opening", 0.9, 1)
    utilities = party.received_utilities
    opponent_concession = utilities[-1] - utilities[-2] if len(utilities) > 1 else 0
    return party.previous_target - sample_parameter(party, "gain", 0.5, 1.5) * opponent_concession


def compute_flip_flop_target(party):
    exponent = sample_exponent(party, "flip_flop")
    target = evaluate_polynomial(party, party.time, exponent)
    max_target = evaluate_polynomial(party, party.time, 8)
    utilities = party.received_utilities
    if len(utilities) < 3:
        return min(target, max_target)

    times = [party.compute_time(index + party.moves_first) for index in range(len(utilities))]
    future_times = get_future_times(party)
    forecast = np.maximum.accumulate(np.polyval(np.polyfit(times[-3:], utilities[-3:], 2), future_times))
    agreement_utilities = np.minimum(forecast.clip(max=1), evaluate_polynomial(party, future_times, exponent))
    best_net_utility = (agreement_utilities - 0.1 * (future_times - party.time)).max()

    is_below_forecast = False
    if len(utilities) > 3:
        previous_forecast = np.polyval(np.polyfit(times[-4:-1], utilities[-4:-1], 2), party.time)
        is_below_forecast = utilities[-1] < previous_forecast - 0.01
    opponent_concession_rate = (utilities[-1] - utilities[-2]) / (party.time - times[-2])

    if opponent_concession_rate >= 0.25 and best_net_utility > party.reservation and not is_below_forecast:
        concession = sample_parameter(party, "flip", 0.25, 0.75) * max(
            0, party.previous_target - best_net_utility
        )
    else:
        concession = 0.25 * (evaluate_polynomial(party, times[-2], exponent) - target)
    return min(party.previous_target - concession, max_target)


def compute_behavioral_learning_targets(party):
    """Return the target of every tactic whose value is maximal within float32 precision."""
    if len(party.received_utilities) < 3:
        return [continue_polynomial(party, party.time, 4)]
    posterior = compute_posterior(party)
    values = {exponent: compute_tactic_value(party, exponent, *posterior) for exponent in TACTIC_EXPONENTS}
    return [
        continue_polynomial(party, party.time, exponent)
        for exponent, value in values.items()
        if value > max(values.values()) - 1e-5
    ]


def compute_tactic_value(party, exponent, probabilities, amplitudes):
    """Return the expected discounted surplus at the first time when the two parties' offers cross."""
    discount = sample_parameter(party, "patience", 0.3, 0.8)
    start = party.compute_time(len(party.received_utilities) - 1)
    own_targets = [
        (time - party.time, continue_polynomial(party, time, exponent)) for time in get_future_times(party)
    ]
    value = 0
    for hypothesis in range(HYPOTHESIS_COUNT):
        for delay, target in own_targets:
            regressor = compute_regressor(hypothesis, start, start + delay, party.previous_target - target)
            received_utility = min(
                1, party.received_utilities[-1] + max(0, amplitudes[hypothesis]) * regressor
            )
            if received_utility >= target:
                surplus = (target + received_utility) / 2 - party.reservation
                value += probabilities[hypothesis] * surplus * discount**delay
                break
    return value


def compute_regressor(hypothesis, start_time, end_time, own_concession):
    if hypothesis < RECIPROCATING_HYPOTHESIS:
        exponent = 2.0 ** (hypothesis - 3)
        return end_time**exponent - start_time**exponent
    return own_concession if hypothesis == RECIPROCATING_HYPOTHESIS else 0


def compute_posterior(party):
    """Return each hypothesis's probability and mean amplitude, by Bayesian linear regression."""
    utilities = party.received_utilities
    sum_xx = np.zeros(HYPOTHESIS_COUNT)
    sum_xy = np.zeros(HYPOTHESIS_COUNT)
    for index in range(1, len(utilities)):
        own_concession = 1 - party.targets[index if party.moves_first else index - 1]
        regressors = np.array(
            [
                compute_regressor(
                    hypothesis, party.compute_time(0), party.compute_time(index), own_concession
                )
                for hypothesis in range(HYPOTHESIS_COUNT)
            ]
        )
        sum_xx = FORGETTING_FACTOR * sum_xx + regressors * regressors
        sum_xy = FORGETTING_FACTOR * sum_xy + regressors * (utilities[index] - utilities[0])
    precision = 1 / PRIOR_STD**2 + sum_xx / NOISE_STD**2
    mean = (PRIOR_MEAN / PRIOR_STD**2 + sum_xy / NOISE_STD**2) / precision
    logits = (mean**2 * precision - np.log(precision)) / 2
    weights = np.exp(logits - logits.max())
    return weights / weights.sum(), mean


def compute_targets(strategy_name, party):
    match strategy_name:
        case "boulware" | "linear" | "conceder":
            return [evaluate_polynomial(party, party.time, sample_exponent(party, strategy_name))]
        case "hardliner" | "stonewall":
            return [1]
        case "random":
            sample = rng.sample_uniform(party.key, "random target", party.round)
            return [1 - (1 - party.reservation) * (1 - sample)]
        case "tit_for_tat":
            return [compute_tit_for_tat_target(party)]
        case "flip_flop":
            return [compute_flip_flop_target(party)]
        case "behavioral_learning":
            return compute_behavioral_learning_targets(party)
    raise ValueError(f"strategy {strategy_name!r} has no reference implementation")


def compute_valid_actions(strategy_name, party, target_offset):
    """Return the actions that the strategy may take. There are several only where tactics tie."""
    if not party.meets_reservation(party.max_utility):
        return [WITHDRAW]
    return [
        select_action(strategy_name, party, party.clip_target(target + target_offset))
        for target in compute_targets(strategy_name, party)
    ]


def select_action(strategy_name, party, target):
    counteroffer = ScalarAction("offer", offer_search.find_naive_offer(party, target), target)
    received_utility = party.received_utilities[-1] if party.received_utilities else -math.inf
    if strategy_name == "stonewall":
        accepts = party.turns_left == 1
    elif strategy_name == "behavioral_learning":
        can_repeat = party.sent_offers and party.turns_left > 1
        if can_repeat and received_utility < max(party.received_utilities) - 0.05 - TOLERANCE:
            return ScalarAction("offer", party.sent_offers[-1], party.previous_target)
        accepts = received_utility >= target - TOLERANCE
    else:
        threshold = target if party.is_last_decision else party.compute_utility(counteroffer.offer)
        accepts = received_utility >= threshold - TOLERANCE
    return ACCEPT if accepts and party.can_accept else counteroffer
