"""A plot of both parties' offers by round: their value to the user and, where there is one, the price."""

from collections.abc import Sequence
from typing import TYPE_CHECKING

from matplotlib.axes import Axes
from matplotlib.figure import Figure
from matplotlib.ticker import MaxNLocator

from negenv.advice.presentation.sections import get_price_issue
from negenv.text import escape_control_characters

if TYPE_CHECKING:
    from negenv.advice.advice import Advice

_OWN_COLOR, _OPPONENT_COLOR, _LIMIT_COLOR = "#1f77b4", "#d95f02", "#55616e"
_MAX_LABEL_LENGTH = 40


def plot_advice(advice: "Advice") -> Figure:
    price_issue = get_price_issue(advice)
    figure = Figure(figsize=(9, 3.6), layout="constrained")
    value_axes = figure.add_subplot(1, 2 if price_issue else 1, 1)
    utilities = [entry.utility_without_vetoes for entry in advice.history]
    _plot_offers(value_axes, advice, utilities, advice.utility, "Value to you")
    label = "Best other quote" if advice.outside_option else "No deal"
    value_axes.axhline(advice.reservation, color=_LIMIT_COLOR, linestyle="--", linewidth=1, label=label)
    vetoed = [index for index, entry in enumerate(advice.history) if entry.utility != utilities[index]]
    if vetoed:
        rounds = [index // 2 + 1 for index in vetoed]
        value_axes.plot(rounds, [utilities[index] for index in vetoed], "kx", markersize=10, label="Vetoed")
    figure.legend(loc="outside lower center", ncols=5, frameon=False)

    if price_issue:
        name = price_issue.name
        prices = [float(entry.offer[name]) for entry in advice.history]
        advised_price = float(advice.offer[name]) if advice.offer else 0
        label = f"{name} ({price_issue.unit})" if price_issue.unit else name
        _plot_offers(figure.add_subplot(1, 2, 2), advice, prices, advised_price, label)
    return figure


def _plot_offers(axes: Axes, advice: "Advice", values: Sequence[float], advised: float, label: str) -> None:
    for is_own, name, color in ((True, "Your offers", _OWN_COLOR), (False, "Their offers", _OPPONENT_COLOR)):
        series = [
            value for value, entry in zip(values, advice.history, strict=True) if entry.is_own == is_own
        ]
        axes.plot(range(1, len(series) + 1), series, "o-", color=color, label=name)
    if advice.decision == "counter":
        axes.plot([advice.round], [advised], "*", color=_OWN_COLOR, markersize=15, label="Advised")
    last_round = min(advice.rounds, 2 * advice.round + 2) if advice.is_deadline_known else advice.round + 1
    axes.set_xlim(0.7, last_round + 0.3)
    axes.xaxis.set_major_locator(MaxNLocator(integer=True))
    axes.ticklabel_format(axis="y", style="plain", useOffset=False)
    axes.set_xlabel("Round")
    axes.set_ylabel(escape_control_characters(label)[:_MAX_LABEL_LENGTH], parse_math=False)
    axes.spines[["top", "right"]].set_visible(False)
