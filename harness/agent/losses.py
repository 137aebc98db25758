"""A loss says what a network's outputs mean, and how far they are from the Bellman target."""

from typing import Annotated, Literal, NamedTuple

import torch
from pydantic import Field
from torch import Tensor, nn
from torch.nn import functional

from harness.agent.algebra import dot, normal_cdf
from harness.agent.part import Part
from harness.errors import UserError
from harness.settings import Period, Positive, Real, checked

Atoms = Annotated[Period, Field(ge=2, le=2000)]


class Target(NamedTuple):
    """The right-hand side of the Bellman equation. No gradient flows into it."""

    reward: Tensor  # [B], summed over the n steps
    discount: Tensor  # [B], gamma^n, or 0 where nothing follows
    policy: Tensor  # [B, actions], the backup's weight on each next action
    outputs: Tensor  # [B, actions, N], the target network on the next state
    fractions: Tensor | None = None  # [B, N], where an implicit network gave the quantiles that are to be compared

    @classmethod
    def of_whole_returns(cls, returns: Tensor, outputs_per_action: int) -> "Target":
        """Nothing is left to bootstrap: as if the next state had one action, at a discount of 0."""
        count = len(returns)
        nothing = returns.new_zeros(count, 1, outputs_per_action)
        return cls(returns, returns.new_zeros(count), returns.new_ones(count, 1), nothing)

    def under_policy(self, per_action: Tensor) -> Tensor:
        """[B, actions, N] to [B, N]."""
        return (self.policy.unsqueeze(2) * per_action).sum(dim=1)

    def returns(self, following: Tensor) -> Tensor:
        """[B, N] or [N] to [B, N]."""
        return torch.addcmul(self.reward.unsqueeze(1), self.discount.unsqueeze(1), following)


class Loss(nn.Module, Part):
    outputs_per_action = 1
    needs_fractions = False
    priority_options: tuple[str, ...] = ()  # those that only a prioritized replay makes use of

    def values(self, outputs: Tensor) -> Tensor:
        """Q-values [B, actions] of outputs [B, actions, N]."""
        raise NotImplementedError

    def forward(self, predicted: Tensor, target: Target) -> tuple[Tensor, Tensor]:
        """The loss [B] and the replay priority [B] of the taken actions' outputs [B, N]."""
        raise NotImplementedError

    def distribution(self, outputs: Tensor) -> tuple[Tensor, Tensor] | None:
        """For display: the possible returns [N] and their probabilities [N] of one action's outputs."""
        return None


class ScalarLoss(Loss):
    """One output for each action, its Q-value. Subclasses say what a TD error costs."""

    def penalty(self, error: Tensor) -> Tensor:
        raise NotImplementedError

    def values(self, outputs: Tensor) -> Tensor:
        return outputs.squeeze(2)

    def forward(self, predicted: Tensor, target: Target) -> tuple[Tensor, Tensor]:
        error = (target.returns(target.under_policy(target.outputs)) - predicted).squeeze(1)
        return self.penalty(error), error.detach().abs()


def huber(error: Tensor, threshold: float | Tensor) -> Tensor:
    """Half the square inside the threshold. Its gradient is the clipped error of Mnih et al. 2015."""
    if isinstance(threshold, Tensor):  # on a schedule
        return threshold.square() * huber(error / threshold, 1.0)
    return functional.huber_loss(error, torch.zeros_like(error), reduction="none", delta=threshold)


class Huber(ScalarLoss):
    @checked
    def __init__(self, threshold: Positive) -> None:
        super().__init__()
        self.threshold = threshold

    def penalty(self, error: Tensor) -> Tensor:
        return huber(error, self.threshold)


class Squared(ScalarLoss):
    @checked
    def __init__(self, scale: Positive) -> None:
        super().__init__()
        self.scale = scale

    def penalty(self, error: Tensor) -> Tensor:
        return self.scale * error.square()


def _check_range(min_value: float, max_value: float) -> None:
    if min_value >= max_value:
        raise UserError(f"loss.min_value={min_value} must be below loss.max_value={max_value}.")


class Categorical(Loss):
    """Cross-entropy to the target distribution, projected onto fixed atoms (Bellemare et al. 2017)."""

    priority_options = ("priority",)

    @checked
    def __init__(
        self, atoms: Atoms, min_value: Real, max_value: Real, priority: Literal["kl", "cross_entropy"]
    ) -> None:
        super().__init__()
        _check_range(min_value, max_value)
        self.outputs_per_action, self.priority = atoms, priority
        self._lowest, self.spacing = min_value, (max_value - min_value) / (atoms - 1)
        self.support: Tensor
        self.indices: Tensor
        self.register_buffer("support", torch.linspace(min_value, max_value, atoms), persistent=False)
        self.register_buffer("indices", torch.arange(atoms).float(), persistent=False)

    def values(self, outputs: Tensor) -> Tensor:
        return dot(outputs.softmax(dim=2), self.support)

    def project(self, returns: Tensor, probabilities: Tensor) -> Tensor:
        """Shares each return's mass between its two nearest atoms: equation 7, which needs no scatter."""
        positions = ((returns - self._lowest) / self.spacing).clamp(0, self.outputs_per_action - 1)  # [B, N]
        shares = (positions.unsqueeze(2) - self.indices).abs_().neg_().add_(1).clamp_(min=0)  # [B, N, atoms]
        return shares.mul_(probabilities.unsqueeze(2)).sum(dim=1)

    def forward(self, predicted: Tensor, target: Target) -> tuple[Tensor, Tensor]:
        wanted = self.project(target.returns(self.support), target.under_policy(target.outputs.softmax(dim=2)))
        cross_entropy = -(wanted * predicted.log_softmax(dim=1)).sum(dim=1)
        if self.priority == "cross_entropy":
            return cross_entropy, cross_entropy.detach()
        return cross_entropy, (cross_entropy.detach() + torch.xlogy(wanted, wanted).sum(dim=1)).clamp(min=0)

    def distribution(self, outputs: Tensor) -> tuple[Tensor, Tensor]:
        return self.support, outputs.softmax(dim=0)


class GaussianHistogram(Loss):
    """HL-Gauss (Farebrother et al. 2024): cross-entropy to a Gaussian around DQN's own target, cut into bins."""

    @checked
    def __init__(self, bins: Atoms, min_value: Real, max_value: Real, deviation_in_bins: Positive) -> None:
        super().__init__()
        _check_range(min_value, max_value)
        self.outputs_per_action, self.deviation_in_bins = bins, deviation_in_bins
        self._range, self._width = (min_value, max_value), (max_value - min_value) / bins
        self.edges: Tensor
        self.centres: Tensor
        self.register_buffer("edges", torch.linspace(min_value, max_value, bins + 1), persistent=False)
        self.register_buffer("centres", self.edges[:-1] + self._width / 2, persistent=False)

    def values(self, outputs: Tensor) -> Tensor:
        return dot(outputs.softmax(dim=2), self.centres)

    def histogram(self, returns: Tensor) -> Tensor:
        """[B, 1] to [B, bins]. Far outside the range no mass would be left to normalize, hence the clamp."""
        below = normal_cdf((self.edges - returns.clamp(*self._range)) / (self.deviation_in_bins * self._width))
        return (below[:, 1:] - below[:, :-1]) / (below[:, -1:] - below[:, :1])

    def forward(self, predicted: Tensor, target: Target) -> tuple[Tensor, Tensor]:
        returns = target.returns(target.under_policy(self.values(target.outputs).unsqueeze(2)))
        cross_entropy = -(self.histogram(returns) * predicted.log_softmax(dim=1)).sum(dim=1)
        return cross_entropy, (returns - self.values(predicted.detach().unsqueeze(1))).abs().squeeze(1)

    def distribution(self, outputs: Tensor) -> tuple[Tensor, Tensor]:
        return self.centres, outputs.softmax(dim=0)


class Quantile(Loss):
    """Quantile regression at fixed, evenly spaced fractions (Dabney et al. 2018a)."""

    priority_options = ("priority",)

    @checked
    def __init__(
        self, quantiles: Atoms, threshold: Positive, priority: Literal["loss", "absolute_error"] = "loss"
    ) -> None:
        super().__init__()
        self.outputs_per_action, self.threshold, self.priority = quantiles, threshold, priority
        self.midpoints: Tensor
        self.register_buffer("midpoints", (torch.arange(quantiles) + 0.5) / quantiles, persistent=False)

    def values(self, outputs: Tensor) -> Tensor:
        return outputs.mean(dim=2)

    def forward(self, predicted: Tensor, target: Target) -> tuple[Tensor, Tensor]:
        fractions = self.midpoints if target.fractions is None else target.fractions
        returns = target.returns(target.under_policy(target.outputs))
        errors = returns.unsqueeze(1) - predicted.unsqueeze(2)  # [B, predicted, target]
        asymmetry = (fractions.unsqueeze(-1) - (errors.detach() < 0).float()).abs()
        losses = (asymmetry * huber(errors, self.threshold)).mean(dim=2).sum(dim=1) / self.threshold
        return losses, losses.detach() if self.priority == "loss" else errors.detach().abs().mean(dim=2).sum(dim=1)

    def distribution(self, outputs: Tensor) -> tuple[Tensor, Tensor]:
        return outputs, torch.full_like(outputs, 1 / len(outputs))


class ImplicitQuantile(Quantile):
    """Quantile regression at the fractions that `networks.Implicit` drew."""

    needs_fractions = True
