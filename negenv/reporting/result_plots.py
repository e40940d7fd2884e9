"""Plots of transcripts, outcomes and concession curves."""

import math
from collections.abc import Sequence

from matplotlib.axes import Axes
from matplotlib.colors import to_hex
from matplotlib.figure import Figure
from matplotlib.ticker import MaxNLocator

from negenv.errors import NegenvError
from negenv.evaluation.records.samples import ConcessionCurve, OutcomePanel
from negenv.kernel.state import AGENT, OPPONENT
from negenv.simulation.transcript import Transcript
from negenv.text import escape_control_characters

_MAX_TRANSCRIPT_COLUMNS = 4
_MAX_OUTCOME_COLUMNS = 3


def get_agent_color(agent_index: int) -> str:
    """The color, in hexadecimal, of the agent at this index in a plot's arguments."""
    return to_hex(f"C{agent_index}")


def plot_negotiations(transcripts: Sequence[Transcript]) -> Figure:
    """Plot the utility to the agent of both parties' offers, by round.

    Args:
        transcripts: Negotiations, such as those from `negotiate`. Each gets one panel.

    Returns:
        A Matplotlib figure.

    Raises:
        NegenvError: If `transcripts` is empty.
    """
    if not transcripts:
        raise NegenvError("transcripts: expected at least one transcript, got none")
    column_count = min(len(transcripts), _MAX_TRANSCRIPT_COLUMNS)
    row_count = math.ceil(len(transcripts) / column_count)
    width = max(3.3 * column_count, 6.5)
    height = 2.7 * row_count + 0.6
    figure = Figure(figsize=(width, height))
    # Fixed margins in inches. An automatic layout would double the cost at each validation of a training run.
    figure.subplots_adjust(
        left=0.8 / width,
        bottom=0.9 / height,
        right=1 - 0.2 / width,
        top=1 - 0.55 / height,
        wspace=0.2,
        hspace=0.55,
    )
    for subplot_index, transcript in enumerate(transcripts, start=1):
        _draw_transcript(figure.add_subplot(row_count, column_count, subplot_index), transcript)
    lines_by_label = {str(line.get_label()): line for axes in figure.axes for line in axes.lines}
    figure.legend(
        lines_by_label.values(), lines_by_label, loc="lower center", ncols=4, columnspacing=1, frameon=False
    )
    figure.supylabel("utility to the agent", fontsize="medium", x=0.1 / width)
    return figure


def _draw_transcript(axes: Axes, transcript: Transcript) -> None:
    for party, label, color in ((AGENT, "agent's offers", "C0"), (OPPONENT, "opponent's offers", "C1")):
        offers = [offer for offer in transcript.offers if offer.side == party]
        rounds = [offer.round for offer in offers]
        axes.plot(rounds, [offer.utilities[AGENT] for offer in offers], ".-", color=color, label=label)
    axes.axhline(transcript.reservations[AGENT], color="grey", linestyle=":", label="reservation value")
    if transcript.agreement is not None:
        utility = transcript.compute_utilities(transcript.agreement)[AGENT]
        axes.plot(transcript.moves[-1].round, utility, "*", color="C2", markersize=13, label="agreement")
    outcome = f"{transcript.ending or 'unfinished'}, payoff {transcript.payoffs[AGENT]:.2f}"
    opponent_name = escape_control_characters(transcript.names[OPPONENT])
    axes.set_title(f"against {opponent_name}\n{outcome}", fontsize="medium", parse_math=False, y=1)
    low, high = axes.get_ylim()
    axes.set(xlabel="round", xlim=(0, transcript.rounds + 1), ylim=(min(low, -0.04), max(high, 1.04)))
    axes.xaxis.set_major_locator(MaxNLocator(5, steps=[1, 2, 5], integer=True))
    axes.yaxis.set_major_locator(MaxNLocator(3, steps=[1, 2, 5]))
    axes.spines[["top", "right"]].set_visible(False)


def plot_outcomes(panels: Sequence[OutcomePanel], agents: Sequence[str]) -> Figure:
    """Plot the outcomes of `agents` in utility space, with each panel's Pareto frontier and Nash point."""
    column_count = min(len(panels), _MAX_OUTCOME_COLUMNS)
    row_count = math.ceil(len(panels) / column_count)
    figure = Figure(figsize=(3.7 * max(column_count, 2), 3.4 * row_count + 0.6), layout="constrained")
    for subplot_index, panel in enumerate(panels, start=1):
        axes = figure.add_subplot(row_count, column_count, subplot_index)
        axes.plot(*panel.frontier.T, color="0.25", linewidth=1, label="Pareto frontier")
        axes.axvline(panel.reservations[AGENT], color="grey", linestyle=":", label="reservation values")
        axes.axhline(panel.reservations[OPPONENT], color="grey", linestyle=":")
        # Light and drawn first, so that an outcome at the Nash point stays visible.
        axes.plot(*panel.nash_point, "*", color="0.75", markersize=16, label="Nash point")
        for index, agent in enumerate(agents):
            # Hollow markers of different sizes, because agents often reach the same outcome.
            axes.plot(
                *panel.outcomes_by_agent[agent].T,
                "o",
                color=get_agent_color(index),
                markersize=3 + 1.5 * index,
                fillstyle="none",
            )
        axes.spines[["top", "right"]].set_visible(False)
    figure.legend(*axes.get_legend_handles_labels(), loc="outside upper right", ncols=3, frameon=False)
    figure.supxlabel("utility to the agent", fontsize="medium")
    figure.supylabel("utility to the opponent", fontsize="medium")
    return figure


def plot_concession_curves(curves: Sequence[ConcessionCurve]) -> Figure:
    """Plot one curve for each agent, in one panel for its own offers and one for its opponents'."""
    figure = Figure(figsize=(11, 3.8), layout="constrained")
    own_axes, opponent_axes = figure.subplots(1, 2, sharey=True)
    for index, curve in enumerate(curves):
        own_axes.plot(curve.times, curve.own_offer_utilities, ".-", color=get_agent_color(index))
        opponent_axes.plot(curve.times, curve.opponent_offer_utilities, ".-", color=get_agent_color(index))
    own_axes.set(title="agent's offers", ylabel="utility to the agent")
    opponent_axes.set(title="opponents' offers")
    for axes in (own_axes, opponent_axes):
        axes.set(xlabel="time, as a fraction of the deadline", xlim=(0, 1.01))
        axes.spines[["top", "right"]].set_visible(False)
    return figure
