"""Bayesian estimation of weights from trade-offs between two issues, each chosen to be most informative."""

from collections.abc import Sequence
from itertools import combinations, product
from typing import Literal, NamedTuple

import numpy as np

from negenv.advice.counteroffers.round_numbers import list_round_levels
from negenv.errors import NegenvError
from negenv.scenarios.issues import Issue, RangeIssue
from negenv.scenarios.profile import Profile
from negenv.scenarios.value_functions import FloatArray

Answer = Literal["first", "second", "equal"]

_PARTICLE_COUNT = 60_000
_SEARCH_PARTICLE_COUNT = 1_500
_MAX_QUESTION_COUNT = 1_000
_MAX_STEP_COUNT = 8
_DIRICHLET_CONCENTRATION = 1.2
_ANSWER_NOISE = 0.06
"""The scale of a person's error in (a − b)/(a + b), for the two losses a and b that a question compares."""
_LAPSE_PROBABILITY = 0.02
_MAX_TIE_MARGIN = 0.15


class IssueConcession(NamedTuple):
    """A move on one issue from its best value to a worse one."""

    issue_index: int
    best_level: float
    level: float
    loss: float  # at unit weight


class Question(NamedTuple):
    """Two offers that are alike, except that each makes one of the concessions."""

    first: IssueConcession
    second: IssueConcession


class WeightEstimator:
    """`profile` gives each issue's scores, at equal weights."""

    def __init__(self, issues: Sequence[Issue], profile: Profile, seed: int = 0) -> None:
        self._rng = np.random.default_rng(seed)
        concessions = [_list_concessions(issue, index, profile) for index, issue in enumerate(issues)]
        self._questions = [
            Question(*pair)
            for first, second in combinations(concessions, 2)
            for pair in product(first, second)
        ]
        if not self._questions:
            raise NegenvError(
                "there is nothing to compare: at least two issues must have values that differ in score"
            )
        self._weights = self._rng.dirichlet(np.full(len(issues), _DIRICHLET_CONCENTRATION), _PARTICLE_COUNT)
        self._probabilities = np.full(_PARTICLE_COUNT, 1 / _PARTICLE_COUNT)
        self._answers: list[tuple[Question, Answer]] = []

    @property
    def weights(self) -> FloatArray:
        """The posterior mean."""
        return self._probabilities @ self._weights

    def select_question(self) -> Question | None:
        """Return the unasked question whose answer would most reduce the variance of the weights."""
        if not self._questions:
            return None
        indices = self._rng.permutation(len(self._questions))[:_MAX_QUESTION_COUNT]
        weights = self._rng.choice(self._weights, _SEARCH_PARTICLE_COUNT, p=self._probabilities)
        margins = np.array([_compute_margin(self._questions[index], weights) for index in indices])
        likelihoods = _compute_likelihood(margins, "first")
        probabilities = likelihoods.mean(1)
        shifts = likelihoods @ (weights - weights.mean(0)) / len(weights)
        reductions = (shifts**2).sum(1) / (probabilities * (1 - probabilities))
        question = self._questions.pop(indices[reductions.argmax()])
        # In random order, so that a habit of answering "1" favours no issue.
        return question if self._rng.random() < 0.5 else Question(question.second, question.first)

    def record_answer(self, question: Question, answer: Answer) -> None:
        self._answers.append((question, answer))
        self._probabilities *= _compute_likelihood(_compute_margin(question, self._weights), answer)
        self._probabilities /= self._probabilities.sum()

    def compute_intervals(self) -> FloatArray:
        """Return [I, 2] each weight's central 90% interval."""
        return np.quantile(
            self._weights, [0.05, 0.95], axis=0, weights=self._probabilities, method="inverted_cdf"
        ).T

    def count_reproduced_answers(self) -> int:
        count = 0
        for question, answer in self._answers:
            margin = float(_compute_margin(question, self.weights))
            count += {"first": margin > 0, "second": margin < 0, "equal": abs(margin) < _MAX_TIE_MARGIN}[
                answer
            ]
        return count


def _compute_margin(question: Question, weights: FloatArray) -> FloatArray:
    """Return a number in [−1, 1] for `weights` [..., I], which is positive if the first offer is better."""
    first, second = (weights[..., concession.issue_index] * concession.loss for concession in question)
    return (second - first) / (second + first)


def _compute_likelihood(margins: FloatArray, answer: Answer) -> FloatArray:
    first_probability = (1 + np.tanh(margins / (2 * _ANSWER_NOISE))) / 2
    if answer == "equal":
        likelihood = 4 * first_probability * (1 - first_probability)
    else:
        likelihood = first_probability if answer == "first" else 1 - first_probability
    return _LAPSE_PROBABILITY + (1 - 2 * _LAPSE_PROBABILITY) * likelihood


def _list_concessions(issue: Issue, index: int, profile: Profile) -> list[IssueConcession]:
    function = profile.value_functions[index]
    if isinstance(issue, RangeIssue):
        levels = list_round_levels(issue, function.levels[0], function.levels[-1], 2 * _MAX_STEP_COUNT)
    else:
        levels = np.arange(float(issue.size))
    levels = levels[profile.is_allowed(index, levels)]
    if levels.size == 0:
        return []
    scores, first_indices = np.unique(function(levels).round(12), return_index=True)
    *worse_levels, best_level = levels[first_indices].tolist()
    concessions = [
        IssueConcession(index, best_level, level, float(scores[-1] - score))
        for level, score in zip(worse_levels, scores[:-1], strict=True)
    ]
    return concessions[:: max(len(concessions) // (2 * _MAX_STEP_COUNT), 1)]
