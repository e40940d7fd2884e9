"""Writes episodes in Minari's `arrow` layout: one directory for each, with a table and its metadata.

Minari's own writer measures the whole dataset after each episode, so its time is quadratic in their number.
"""

import json
import os
import shutil
from collections import deque
from collections.abc import Iterable, Mapping
from concurrent.futures import Future, ThreadPoolExecutor
from pathlib import Path
from typing import Any
from uuid import uuid4

import numpy as np
from gymnasium import spaces
from gymnasium.envs.registration import EnvSpec
from numpy.typing import NDArray

from negenv.datasets.collection import EpisodeChunk
from negenv.errors import NegenvError, add_error_context, require_extra
from negenv.spaces.observations.layout import ObservationLayout
from negenv.utils.device import use_single_thread

with require_extra("minari"):
    import minari
    import pyarrow as pa
    from minari.dataset.minari_dataset import parse_dataset_id
    from minari.dataset.minari_storage import MinariStorage
    from minari.namespace import create_namespace, list_local_namespaces
    from minari.storage import get_dataset_path

_MAX_PENDING_CHUNKS = 32
_BYTES_PER_MEGABYTE = 1e6


def find_new_dataset_path(dataset_id: str) -> Path:
    """Return the directory of a dataset. Raise `NegenvError` if the ID is malformed or already used."""
    try:
        parse_dataset_id(dataset_id)
    except (TypeError, ValueError):
        raise NegenvError(
            f"dataset_id: expected NAME-vN or NAMESPACE/NAME-vN, such as 'boulware-v0', "
            f"not {dataset_id!r:.80}"
        ) from None
    with add_error_context("dataset_id"):
        path = get_dataset_path(dataset_id)
        if path.exists():
            raise NegenvError(f"{path} already exists. Choose another version, or call minari.delete_dataset")
    return path


def write_dataset(
    dataset_id: str,
    chunks: Iterable[EpisodeChunk],
    layout: ObservationLayout,
    action_space: spaces.Space[Any],
    env_spec: EnvSpec | None,
    metadata: Mapping[str, Any],
) -> "minari.MinariDataset":
    """Write `chunks`, and return the dataset. It appears under its ID only once it is complete."""
    path = find_new_dataset_path(dataset_id)
    partial_path = get_dataset_path() / f".partial-{uuid4().hex}"
    try:
        partial_path.mkdir()
        storage = MinariStorage.new(
            partial_path / "data", layout.space, action_space, env_spec, data_format="arrow"
        )
        episode_count, step_count, byte_count = _write_chunks(chunks, layout, action_space, storage.data_path)
        storage.update_metadata(
            {
                **metadata,
                "dataset_id": dataset_id,
                "minari_version": minari.__version__,
                "total_episodes": episode_count,
                "total_steps": step_count,
                "dataset_size": round(byte_count / _BYTES_PER_MEGABYTE, 1),
            }
        )
        namespace, _, _ = parse_dataset_id(dataset_id)
        if namespace is not None and namespace not in list_local_namespaces():
            create_namespace(namespace)
        partial_path.rename(path)
    finally:
        shutil.rmtree(partial_path, ignore_errors=True)
    return minari.load_dataset(dataset_id)


def _write_chunks(
    chunks: Iterable[EpisodeChunk],
    layout: ObservationLayout,
    action_space: spaces.Space[Any],
    data_directory: Path,
) -> tuple[int, int, int]:
    """Return the numbers of episodes, steps and bytes. Creating the files takes longer than playing does."""
    episode_count = step_count = byte_count = 0
    pending_writes: deque[Future[int]] = deque()
    with use_single_thread(), ThreadPoolExecutor(1) as executor:
        for chunk in chunks:
            table = _build_table(chunk, layout, action_space)
            pending_writes.append(executor.submit(_write_chunk, chunk, table, data_directory))
            if len(pending_writes) > _MAX_PENDING_CHUNKS:
                byte_count += pending_writes.popleft().result()
            episode_count += len(chunk.row_counts)
            step_count += sum(chunk.row_counts) - len(chunk.row_counts)
        return episode_count, step_count, byte_count + sum(write.result() for write in pending_writes)


def _build_table(chunk: EpisodeChunk, layout: ObservationLayout, action_space: spaces.Space[Any]) -> Any:
    columns = chunk.columns
    observations = layout.unflatten(columns["observations"])
    is_last_row = np.zeros(len(columns["rewards"]), dtype=bool)
    is_last_row[np.cumsum(chunk.row_counts) - 1] = True
    for name in ("actions", "rewards", "terminations"):
        columns[name][is_last_row] = 0  # Minari's padding
    return pa.record_batch(
        {
            "observations": _convert_column(observations),
            "actions": _convert_column(columns["actions"].astype(action_space.dtype)),
            "rewards": columns["rewards"],
            "terminations": columns["terminations"],
            "truncations": np.zeros_like(is_last_row),
            "infos": _convert_column({name: columns[name] for name in ("offer", "opponent_offer")}),
        }
    )


def _convert_column(values: NDArray[Any] | dict[str, NDArray[Any]]) -> Any:
    if isinstance(values, dict):
        return pa.StructArray.from_arrays(list(map(_convert_column, values.values())), names=list(values))
    if values.ndim == 1:
        return pa.array(values)
    return pa.FixedSizeListArray.from_arrays(values.reshape(-1), values[0].size)


def _write_chunk(chunk: EpisodeChunk, table: Any, data_directory: Path) -> int:
    """Return the number of bytes written."""
    start = byte_count = 0
    schema = table.schema
    for episode_id, row_count, info in zip(chunk.episode_ids, chunk.row_counts, chunk.metadata, strict=True):
        directory = f"{data_directory}/{episode_id}"  # `pathlib` would take a sixth of the time.
        os.mkdir(directory)  # noqa: PTH102
        buffer = pa.BufferOutputStream()
        with pa.ipc.new_file(buffer, schema) as writer:
            writer.write_batch(table.slice(start, row_count))
        agreement = None if info["agreement"] is None else info["agreement"].data
        metadata = json.dumps(
            {"id": episode_id, "total_steps": row_count - 1, **info, "agreement": agreement}
        )
        for name, content in (("part-0.arrow", buffer.getvalue()), ("metadata.json", metadata.encode())):
            with pa.OSFile(f"{directory}/{name}", "wb") as file:
                byte_count += file.write(content)
        start += row_count
    return byte_count
