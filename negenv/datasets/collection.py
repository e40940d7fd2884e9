"""Plays a fixed list of episodes, and yields them in chunks as they terminate."""

import math
from collections.abc import Iterator
from typing import Any, NamedTuple

import numpy as np
import torch
from numpy.typing import NDArray
from torch import Tensor

from negenv.datasets.demonstration import DemonstrationEnv
from negenv.envs.adapters.info import build_terminal_info_lists

_MAX_NUM_ENVS = 4096
_MAX_BUFFERED_VALUES = 1 << 26
"""Bounds the memory of the running episodes."""
_INITIAL_CAPACITY = 128


class EpisodeChunk(NamedTuple):
    """Whole episodes, one after the other. One of T steps has T + 1 rows, and the last has no action."""

    episode_ids: list[int]
    row_counts: list[int]
    columns: dict[str, NDArray[Any]]  # each [rows, ...]
    metadata: list[dict[str, Any]]  # each episode's terminal `info`


def choose_num_envs(episode_count: int, max_rounds: int, feature_count: int) -> int:
    """Return a batch size at which all environments play nearly the same number of episodes."""
    max_num_envs = min(_MAX_NUM_ENVS, 1 + _MAX_BUFFERED_VALUES // (max_rounds * feature_count))
    return math.ceil(episode_count / math.ceil(episode_count / max_num_envs))


class _RunningEpisodes:
    """A column is [B, capacity, ...], and an environment's next row is `row_indices`."""

    def __init__(self, num_envs: int) -> None:
        self.row_indices = np.zeros(num_envs, dtype=np.int64)
        self._columns: dict[str, NDArray[Any]] = {}

    def write(self, env_indices: NDArray[np.intp], **values: Tensor) -> None:
        row_indices = self.row_indices[env_indices]
        for name, tensor in values.items():
            array = tensor.numpy()
            column = self._columns.get(name)
            if column is None:
                column = np.zeros((len(array), _INITIAL_CAPACITY, *array.shape[1:]), array.dtype)
            if (
                row_indices.max() + 1 >= column.shape[1]
            ):  # The last row of an episode follows its last action.
                column = np.concatenate([column, np.zeros_like(column)], axis=1)
            column[env_indices, row_indices] = array[env_indices]
            self._columns[name] = column

    def pop(self, env_indices: NDArray[np.intp]) -> tuple[list[int], dict[str, NDArray[Any]]]:
        row_counts = self.row_indices[env_indices] + 1
        owners = env_indices.repeat(row_counts)
        rows = np.arange(len(owners)) - (row_counts.cumsum() - row_counts).repeat(row_counts)
        self.row_indices[env_indices] = 0
        return row_counts.tolist(), {name: column[owners, rows] for name, column in self._columns.items()}


def collect_episodes(env: DemonstrationEnv, episode_count: int, seed: int) -> Iterator[EpisodeChunk]:
    """Each environment plays its own share. Taking the first episodes to end would favour short ones."""
    num_envs = env.num_envs
    # Shuffled, since adjacent environments have the same opponent, and users take the first N episodes.
    episode_ids = np.random.default_rng(seed).permutation(num_envs)
    episodes = _RunningEpisodes(num_envs)

    def record_observations(env_indices: NDArray[np.intp], observations: Tensor) -> None:
        offers = env.get_latest_offers()
        episodes.write(
            env_indices, observations=observations, offer=offers.offer, opponent_offer=offers.opponent_offer
        )

    observations = env.reset_all_envs(seed)
    record_observations(np.arange(num_envs), observations)
    while (is_running := episode_ids < episode_count).any():
        running_indices = np.flatnonzero(is_running)
        actions = env.demonstrate(
            observations, torch.from_numpy(episodes.row_indices), torch.from_numpy(is_running)
        )
        rewards, terminated, info = env.step_without_reset(actions)
        observations = info["terminal_observation"]
        episodes.write(running_indices, actions=actions, rewards=rewards, terminations=terminated)
        episodes.row_indices[running_indices] += 1
        record_observations(running_indices, observations)

        finished_indices = np.flatnonzero(terminated.numpy() & is_running)
        if len(finished_indices) == 0:
            continue
        lists = build_terminal_info_lists(env, info, finished_indices)
        metadata = [dict(zip(lists, values, strict=True)) for values in zip(*lists.values(), strict=True)]
        row_counts, columns = episodes.pop(finished_indices)
        yield EpisodeChunk(episode_ids[finished_indices].tolist(), row_counts, columns, metadata)

        episode_ids[finished_indices] += num_envs
        needs_reset = terminated.numpy() & (episode_ids < episode_count)
        if needs_reset.any():
            observations = env.reset_envs(torch.from_numpy(needs_reset))
            record_observations(np.flatnonzero(needs_reset), observations)
