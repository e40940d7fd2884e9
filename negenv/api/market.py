"""The public function that runs an open market."""

from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import TYPE_CHECKING, Any

from negenv.config.env import resolve_relative_paths
from negenv.errors import NegenvError, add_error_context, make_unknown_name_error
from negenv.evaluation.threads import avoid_spinning_threads
from negenv.kernel.context import with_default_torch_settings
from negenv.utils import resources
from negenv.utils.io import parse_yaml, read_text
from negenv.utils.overrides import apply_override
from negenv.utils.schema import as_list, validate_integer

if TYPE_CHECKING:
    from negenv.reporting.market.results import MarketResults

_MAX_RUNS = 1_000


@with_default_torch_settings
@avoid_spinning_threads()
def run_market(
    config: str | Path | Mapping[str, Any],
    matching: str | Sequence[str] = (),
    runs: int = 1,
    seed: int = 0,
    overrides: str | Sequence[str] = (),
) -> "MarketResults":
    """Run a many-to-many market, in which a broker matches consumers with providers and intermediaries.

    Args:
        config: A market file, the name of a shipped market, or a mapping with a file's keys.
        matching: The methods to compare on the same parties: "stable", "random" or "all_pairs". The default
            is the config's.
        runs: The number of seeds for each method. Two or more give confidence intervals.
        seed: The first run's seed. Later runs take the following integers.
        overrides: `KEY=VALUE` strings with dotted keys and YAML values, such as "consumers.web.count=500".

    Returns:
        The metrics, overall, by group and by hour. They have `overall`, `to_dict()` and `to_html()`.

    Raises:
        NegenvError: If an argument or the config is invalid or exceeds a limit, or if no provider could
            serve some group of buyers.
    """
    from negenv.market.open_market.config import MATCHING_METHODS, OpenMarketConfig
    from negenv.market.open_market.preparation import prepare_market
    from negenv.market.open_market.records import simulate_market
    from negenv.reporting.market.results import MarketResults

    runs, seed = validate_integer("runs", runs, 1, _MAX_RUNS), validate_integer("seed", seed, 0)
    for method in as_list(matching):
        if method not in MATCHING_METHODS:
            raise make_unknown_name_error("matching method", method, MATCHING_METHODS)
    name, document = _load_document(config, as_list(overrides))
    location = "config" if isinstance(config, Mapping) else config
    with add_error_context(f"{location} with its overrides" if overrides else location):
        market_config = OpenMarketConfig.parse(document)
        methods = list(dict.fromkeys(as_list(matching))) or [market_config.matching.method]
        method_configs = [market_config.with_matching_method(method) for method in methods]
        setup = prepare_market(market_config)
        market_runs = [
            simulate_market(method_config, setup, run_seed)
            for method_config in method_configs
            for run_seed in range(seed, seed + runs)
        ]
    settings = {
        "config": market_config.model_dump(mode="json"),
        "matching": methods,
        "runs": runs,
        "seed": seed,
    }
    return MarketResults(name, market_runs, settings)


def _load_document(config: str | Path | Mapping[str, Any], overrides: Sequence[str]) -> tuple[str, Any]:
    """Return the market's name, and its keys with absolute paths."""
    if isinstance(config, Mapping):
        name, document = "market", dict(config)
    else:
        path = resources.find_file("market", config)
        with add_error_context(path):
            document = parse_yaml(read_text(path))
            if not isinstance(document, dict):
                raise NegenvError("expected a YAML mapping, with one `key: value` on each line")
        name, document = path.stem, resolve_relative_paths(document, path.parent)
    # This copies the nested mappings, so that an override changes neither the caller's nor a YAML alias's.
    document = resolve_relative_paths(document, Path.cwd())
    for override in overrides:
        apply_override(document, override, example="hours=48")
    return name, resolve_relative_paths(document, Path.cwd())
