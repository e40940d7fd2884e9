"""Captures GPU work as a CUDA graph, which replays all its kernels with one launch."""

from collections.abc import Callable, Sequence
from contextlib import suppress
from functools import partial

import torch
from torch import Tensor

from negenv.compiler.settings import warn_uncompiled
from negenv.errors import summarize_error


def supports_graphs(device: torch.device) -> bool:
    return device.type == "cuda"


def capture_cuda_graph(code: Callable[..., object], inputs: Sequence[Tensor]) -> Callable[[], object]:
    """Return a function that replays `code(*inputs)` as a CUDA graph. Capturing does not run the kernels."""
    launch_kernels = partial(code, *inputs)
    graph, _ = _capture(launch_kernels, inputs[0].device)

    def run() -> None:
        # An enclosing capture, such as a whole rollout's, can record kernels but not a replay.
        if torch.cuda.is_current_stream_capturing():
            launch_kernels()
        else:
            graph.replay()

    return run


class GraphedFunction[Result]:
    """Runs `function` directly once, so that libraries initialize, and as a CUDA graph from then on.

    `function` must read its inputs from fixed tensors, and its Python code runs only in the first two calls.
    Each later call overwrites the result. If the capture fails, it warns and keeps running `function`.
    """

    def __init__(self, function: Callable[[], Result], device: torch.device) -> None:
        self._function = function
        self._device = device
        self._call_count = 0
        self._capture: tuple[torch.cuda.CUDAGraph, Result] | None = None

    def __call__(self) -> Result:
        self._call_count += 1
        if self._call_count == 2:
            try:
                self._capture = _capture(self._function, self._device)
            except RuntimeError as error:
                warn_uncompiled(f"capturing a CUDA graph failed with {summarize_error(error)}")
        if self._capture is None:
            return self._function()
        graph, result = self._capture
        graph.replay()
        return result


def _capture[Result](
    function: Callable[[], Result], device: torch.device
) -> tuple[torch.cuda.CUDAGraph, Result]:
    graph = torch.cuda.CUDAGraph()
    with torch.cuda.device(device):
        try:
            # The outer context restores the stream, which `graph` does not do after an error.
            with (
                torch.cuda.stream(torch.cuda.current_stream()),
                torch.cuda.graph(graph, stream=torch.cuda.Stream(), capture_error_mode="thread_local"),
            ):
                return graph, function()
        except RuntimeError:
            _release_default_generator()
            raise


def _release_default_generator() -> None:
    """After an invalid capture, the generator cannot sample until another capture has ended."""
    with suppress(RuntimeError), torch.cuda.graph(torch.cuda.CUDAGraph(), stream=torch.cuda.Stream()):
        torch.zeros(1, device="cuda")
