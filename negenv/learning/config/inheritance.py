"""The settings that a config with `init_from` takes from that policy."""

from itertools import count, takewhile
from typing import Any

from negenv.agents.loading import load_agent, validate_import_allowed
from negenv.agents.networks import LstmActor
from negenv.agents.policy import Policy
from negenv.errors import NegenvError, add_error_context
from negenv.learning.config.schema import TrainingConfig
from negenv.market.registry import MARKET_KEY


def load_policy_to_fine_tune(name_or_path: str) -> Policy:
    """Return the policy that `init_from` names. Raise `NegenvError` for any other agent."""
    with add_error_context("init_from"):
        validate_import_allowed(name_or_path)
        agent = load_agent(name_or_path)
        if not isinstance(agent, Policy):
            raise NegenvError(f"expected a saved policy, but {name_or_path!r} is not one")
    return agent


def describe_policy_settings(policy: Policy) -> dict[str, dict[str, Any]]:
    """Return the values, by section and key, under which training builds the actor of `policy`."""
    network = policy.network
    names = takewhile(network.weights.__contains__, (f"{index}.bias" for index in count()))
    network_settings: dict[str, Any] = {
        "kind": "perceptron" if isinstance(network, LstmActor) else network.kind,
        "layers": [len(network.weights[name]) for name in names][:-1],
    }
    if network_settings["layers"]:
        network_settings["activation"] = network.activation
    if network.encoder is not None:
        name, options = network.encoder.encoder.spec
        network_settings |= {"kind": name, "options": dict(options)}
    if isinstance(network, LstmActor):
        network_settings["lstm_size"] = network.state_size // 2
    return {"network": network_settings, "env": policy.interface_options}


def parse_with_policy_settings(document: dict[str, Any]) -> TrainingConfig:
    """Parse `document`, with the settings of any `init_from` policy. Raise `NegenvError` if one conflicts."""
    source = document.get("init_from")
    if not isinstance(source, str):
        return TrainingConfig.parse(document)
    settings_by_section = describe_policy_settings(load_policy_to_fine_tune(source))
    env = document.get("env")
    if isinstance(env, dict) and env.get(MARKET_KEY) != settings_by_section["env"].get(MARKET_KEY):
        trained, configured = (
            f"the market {section[MARKET_KEY]!r}" if MARKET_KEY in section else "bilateral negotiations"
            for section in (settings_by_section["env"], env)
        )
        raise NegenvError(f"init_from: this policy was trained in {trained}, but `env` selects {configured}")
    document = dict(document)
    for section_name, settings in settings_by_section.items():
        section = document.get(section_name) or {}
        document[section_name] = settings | section if isinstance(section, dict) else section
    config = TrainingConfig.parse(document)
    parsed_document = config.to_document()
    for section_name, settings in settings_by_section.items():
        for key, value in settings.items():
            if (parsed_value := parsed_document[section_name][key]) != value:
                raise NegenvError(
                    f"{section_name}.{key}: the policy in init_from has {value!r}, not {parsed_value!r}. "
                    "Remove the key"
                )
    return config
