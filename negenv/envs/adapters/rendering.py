"""Records transcripts for the adapters, and renders them as text or images."""

from typing import Any, cast

import numpy as np
from numpy.typing import NDArray
from torch import Tensor

from negenv.envs.base import BaseBatchedEnv
from negenv.envs.batched import BatchedEnv
from negenv.errors import NegenvError, make_unknown_name_error
from negenv.simulation.transcript import Transcript
from negenv.spaces.actions.market import MarketCodec

RENDER_MODES = ["ansi", "rgb_array"]


def validate_render_mode(render_mode: str | None) -> None:
    """Raise `NegenvError` unless `render_mode` is None or one of `RENDER_MODES`."""
    if render_mode is not None and render_mode not in RENDER_MODES:
        raise make_unknown_name_error("render mode", render_mode, RENDER_MODES)


def render_transcript(transcript: Transcript, render_mode: str | None) -> Any:
    """Return a string for "ansi", and otherwise an RGB array."""
    if render_mode == "ansi":
        return str(transcript)
    from negenv.reporting.offer_plots import render_frame  # matplotlib is slow to import

    return render_frame(transcript)


class TranscriptRecorder:
    """Keeps each environment's transcript. If `render_mode` is None, it records nothing."""

    def __init__(self, batched_env: BaseBatchedEnv[Any], render_mode: str | None) -> None:
        validate_render_mode(render_mode)
        if render_mode is not None and isinstance(batched_env.codec, MarketCodec):
            raise NegenvError(
                f"render_mode={render_mode!r} shows one negotiation, but a market has several. "
                "Use render_mode=None"
            )
        self._batched_env = cast(BatchedEnv, batched_env)  # Only recording uses more than the base class.
        if render_mode is not None and self._batched_env.config.intermediary:
            raise NegenvError(
                f"render_mode={render_mode!r} shows one negotiation, but an episode with "
                f"intermediary={self._batched_env.config.intermediary!r} has two. Use render_mode=None"
            )
        self._render_mode = render_mode
        self._transcripts: dict[int, Transcript] = {}

    def step(self, action: Any, autoreset_mask: Tensor) -> tuple[Tensor, Tensor, Tensor, dict[str, Tensor]]:
        """Like `BatchedEnv.step_with_autoreset`, but record the round before the reset discards it."""
        if self._render_mode is None:
            return self._batched_env.step_with_autoreset(action, autoreset_mask)
        reward, terminated, info = self._batched_env.step_without_reset(action)
        self.record_round()
        reset_mask = terminated & autoreset_mask.bool()
        observation = self._batched_env.reset_envs(reset_mask)
        self.record_resets(reset_mask.cpu().numpy())
        return observation, reward, terminated, info

    def record_resets(self, reset_mask: NDArray[np.bool_]) -> None:
        """Start a new transcript for each environment in `reset_mask`."""
        if self._render_mode is None or not reset_mask.any():
            return
        opponent_names = self._batched_env.get_current_opponents()
        for env_index in np.flatnonzero(reset_mask).tolist():
            names = "agent", opponent_names[env_index]
            self._transcripts[env_index] = Transcript.from_episode(
                self._batched_env.scenarios, self._batched_env.episode, env_index, names
            )

    def record_round(self) -> None:
        for env_index, transcript in self._transcripts.items():
            transcript.update(self._batched_env.episode.state, env_index)

    def render(self) -> tuple[Any, ...] | None:
        """Return one rendering for each environment, or None if there is no render mode."""
        if self._render_mode is None:
            return None
        if not self._transcripts:
            raise NegenvError("there is no episode to render: call reset() first")
        return tuple(
            render_transcript(transcript, self._render_mode) for transcript in self._transcripts.values()
        )
