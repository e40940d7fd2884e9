"""The headings and number formats that the terminal tables, the CSV file and the HTML report share."""

from collections.abc import Mapping

from rich.text import Text

from negenv.text import escape_control_characters

METRIC_HEADINGS = {
    "utility": "utility",
    "utility_ci": "95% interval",
    "profit": "profit",
    "profit_ci": "95% interval",
    "deal_rate": "deals",
    "rounds": "rounds",
    "ceiling": "ceiling",
    "opponent_utility": "opponent\nutility",
    "gain": "gain",
    "last_round_deals": "last\nround",
    "welfare": "welfare",
    "pareto_distance": "Pareto\ndist.",
    "nash_distance": "Nash\ndist.",
    "fairness": "fairness",
    "reward": "reward",
    "weighted_profit": "weighted\nprofit",
}
"""By JSON key, in the order of the CSV columns."""

EQUILIBRIUM_HEADINGS = {
    "equilibrium_probability": "probability",
    "equilibrium_regret": "regret",
    "max_regret": "maximum\nregret",
    "self_play": "self-play",
}
"""By the key of a row of `Results.equilibrium`."""

_LABEL_KEYS = "form", "agent", "episodes"
_DEFAULT_FORMAT = "{:.3f}"
_NEGATIVE_INTERVAL_FORMAT = "{0[0]:.3f} to {0[1]:.3f}"
_METRIC_FORMATS = {
    "utility_ci": "{0[0]:.3f}–{0[1]:.3f}",
    "profit": "{:.2f}",
    "profit_ci": "{0[0]:.2f} to {0[1]:.2f}",  # a dash would be ambiguous beside a negative profit
    "weighted_profit": "{:.2f}",
    "deal_rate": "{:.0%}",
    "last_round_deals": "{:.0%}",
    "rounds": "{:.1f}",
    "offers": "{:.1f}",
    "equilibrium_probability": "{:.0%}",
}


def get_metric_headings(row: Mapping[str, object]) -> dict[str, str]:
    """The heading of each metric in `row`, by key. A market's own metrics follow the common ones."""
    own_keys = [key for key in row if key not in (*METRIC_HEADINGS, *_LABEL_KEYS)]
    headings = {key: heading for key, heading in METRIC_HEADINGS.items() if key in row}
    return headings | {key: key.replace("_", "\n") for key in own_keys}


def format_metric(key: str, value: float | list[float] | None) -> str:
    """The `value` of the metric `key` as text, which is empty for None."""
    if key == "utility_ci" and isinstance(value, list) and value[0] < 0:
        return _NEGATIVE_INTERVAL_FORMAT.format(value)
    return "" if value is None else _METRIC_FORMATS.get(key, _DEFAULT_FORMAT).format(value)


def make_literal_text(text: str, style: str = "") -> Text:
    """`text` as a renderable in which neither Rich markup nor a control character has any effect."""
    return Text(escape_control_characters(text), style)
