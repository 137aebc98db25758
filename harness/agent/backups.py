"""A backup says how the next state is valued: which actions count, and any addition to the reward."""

from collections.abc import Callable
from typing import Annotated, NamedTuple

import torch
from pydantic import Field
from torch import Tensor

from harness.agent.batch import Batch
from harness.agent.part import Part
from harness.settings import Fraction, Positive, Real, checked


class Estimates(NamedTuple):
    """Q-values [B, actions]. Those behind a call cost one more pass through a network."""

    target_next: Tensor
    online_next: Callable[[], Tensor]
    target_current: Callable[[], Tensor]


class Backup(Part):
    def __call__(self, estimates: Estimates, batch: Batch) -> tuple[Tensor, Tensor]:
        """The weight of each next action [B, actions], and the reward to learn from [B]."""
        raise NotImplementedError


def greedy(values: Tensor) -> Tensor:
    """All weight on the first best action."""
    return (torch.arange(values.shape[1], device=values.device) == values.argmax(dim=1, keepdim=True)).to(values.dtype)


class Max(Backup):
    """The target network both chooses and scores (Mnih et al. 2015)."""

    def __call__(self, estimates: Estimates, batch: Batch) -> tuple[Tensor, Tensor]:
        return greedy(estimates.target_next), batch.reward


class Double(Backup):
    """The online network chooses, the target network scores (van Hasselt et al. 2016)."""

    def __call__(self, estimates: Estimates, batch: Batch) -> tuple[Tensor, Tensor]:
        return greedy(estimates.online_next()), batch.reward


class Munchausen(Backup):
    """A soft backup, plus the scaled log-probability of the action taken (Vieillard et al. 2020)."""

    @checked
    def __init__(self, temperature: Positive, scale: Fraction, floor: Annotated[Real, Field(le=0)]) -> None:
        self.temperature, self.scale, self.floor = temperature, scale, floor

    def __call__(self, estimates: Estimates, batch: Batch) -> tuple[Tensor, Tensor]:
        log_policy = (estimates.target_current() / self.temperature).log_softmax(dim=1)
        bonus = (self.temperature * log_policy.gather(1, batch.action.unsqueeze(1)).squeeze(1)).clamp(min=self.floor)
        next_log_policy = (estimates.target_next / self.temperature).log_softmax(dim=1)
        next_policy = next_log_policy.softmax(dim=1)  # `exp` rounds differently on Intel and AMD
        entropy = -(next_policy * next_log_policy).sum(dim=1)
        return next_policy, batch.reward + self.scale * bonus + batch.discount * self.temperature * entropy
