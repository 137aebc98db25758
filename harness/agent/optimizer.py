"""Applies an optimizer rule to all of a network's parameters."""

import math
from collections.abc import Sequence

import numpy as np
import torch
from torch import Tensor, nn

from harness.agent.capture.tape import call_kernel, kernel_array
from harness.kernels import descent
from harness.settings import Recipe

_RULES = {"adam": descent.ADAM, "centered_rmsprop": descent.CENTERED_RMSPROP, "sgd": descent.SGD}
_ALIGNMENT = 16  # floats in a cache line


class Optimizer:
    def __init__(self, parameters: Sequence[nn.Parameter], recipe: Recipe) -> None:
        """Moves the parameters into one flat tensor, so that a GPU steps them all with a few kernels.

        A parameter in bf16 stays apart, and is rounded from its fp32 master in that tensor after each step.
        """
        self.parameters = parameters
        self._recipe, self._rule = recipe, _RULES[recipe.optimizer]
        self._spans, size = [], 0
        for parameter in parameters:
            self._spans.append(slice(size, size + parameter.numel()))
            size += math.ceil(parameter.numel() / _ALIGNMENT) * _ALIGNMENT
        self.weights = parameters[0].new_zeros(size, dtype=torch.float32)
        self.moments = self.weights.new_zeros(2, size)
        self.masters: dict[int, Tensor] = {}  # by the parameter's position
        for index, (parameter, span) in enumerate(zip(parameters, self._spans, strict=True)):
            master = self.weights[span].view(parameter.shape).copy_(parameter.data)
            if parameter.dtype == torch.bfloat16:
                self.masters[index], parameter.data = master, parameter.data.contiguous()
            else:
                parameter.data = master
        if self.weights.is_cpu:
            self._arrays = [self._arrays_of(index) for index in range(len(parameters))]

    def _arrays_of(self, index: int) -> tuple[np.ndarray, ...]:
        span = self._spans[index]
        rounded = kernel_array(self.parameters[index]).ravel() if index in self.masters else np.empty(0, np.uint16)
        return self.weights[span].numpy(), *self.moments[:, span].numpy(), rounded

    def schedule(self, update: int, progress: float = 0.0) -> Tensor:
        """The rate, epsilon and gradient factor for the update with this number, counting from 1."""
        rate, epsilon = self._recipe.learning_rate, self._recipe.optimizer_epsilon
        if self._recipe.anneal_learning_rate:
            rate *= 1 - progress
        if self._rule == descent.ADAM:
            first, second = (1 - decay**update for decay in descent.ADAM_DECAYS)  # bias corrections
            rate, epsilon = rate * math.sqrt(second) / first, epsilon * math.sqrt(second)
        return torch.from_numpy(np.array([rate, epsilon, 1], np.float32))

    def step(self, gradients: Sequence[Tensor], schedule: Tensor) -> None:
        if (limit := self._recipe.max_gradient_norm) is not None:
            flat = [gradient.flatten().float() for gradient in gradients]
            norm = torch.stack([gradient @ gradient for gradient in flat]).sum().sqrt()
            schedule = torch.cat([schedule[:2], (limit / norm).clamp(max=1).view(1)])
        (self.step_fused if self.weights.is_cpu else self.step_with_torch)(gradients, schedule)

    def step_fused(self, gradients: Sequence[Tensor], schedule: Tensor) -> None:
        scalars = schedule.numpy()
        for arrays, gradient in zip(self._arrays, gradients, strict=True):
            call_kernel(descent.descend, self._rule, kernel_array(gradient).ravel(), scalars, *arrays)

    def step_with_torch(self, gradients: Sequence[Tensor], schedule: Tensor) -> None:
        flat = torch.zeros_like(self.weights)
        torch._foreach_copy_([flat[span] for span in self._spans], [gradient.flatten() for gradient in gradients])
        rate, epsilon, scale = schedule
        first, second = self.moments
        step, new_first, new_second = descent.direction(self._rule, flat * scale, first, second, epsilon, torch.sqrt)
        first.copy_(new_first)
        second.copy_(new_second)
        self.weights.sub_(rate * step)
        for index, master in self.masters.items():
            self.parameters[index].data.copy_(master)
