"""The defaults and the validated configs of an evaluation of intermediaries."""

from collections.abc import Mapping, Sequence
from typing import Any, get_args

from negenv.agents.base import Agent
from negenv.config.env import EnvConfig
from negenv.config.episode import BrokerMode
from negenv.errors import NegenvError, make_unknown_name_error
from negenv.evaluation.option_checks import validate_options_apply
from negenv.evaluation.suites import Suite
from negenv.evaluation.training_runs import get_provenances, select_split_seed
from negenv.simulation.neutral_intermediary import Markup

DEFAULT_SCENARIO = "dsl"
DEFAULT_BROKER_EPISODE_COUNT = 400
DEFAULT_BROKER_SUITE = Suite(env={"variants": 200})
DEFAULT_MARKUPS = {
    "fixed": Markup(fixed=3),
    "proportional": Markup(rate=0.03),
    "time_dependent": Markup(rate=0.02, early_rate=0.18),
}

NEUTRAL_FORM = "neutral"
"""The form that forwards offers with a markup. In the other forms, an agent negotiates both legs."""
INTERMEDIARY_FORMS = NEUTRAL_FORM, *get_args(BrokerMode)


def build_configs_by_form(
    agents: Mapping[str, Agent], suite: Suite, arguments: Mapping[str, Any]
) -> dict[str, EnvConfig]:
    """The environment config of each requested form. `arguments` are those of `evaluate_intermediaries`.

    Raises:
        NegenvError: If an argument is invalid or would have no effect.
    """
    overrides = arguments["options"]
    part_options = suite.build_part_options(overrides)
    if len(part_options) > 1:
        raise NegenvError(f"suite: intermediaries need a suite with one part, got {len(part_options)} parts")
    if suite.meetings > 1:
        raise NegenvError(f"meetings: expected 1 in a suite for intermediaries, not {suite.meetings}")
    options = {
        "scenario": DEFAULT_SCENARIO,
        **part_options[0],
        "split_seed": select_split_seed(get_provenances(agents), part_options[0]),
    }
    forms = _select_forms(arguments["forms"], options.get("intermediary"))
    _validate_arguments_apply(forms, arguments)
    # The neutral form uses the sampler of `buy_first`, which fixes the roles.
    configs = {
        form: EnvConfig.parse({**options, "intermediary": "buy_first" if form == NEUTRAL_FORM else form})
        for form in forms
    }
    validate_options_apply(suite, overrides, [configs[forms[0]]], agents)
    return configs


def _select_forms(requested_forms: Sequence[str], configured_form: str | None) -> Sequence[str]:
    """`configured_form` is the value of the option `intermediary`."""
    configured_forms = [configured_form] if configured_form else []
    for form in (*requested_forms, *configured_forms):
        if form not in INTERMEDIARY_FORMS:
            raise make_unknown_name_error("form", form, INTERMEDIARY_FORMS)
    if requested_forms:
        return requested_forms
    return (NEUTRAL_FORM, *configured_forms) if configured_forms else INTERMEDIARY_FORMS


def _validate_arguments_apply(forms: Sequence[str], arguments: Mapping[str, Any]) -> None:
    overrides = arguments["options"]
    if overrides.get("intermediary") and overrides["intermediary"] not in forms:
        raise NegenvError(
            f"intermediary: {overrides['intermediary']!r} is not among `forms` {list(forms)}. "
            "Give only one of the two options"
        )
    if arguments["markups"] is not None and NEUTRAL_FORM not in forms:
        raise NegenvError(
            f"markups: they apply to the form 'neutral', which is not among `forms` {list(forms)}"
        )
    if set(forms) != {NEUTRAL_FORM}:
        return
    if "seat" in overrides:
        raise NegenvError("seat: a neutral intermediary only forwards offers, and the consumer always opens")
    if arguments["agents"]:
        raise NegenvError(
            f"agents: {list(arguments['agents'])} would not play, because the form 'neutral' only applies a "
            "markup. Remove the agents, or add the form 'buy_first' or 'sell_first'"
        )
