"""The policy file format: a directory with the weights in safetensors and the metadata in JSON.

Loading a policy unpickles nothing, and imports nothing: it names its plugins, which must be registered.
"""

from pathlib import Path
from typing import Annotated, Any, Literal

import torch
from pydantic import Field
from safetensors import SafetensorError
from safetensors.torch import load, save
from torch import Tensor

from negenv.agents.networks import NETWORK_CLASSES, Activation, NetworkKind
from negenv.agents.plugin_networks import ENCODER_PREFIX, NETWORKS, EncoderSpec, FrozenEncoder
from negenv.agents.policy import Policy, compute_actor_outputs
from negenv.agents.provenance import Provenance
from negenv.errors import NegenvError, add_error_context
from negenv.kernel.actions import ActionType
from negenv.scenarios.issues import MAX_ISSUES
from negenv.spaces.actions.base import ActionCodec, ActionModeName, SpaceExtensions
from negenv.spaces.actions.factory import make_action_codec
from negenv.spaces.actions.market import MarketCodec
from negenv.spaces.actions.offer import OfferCodec, OutcomeSpaceShape
from negenv.spaces.observations.features import BASE_FEATURE_NAMES
from negenv.spaces.observations.layout import (
    DEFAULT_GROUP,
    HISTORY_GROUP,
    MAX_HISTORY_LENGTH,
    ObservationSpec,
)
from negenv.spaces.observations.registry import FEATURE_GROUPS
from negenv.utils.io import parse_json, read_text, write_atomically
from negenv.utils.schema import Schema, make_registry_validator

_DEFAULT_FORMAT = 1
_EXTENDED_FORMAT = 2
"""Adds `observation_groups`, `encoder` and `market`. A policy without them has the default format."""
METADATA_FILENAME = "policy.json"
WEIGHTS_FILENAME = "policy.safetensors"


class ObservationMetadata(Schema):
    """An `ObservationSpec`, and the features of each group other than the default and the history."""

    groups: Annotated[tuple[str, ...], Field(min_length=1)]
    is_dict: bool = False
    history_length: Annotated[int, Field(ge=0, le=MAX_HISTORY_LENGTH)] = 0
    history_issue_count: Annotated[int, Field(ge=0, le=MAX_ISSUES)] = 0
    features: dict[str, tuple[str, ...]] = Field(default_factory=dict)
    plugins: dict[str, str] = Field(default_factory=dict)  # the file that registered a group, for messages


class EncoderMetadata(Schema):
    name: str
    options: dict[str, Any] = Field(default_factory=dict)
    plugin: str  # the file that registered it, for messages


class MarketMetadata(Schema):
    """The market that a policy acts in. `observation`, `outputs` and `choices` are then one thread's."""

    name: str
    threads: Annotated[int, Field(ge=1, le=1024)]


class PolicyMetadata(Schema):
    """The schema of policy.json. The field names are the stored keys."""

    format: int
    description: str = ""
    action: ActionModeName | Literal["market"]
    outputs: tuple[str, ...]  # ActionCodec.action_names
    observation: tuple[str, ...]  # the names of the base features and of those of the groups
    network: NetworkKind
    activation: Activation
    squashed: bool = False
    masked: bool = False
    cells: int = 0  # OutcomeSpaceShape.segment_count
    choices: tuple[int, ...] = ()  # OutcomeSpaceShape.value_counts
    # The extra action types.
    decisions: tuple[Literal["reject", "solicit", "add_issue", "remove_issue", "partial_offer"], ...] = ()
    senses: tuple[Annotated[str, make_registry_validator(FEATURE_GROUPS)], ...] = ()  # the feature groups
    observation_groups: ObservationMetadata | None = None
    encoder: EncoderMetadata | None = None
    market: MarketMetadata | None = None
    provenance: Provenance | None = None


def save_policy(policy: Policy, directory: Path, description: str = "") -> None:
    """Write `policy` to `directory`, which is created if necessary."""
    codec = policy.codec
    outcome_space = codec.outcome_space if isinstance(codec, OfferCodec) else OutcomeSpaceShape(0, ())
    observation_groups = _describe_observation(codec.extensions.observation)
    market = None
    if isinstance(codec, MarketCodec):
        market = MarketMetadata(name=codec.market, threads=codec.thread_count)
        outcome_space = OutcomeSpaceShape(0, codec.thread_nvec)
    encoder = None
    if policy.network.encoder is not None:
        name, options = policy.network.encoder.encoder.spec
        encoder = EncoderMetadata(name=name, options=dict(options), plugin=NETWORKS.get_source_filename(name))
    metadata = PolicyMetadata(
        format=_EXTENDED_FORMAT if observation_groups or encoder or market else _DEFAULT_FORMAT,
        description=description,
        action=codec.name,
        outputs=codec.action_names,
        observation=_list_feature_names(codec),
        network=policy.network.kind,
        activation=policy.network.activation,
        squashed=policy.network.squashed,
        masked=policy.masked,
        cells=outcome_space.segment_count,
        choices=outcome_space.value_counts,
        decisions=codec.extensions.action_type_names,  # type: ignore[arg-type]
        senses=codec.extensions.feature_groups,
        observation_groups=observation_groups,
        encoder=encoder,
        market=market,
        provenance=policy.provenance,
    )
    weights = {name: tensor.contiguous() for name, tensor in policy.network.weights.items()}
    metadata_json = metadata.model_dump_json(exclude_defaults=True, indent=2)
    directory.mkdir(parents=True, exist_ok=True)
    write_atomically(directory / WEIGHTS_FILENAME, save(weights))
    write_atomically(directory / METADATA_FILENAME, f"{metadata_json}\n".encode())


def load_policy(directory: Path) -> Policy:
    """Read the policy in `directory`. Raise `NegenvError` if a file is missing, damaged or incompatible."""
    with add_error_context(directory / METADATA_FILENAME):
        metadata = _read_metadata(directory / METADATA_FILENAME)
        codec = _build_codec(metadata)
        if metadata.encoder:
            NETWORKS.require(metadata.encoder.name, metadata.encoder.plugin)
    with add_error_context(directory / WEIGHTS_FILENAME):
        weights = _read_weights(directory / WEIGHTS_FILENAME)
        encoder = None
        if metadata.encoder:
            spec = EncoderSpec(metadata.encoder.name, metadata.encoder.options)
            encoder = FrozenEncoder.from_weights(spec, codec.observation_layout, weights)
        network = NETWORK_CLASSES[metadata.network](weights, metadata.activation, metadata.squashed, encoder)
        policy = Policy(codec, network, metadata.masked, metadata.provenance)
        _validate_weights(policy)
    return policy


def _list_feature_names(codec: ActionCodec) -> tuple[str, ...]:
    if isinstance(codec, MarketCodec):
        return codec.feature_names
    return (*BASE_FEATURE_NAMES, *codec.extensions.feature_names)


def _read_metadata(path: Path) -> PolicyMetadata:
    document = parse_json(read_text(path))
    # This precedes the schema, since another format may have other keys.
    formats = _DEFAULT_FORMAT, _EXTENDED_FORMAT
    if isinstance(document, dict) and document.get("format", _DEFAULT_FORMAT) not in formats:
        raise NegenvError(
            f"this policy has format {document['format']}, "
            f"and this negenv reads formats {formats[0]} and {formats[1]}"
        )
    return PolicyMetadata.parse(document)


def _describe_observation(spec: ObservationSpec) -> ObservationMetadata | None:
    if spec == ObservationSpec():
        return None
    features = {name: FEATURE_GROUPS[name].feature_names for name in spec.groups if name in FEATURE_GROUPS}
    plugins = {
        name: FEATURE_GROUPS.get_source_filename(name)
        for name in features
        if name in FEATURE_GROUPS.definitions
    }
    return ObservationMetadata(**spec._asdict(), features=features, plugins=plugins)


def _build_observation_spec(metadata: ObservationMetadata | None) -> ObservationSpec:
    if metadata is None:
        return ObservationSpec()
    if (HISTORY_GROUP in metadata.groups) != (metadata.history_length > 0):
        raise NegenvError("observation_groups: history_length must be positive exactly if there is a history")
    for name in metadata.groups:
        if name in (DEFAULT_GROUP, HISTORY_GROUP):
            continue
        feature_names = FEATURE_GROUPS.require(name, metadata.plugins.get(name, "")).feature_names
        if feature_names != metadata.features.get(name):
            raise NegenvError(
                f"the observation group {name!r} has the features {list(feature_names)}, "
                f"but this policy was trained on {list(metadata.features.get(name, ()))!r:.200}"
            )
    return ObservationSpec(
        metadata.groups, metadata.is_dict, metadata.history_length, metadata.history_issue_count
    )


def _build_codec(metadata: PolicyMetadata) -> ActionCodec:
    if metadata.action == "market":
        if metadata.market is None:
            raise NegenvError("market: this is required if `action` is 'market'")
        market = metadata.market
        return MarketCodec(
            market.name, metadata.observation, metadata.outputs, metadata.choices, market.threads
        )
    action_types = tuple(ActionType.NAMES.index(name) for name in metadata.decisions)
    extensions = SpaceExtensions(
        action_types, metadata.senses, _build_observation_spec(metadata.observation_groups)
    )
    outcome_space = OutcomeSpaceShape(metadata.cells, metadata.choices)
    codec = make_action_codec(metadata.action, outcome_space, extensions)
    if metadata.observation != _list_feature_names(codec):
        raise NegenvError("observation: this policy was trained on other observations than this negenv gives")
    if metadata.outputs != codec.action_names:
        raise NegenvError(
            "outputs: this policy was trained on other actions than this negenv takes. "
            f"Expected {list(codec.action_names)}, not {list(metadata.outputs)!r:.200}"
        )
    return codec


def _read_weights(path: Path) -> dict[str, Tensor]:
    try:
        weights = load(path.read_bytes())
    except SafetensorError as error:
        raise NegenvError(f"the weights are damaged ({error})") from None
    return {
        name: tensor if name.startswith(ENCODER_PREFIX) else tensor.float()
        for name, tensor in sorted(weights.items())
    }


def _validate_weights(policy: Policy) -> None:
    codec = policy.codec
    network = policy.network
    try:
        observation = torch.zeros(1, codec.feature_count)
        outputs, _ = compute_actor_outputs(network, codec, observation, torch.zeros(1, network.state_size))
        has_expected_shapes = outputs.shape == (1, codec.output_count)
    except (RuntimeError, LookupError, ValueError):
        has_expected_shapes = False
    if not has_expected_shapes:
        raise NegenvError(
            f"the weights do not fit the {codec.name!r} action mode, which needs a {network.kind!r} network "
            f"with {codec.feature_count} inputs and {codec.output_count} outputs"
        )
    for name, tensor in network.weights.items():
        # A plugin's buffer may hold infinities on purpose, as an attention mask does.
        if not name.startswith(ENCODER_PREFIX) and not tensor.isfinite().all():
            raise NegenvError(f"the weights {name!r} contain NaN or infinity")
