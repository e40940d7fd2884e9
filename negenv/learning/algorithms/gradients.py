"""A minibatch's gradient in one flat buffer, so that averaging and clipping it take few kernel calls."""

from collections.abc import Callable, Sequence

import torch
from torch import Tensor, nn

from negenv.kernel.pytree import tree_map
from negenv.learning.algorithms.compilation import CompiledPolicyFunction, call_with_weights
from negenv.learning.algorithms.rollouts import RolloutSamples

_NORM_EPSILON = 1e-6  # as in torch.nn.utils.clip_grad_norm_

LossFunction = Callable[[RolloutSamples, Tensor, Tensor], tuple[Tensor, Tensor]]
"""Takes samples, the clip range and the whole minibatch's advantages. Returns the loss and its metrics."""


class EagerGradients:
    """Computes gradients by autograd. Each parameter's `grad` is a view of `flat_buffer`.

    Attributes:
        flat_buffer: All gradients, followed by the metrics, so that one all-reduce averages both.
        metrics: The view of the metrics.
        clip_range: A scalar, which the caller sets in place.
    """

    def __init__(
        self, policy: nn.Module, compute_loss: LossFunction, metric_count: int, samples: RolloutSamples
    ) -> None:
        self._compute_loss = compute_loss
        self._samples = samples
        parameters = [parameter for parameter in policy.parameters() if parameter.requires_grad]
        sizes = [parameter.numel() for parameter in parameters]
        self.flat_buffer = parameters[0].new_zeros(sum(sizes) + metric_count)
        self._gradients, self.metrics = self.flat_buffer.split([sum(sizes), metric_count])
        for parameter, gradient in zip(parameters, self._gradients.split(sizes), strict=True):
            parameter.grad = gradient.view_as(parameter)
        self.clip_range = self.flat_buffer.new_zeros(())

    def compute(self, indices: Tensor) -> None:
        """Fill `flat_buffer` from the minibatch at `indices` of the samples."""
        minibatch = tree_map(lambda field: field.index_select(0, indices), self._samples)
        loss, metrics = self._compute_loss(minibatch, self.clip_range, minibatch.advantages)
        self._gradients.zero_()
        loss.backward()
        self.metrics.copy_(metrics)

    def clip_norm_(self, max_norm: float) -> None:
        self._gradients.mul_((max_norm / (self._gradients.norm() + _NORM_EPSILON)).clamp(max=1))


class CompiledGradients(EagerGradients):
    """Computes gradients with compiled code. If compilation fails, it warns and continues with autograd."""

    def __init__(
        self,
        policy: nn.Module,
        compute_loss: LossFunction,
        metric_count: int,
        samples: RolloutSamples,
        minibatch_size: int,
    ) -> None:
        super().__init__(policy, compute_loss, metric_count, samples)
        self._policy = policy
        self._indices = torch.arange(minibatch_size, device=self.flat_buffer.device) % len(samples.returns)
        self._compute_shards = CompiledPolicyFunction(
            "the gradient",
            self._compute_shard,
            policy,
            self._indices,
            shared_inputs=(self._indices, self.clip_range, *samples),
        )

    def compute(self, indices: Tensor) -> None:
        # An epoch's last minibatch may be smaller than the compiled size.
        if len(indices) == len(self._indices):
            self._indices.copy_(indices)
            if (shard_results := self._compute_shards()) is not None:
                torch.mean(shard_results, dim=0, out=self.flat_buffer)
                return
        super().compute(indices)

    def _compute_shard(
        self,
        weights: Sequence[Tensor],
        shard_indices: Tensor,
        minibatch_indices: Tensor,
        clip_range: Tensor,
        *fields: Tensor,
    ) -> Tensor:
        samples = RolloutSamples(*fields)
        shard = tree_map(lambda field: field[shard_indices], samples)
        arguments = shard, clip_range, samples.advantages[minibatch_indices]
        gradients, metrics = torch.func.grad(
            lambda weights: call_with_weights(self._policy, weights, self._compute_loss, *arguments),
            has_aux=True,
        )(weights)
        return torch.cat([*(gradient.flatten() for gradient in gradients), metrics])
