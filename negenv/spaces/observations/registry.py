"""The optional feature groups, by stored name, and the decorator that adds a user's own."""

from collections.abc import Callable, Sequence
from importlib import import_module
from typing import Any

from torch import Tensor

from negenv.errors import NegenvError
from negenv.kernel.view import PartyView
from negenv.spaces.observations.base import FeatureGroup, ObservationContext
from negenv.spaces.observations.layout import DEFAULT_GROUP, HISTORY_GROUP
from negenv.spaces.plugin_outputs import validate_plugin_output
from negenv.utils.plugins import PluginRegistry, attribute_errors_to

_GROUP_MODULES = ("protocol", "market", "intermediary", "arguments", "removal", "partial_offer")
"""The modules of this package that define a `GROUP`, in the order of their features in an observation."""

_GROUPS: list[FeatureGroup] = [import_module(f"{__package__}.{name}").GROUP for name in _GROUP_MODULES]
FEATURE_GROUPS: PluginRegistry[FeatureGroup] = PluginRegistry("observation group")
FEATURE_GROUPS.update((group.name, group) for group in _GROUPS)


def select_feature_groups(context: ObservationContext) -> tuple[str, ...]:
    """Return the names of the groups that `context` appends to the default observation."""
    return tuple(name for name, group in FEATURE_GROUPS.items() if group.is_enabled(context))


def register_observation[Function: Callable[[PartyView], Any]](
    features: Sequence[str],
) -> Callable[[Function], Function]:
    """Return a decorator that registers an observation group under the function's name.

    The function takes a `PartyView`, and returns one tensor [B] for each feature. Like the built-in
    features, each value x is clamped to [0, 1] and observed as 2x − 1.

    Args:
        features: The names of the features, in order.

    Returns:
        The decorator, which returns the function unchanged.

    Raises:
        NegenvError: If `features` is not a list of names, or the function's name is already registered.
    """
    if (
        not isinstance(features, list | tuple)
        or not features
        or not all(isinstance(n, str) for n in features)
    ):
        raise NegenvError(
            f"features: expected a list of names, as in @register_observation(['gap']), not {features!r:.80}"
        )

    def decorate(function: Function) -> Function:
        name = function.__name__
        if name in (DEFAULT_GROUP, HISTORY_GROUP):
            raise NegenvError(f"negenv has already registered the observation group {name!r}")
        group = FeatureGroup(name, tuple(features), _CheckedFeatures(function, features), _is_never_enabled)
        FEATURE_GROUPS.register(name, group, function)
        return function

    return decorate


def _is_never_enabled(context: ObservationContext) -> bool:
    return False


class _CheckedFeatures:
    def __init__(self, function: Callable[[PartyView], Any], feature_names: Sequence[str]) -> None:
        self._function = function
        self._feature_names = feature_names

    def __call__(self, view: PartyView) -> list[Tensor]:
        description = f"the observation group {self._function.__name__!r}"
        with attribute_errors_to(description):
            features = self._function(view)
        if isinstance(features, Tensor):
            features = list(features) if features.dim() == 2 else [features]
        if not isinstance(features, list | tuple) or len(features) != len(self._feature_names):
            found = len(features) if isinstance(features, list | tuple) else f"{features!r:.80}"
            raise NegenvError(
                f"{description} should return {len(self._feature_names)} tensors, one for each of "
                f"{list(self._feature_names)}, not {found}"
            )
        return [
            validate_plugin_output(feature, view.env_index, f"the feature {name!r} of {description}")
            for name, feature in zip(self._feature_names, features, strict=True)
        ]
