"""The market environments by name. Each name is also that of a shipped training config and suite."""

import pkgutil
from collections.abc import Mapping
from typing import Any

from negenv.errors import make_unknown_name_error
from negenv.market.base import MarketConfig

MARKET_KEY = "market"
"""The option that selects a market. Options without it are those of the bilateral environment."""

_CONFIG_CLASS_PATHS = {
    "one_to_many": "negenv.market.one_to_many.config:OneToManyConfig",
    "provider": "negenv.market.provider.config:ProviderConfig",
}


def list_markets() -> list[str]:
    return list(_CONFIG_CLASS_PATHS)


def get_config_class(market: Any) -> type[MarketConfig]:
    """Return the schema of a market's options. Raise `NegenvError` if `market` is not a registered name."""
    if not isinstance(market, str) or market not in _CONFIG_CLASS_PATHS:
        raise make_unknown_name_error("market", market, _CONFIG_CLASS_PATHS)
    return pkgutil.resolve_name(_CONFIG_CLASS_PATHS[market])


def parse_market_options(options: Mapping[str, Any]) -> MarketConfig:
    """Validate `options`, which name their market. Raise `NegenvError` if one is unknown or invalid."""
    return get_config_class(options[MARKET_KEY]).parse(options)
