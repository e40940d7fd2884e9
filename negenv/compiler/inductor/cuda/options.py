"""Inductor's options for a GPU."""

from typing import Any

from torch._inductor.choices import InductorChoices
from torch._inductor.codegen.triton import FixedTritonConfig
from torch._inductor.runtime.runtime_utils import next_power_of_2

from negenv.compiler.inductor.cuda.fusion import LaneFusionPass
from negenv.compiler.inductor.cuda.passes import MAX_LANE_SIZE
from negenv.compiler.inductor.cuda.stores import PredicatedStorePass

GPU_OPTIONS: dict[str, object] = {
    "unroll_reductions_threshold": 1,  # `passes` selects the reductions to unroll.
    "post_grad_custom_post_pass": PredicatedStorePass(),
    "_pre_fusion_custom_pass": LaneFusionPass(),
    "loop_ordering_after_fusion": True,  # Keeps the axes of each loop apart until after fusion.
    "inplace_buffers": False,  # The fusion pass checks only the program's own updates for races.
    "triton.coalesce_tiling_analysis": False,  # It is slow on long kernels.
}

_WARP_SIZE = 32
_MIN_LONG_KERNEL_LOOPS = 16
_POINTWISE_WARP_COUNT = 4
_ELEMENTS_PER_WARP = 128
"""With 8 issues, two threads share an environment, and its tables fit in their registers."""
_MIN_BLOCK_SIZE = 8  # One 32-byte memory sector of float32.
_MAX_BLOCK_SIZE = 32


class LaneKernelChoices(InductorChoices):
    """Gives each long kernel one launch configuration. Autotuning would compile it several times."""

    def triton_kernel_kwargs(self, kernel_cls: Any, features: Any, groups: Any, kernel_kwargs: Any) -> Any:
        (tiling,) = groups
        if "y" in tiling or features.reduction_numel > MAX_LANE_SIZE:
            return kernel_kwargs
        if features.reduction_numel == 1:
            if len(features.node_schedule) < _MIN_LONG_KERNEL_LOOPS:
                return kernel_kwargs
            block_size, warp_count = _POINTWISE_WARP_COUNT * _WARP_SIZE, _POINTWISE_WARP_COUNT
        else:
            lane_size = next_power_of_2(int(features.reduction_numel))
            block_size = min(max(_ELEMENTS_PER_WARP // lane_size, _MIN_BLOCK_SIZE), _MAX_BLOCK_SIZE)
            warp_count = max(block_size * lane_size // _ELEMENTS_PER_WARP, 1)
            kernel_kwargs = kernel_kwargs | {"override_persistent_reduction": True}
        config = FixedTritonConfig({"XBLOCK": block_size, "num_warps": warp_count, "num_stages": 1})
        return kernel_kwargs | {"fixed_config": config}
