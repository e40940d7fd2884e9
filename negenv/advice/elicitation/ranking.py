"""Fits weights, and any unknown directions, to past deals that the user has ranked."""

import math
from collections.abc import Sequence
from pathlib import Path

import numpy as np
from numpy.typing import NDArray
from scipy.optimize import minimize
from scipy.special import expit

from negenv.advice.elicitation.scenario_file import ScenarioFile, list_default_order
from negenv.advice.explanation.values import decode_values
from negenv.advice.history.columns import resolve_layout
from negenv.advice.history.reader import build_offer_reader, open_table
from negenv.advice.replay import snap_to_issues
from negenv.errors import NegenvError
from negenv.scenarios.issues import Issue, parse_number
from negenv.scenarios.profile import Profile
from negenv.scenarios.value_functions import FloatArray
from negenv.utils.tables.table import Table, split_words

_MIN_DEAL_COUNT, _MAX_DEAL_COUNT = 3, 200
_MAX_HELD_OUT_DEAL_COUNT = 30
_RANK_WORDS = frozenset({"rank", "ranking"})
_PRIOR_MEAN, _PRIOR_DEVIATION = 3.0, 8.0
"""Of an issue's coefficient: the log odds that its best value beats its worst, all else being equal."""


def fit_to_deals(file: ScenarioFile, path: Path, encoding: str) -> list[str]:
    """Fill in `file`, and return the lines that describe the fit."""
    issues = file.issues
    has_shape = np.array([file.has_shape(issue) for issue in issues])
    for issue in issues:
        if not file.has_shape(issue):
            file.set_order(issue, list_default_order(issue))
    profile = file.build_profile()
    offers, ranks, lines = _read_deals(path, issues, profile, encoding)
    scores = len(issues) * np.transpose(
        [
            function(levels)
            for function, levels in zip(profile.value_functions, np.transpose(offers), strict=True)
        ]
    )
    is_better = ranks[:, None] < ranks
    coefficients = _fit_coefficients(scores, is_better, has_shape)

    for issue, coefficient, is_given, spread in zip(
        issues, coefficients, has_shape, np.ptp(scores, axis=0), strict=True
    ):
        if spread == 0 and not is_given:
            raise NegenvError(
                f"{path}: every deal has the same {issue.name}, so its direction is unknown. Add a deal with "
                "another value, or score the issue in the scenario"
            )
        if spread == 0:
            lines.append(f"Every deal scores the same on {issue.name}, so its weight is a guess.")
        if not is_given:
            order = list_default_order(issue)[:: 1 if coefficient >= 0 else -1]
            file.set_order(issue, order)
            best, worst = issue.decode_level(order[0]), issue.decode_level(order[-1])
            lines.append(f"Check {issue.name}: it is fitted as falling evenly from {best} to {worst}.")
    if not coefficients.any():
        raise NegenvError(
            f"{path}: the ranking contradicts every preference in the scenario. Is the best deal first?"
        )
    file.set_weights((np.abs(coefficients) / np.abs(coefficients).sum()).tolist())
    if "reservation" not in file.party:
        file.party["reservation"] = decode_values(issues, snap_to_issues(issues, offers[int(ranks.argmax())]))
        lines.append(
            "The reservation value is your lowest-ranked deal. Replace it with your best alternative."
        )

    utilities = scores @ coefficients
    accuracy = (utilities[:, None] > utilities)[is_better].mean()
    held_out_accuracy = _cross_validate(scores, is_better, has_shape)
    summary = (
        f"The weights order {accuracy:.0%} of the {is_better.sum()} pairs of {len(offers)} deals as you did, "
        f"and {held_out_accuracy:.0%} where one deal of the pair was left out of the fit. Chance is 50%."
    )
    return [summary, *lines]


def _read_deals(
    path: Path, issues: Sequence[Issue], profile: Profile, encoding: str
) -> tuple[list[list[float]], FloatArray, list[str]]:
    """Return the deals, their ranks, and notes on how they were read."""
    with open_table(path, issues, encoding) as table:
        if not _MIN_DEAL_COUNT <= len(table.rows) <= _MAX_DEAL_COUNT:
            raise NegenvError(
                f"expected from {_MIN_DEAL_COUNT} to {_MAX_DEAL_COUNT} deals, not {len(table.rows)}"
            )
        layout = resolve_layout(table, issues, has_parties=False)
        reader, _ = build_offer_reader(table, layout, issues, profile)
        notes: list[str] = []
        offers = [reader.read_row(row, None, notes) for row in table.rows]
        for index in layout.other_indices:
            if _RANK_WORDS.intersection(split_words(table.headings[index])):
                return offers, _read_ranks(table, index), notes
    notes.append("There is no `rank` column, so the rows count as ordered from best to worst.")
    return offers, np.arange(float(len(offers))), notes


def _read_ranks(table: Table, index: int) -> FloatArray:
    ranks = []
    for row in table.rows:
        text = row.get_cell(index).text
        ranks.append(parse_number(text.strip("#").replace(",", ".")))
        if not math.isfinite(ranks[-1]):
            raise NegenvError(
                f"{table.locate_cell(row, index)}: expected a number, with 1 for the best, not {text!r:.40}"
            )
    if len(set(ranks)) == 1:
        raise NegenvError("every deal has the same rank")
    return np.array(ranks)


def _fit_coefficients(
    scores: FloatArray, is_better: NDArray[np.bool_], has_shape: NDArray[np.bool_]
) -> FloatArray:
    """Return the most probable coefficients of a Bradley–Terry model. A given shape fixes the sign."""
    better, worse = np.nonzero(is_better)
    differences = scores[better] - scores[worse]
    prior_mean = _PRIOR_MEAN * has_shape

    def compute_loss(coefficients: FloatArray) -> tuple[float, FloatArray]:
        margins = differences @ coefficients
        deviations = (coefficients - prior_mean) / _PRIOR_DEVIATION
        loss = np.logaddexp(0, -margins).sum() + deviations @ deviations / 2
        return loss, deviations / _PRIOR_DEVIATION - expit(-margins) @ differences

    bounds = [(0 if is_given else None, None) for is_given in has_shape]
    return minimize(compute_loss, prior_mean, jac=True, bounds=bounds).x


def _cross_validate(scores: FloatArray, is_better: NDArray[np.bool_], has_shape: NDArray[np.bool_]) -> float:
    """Return the fraction of a held-out deal's pairs that a fit to the other deals orders correctly."""
    results = []
    for index in np.unique(np.linspace(0, len(scores) - 1, _MAX_HELD_OUT_DEAL_COUNT).round().astype(int)):
        is_held_out = np.arange(len(scores)) == index
        has_deal = is_held_out[:, None] | is_held_out
        utilities = scores @ _fit_coefficients(scores, is_better & ~has_deal, has_shape)
        results += (utilities[:, None] > utilities)[is_better & has_deal].tolist()
    return float(np.mean(results))
