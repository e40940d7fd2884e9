"""The settings that results record, as JSON data."""

from collections.abc import Mapping, Sequence
from numbers import Integral, Real
from pathlib import Path
from typing import Any

import torch

from negenv.agents.loading import NegmasAgentRef
from negenv.agents.python_agent import PythonAgent
from negenv.config.env import EnvConfig
from negenv.config.opponents import OpponentConfig
from negenv.evaluation.suites import POLICY_OPTIONS, Suite
from negenv.market.base import MarketConfig
from negenv.scenarios.scenario import Scenario
from negenv.utils.schema import Schema


def serialize_settings(
    arguments: Mapping[str, Any],
    suite: Suite,
    part_configs: Sequence[EnvConfig | MarketConfig],
    episode_count: int,
) -> dict[str, Any]:
    """The call's `arguments` and, as `resolved_suite`, a suite file that sets every option explicitly."""
    keys = [
        key
        for key in type(part_configs[0]).model_fields
        if key not in (*POLICY_OPTIONS, "opponents", "intermediary", "offers_in_info")
    ]
    resolved_suite: dict[str, Any] = {
        "episodes": episode_count,
        "env": {"opponents": part_configs[0].opponents},
        "parts": [{key: getattr(config, key) for key in keys} for config in part_configs],
        "tuned": suite.tuned,
    }
    if suite.meetings > 1:
        resolved_suite["meetings"] = suite.meetings
    if suite.market is not None:  # Its suite has no parts.
        resolved_suite["env"] |= resolved_suite.pop("parts")[0]
    return _convert_to_json({**arguments, "episodes": episode_count, "resolved_suite": resolved_suite})


def _convert_to_json(value: Any) -> Any:
    """An object that was passed in memory has no name to record, and becomes a placeholder."""
    match value:
        case None | bool() | str():
            return value
        case Integral():
            return int(value)
        case Real():
            return float(value)
        case Path() | torch.device():
            return str(value)
        case Mapping():
            return {str(key): _convert_to_json(item) for key, item in value.items()}
        case list() | tuple():
            return [_convert_to_json(item) for item in value]
        case OpponentConfig():
            return _convert_to_json({**dict(value), "name": value.display_name})
        case Schema():
            return _convert_to_json(dict(value))
        case NegmasAgentRef():
            return f"negmas:{value.path}"
        case PythonAgent():
            return repr(value)
        case Scenario():
            return f"<scenario {value.name} in memory>"
    return "<object in memory>"
