"""The opponent pool of a run: self-play snapshots, and curriculum weights for the configured opponents."""

from collections.abc import Mapping, Sequence
from pathlib import Path

import numpy as np

from negenv.agents.policy import Policy
from negenv.agents.policy_files import METADATA_FILENAME, load_policy, save_policy
from negenv.config.resolved import ResolvedEnvConfig
from negenv.errors import NegenvError
from negenv.learning.config import TrainingConfig
from negenv.strategies.batching.pool import PoolEntry
from negenv.utils.stored_names import format_steps

_MAX_LOG2_WEIGHT_FACTOR = 2
_MIN_GAP_STD = 1e-3


class League:
    """Builds the opponent pool after each evaluation.

    Attributes:
        env_config: The given one, with a placeholder opponent for each self-play snapshot.
    """

    def __init__(
        self, config: TrainingConfig, env_config: ResolvedEnvConfig, snapshots_directory: Path
    ) -> None:
        self._config = config
        self._fixed_opponents = list(env_config.opponents)
        self._snapshots_directory = snapshots_directory

        placeholder = Policy.constant(env_config.codec, [0] * env_config.codec.output_count)
        placeholder_entries = self._build_snapshot_entries([placeholder] * config.self_play.snapshots)
        fixed_names = {entry.name for entry in self._fixed_opponents}
        for entry in placeholder_entries:
            if entry.name in fixed_names:
                raise NegenvError(f"self-play needs the name {entry.name!r}. Rename that opponent")
        self.env_config = env_config._replace(
            opponents=[*self._fixed_opponents, *placeholder_entries],
            samples_opponents_per_episode=bool(config.curriculum),
        )

    @property
    def is_dynamic(self) -> bool:
        """Whether the pool changes during the run."""
        return bool(self._config.self_play.share or self._config.curriculum)

    def build_pool(self, snapshots: Sequence[Policy], baseline_gaps: Mapping[str, float]) -> list[PoolEntry]:
        """Return the reweighted fixed opponents, followed by `snapshots`.

        `baseline_gaps` is the best baseline's utility minus the policy's, by opponent name.
        """
        return [*self._reweight_fixed_opponents(baseline_gaps), *self._build_snapshot_entries(snapshots)]

    def save_and_sample_snapshots(self, policy: Policy, steps: int) -> list[Policy]:
        """Save `policy` as the snapshot at `steps`. Return it, then uniform samples of all snapshots."""
        if not self._config.self_play.share:
            return []
        latest_path = self._snapshots_directory / format_steps(steps)
        save_policy(policy, latest_path)
        all_paths = sorted(file.parent for file in self._snapshots_directory.glob(f"*/{METADATA_FILENAME}"))
        paths = [path for path in all_paths if path.name <= latest_path.name]
        rng = np.random.default_rng([self._config.seed, steps])
        indices = rng.integers(len(paths), size=self._config.self_play.snapshots - 1)
        return [load_policy(latest_path), *(load_policy(paths[index]) for index in indices)]

    def _reweight_fixed_opponents(self, baseline_gaps: Mapping[str, float]) -> list[PoolEntry]:
        """Multiply each weight by 2 ** (curriculum * z-score of its gap), and keep the total."""
        opponents = self._fixed_opponents
        gaps = np.array([baseline_gaps.get(entry.name, 0) for entry in opponents])
        log2_factors = self._config.curriculum * (gaps - gaps.mean()) / max(gaps.std(), _MIN_GAP_STD)
        base_weights = np.array([entry.weight for entry in opponents])
        weights = base_weights * 2 ** log2_factors.clip(-_MAX_LOG2_WEIGHT_FACTOR, _MAX_LOG2_WEIGHT_FACTOR)
        weights *= base_weights.sum() / weights.sum()
        return [entry._replace(weight=weight) for entry, weight in zip(opponents, weights, strict=True)]

    def _build_snapshot_entries(self, snapshots: Sequence[Policy]) -> list[PoolEntry]:
        fraction = self._config.self_play.share
        if not fraction:
            return []
        total_weight = sum(entry.weight for entry in self._fixed_opponents) * fraction / (1 - fraction)
        return [
            PoolEntry(f"past self {index}" if index else "self", policy, total_weight / len(snapshots))
            for index, policy in enumerate(snapshots)
        ]
