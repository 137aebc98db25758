"""The one update that trains every agent. It has fixed shapes and never reads a tensor's value on the host."""

import torch
from torch import Tensor

from harness.agent.backups import Backup, Estimates
from harness.agent.batch import Batch
from harness.agent.losses import Target
from harness.agent.optimizer import Optimizer
from harness.agent.q_function import QFunction
from harness.settings import Recipe


class Learner:
    def __init__(self, online: QFunction, target: QFunction, backup: Backup, recipe: Recipe) -> None:
        """Without a target network, `target` is `online`."""
        self.online, self.target, self.backup = online, target, backup
        self.optimizer = Optimizer([weight for weight in online.network.parameters() if weight.requires_grad], recipe)
        self.copy_to_target()

    def update(self, schedule: Tensor, *columns: Tensor) -> Tensor:
        """One gradient step on a `Batch`. Returns each transition's priority, loss and predicted value: [3, B]."""
        batch, loss = Batch(*columns), self.online.loss
        with torch.no_grad():
            next_outputs = self.target.outputs(batch.next_observation)
            estimates = Estimates(
                target_next=loss.values(next_outputs),
                online_next=lambda: self.online.values(batch.next_observation),
                target_current=lambda: self.target.values(batch.observation),
            )
            policy, reward = self.backup(estimates, batch)

        outputs = self.online.outputs(batch.observation)  # [B, actions, N]
        taken = batch.action.view(-1, 1, 1) == torch.arange(outputs.shape[1], device=outputs.device).view(-1, 1)
        predicted = (outputs * taken).sum(dim=1)  # a mask, since gather's gradient is slow on a deterministic GPU
        losses, priorities = loss(predicted, Target(reward, batch.discount, policy, next_outputs))
        shares = batch.weight / len(losses)  # the gradient of the weighted mean, which itself is never needed
        gradients = torch.autograd.grad(losses, self.optimizer.parameters, shares, materialize_grads=True)

        with torch.no_grad():
            self.optimizer.step(gradients, schedule)
            return torch.stack([priorities, losses, loss.values(predicted.unsqueeze(1)).squeeze(1)])

    def copy_to_target(self) -> None:
        if self.target is not self.online:
            self.target.network.load_state_dict(self.online.network.state_dict())

    def tensors(self) -> dict[str, Tensor]:
        """All that an update reads and may change, by name. Writing to these in place restores the learner."""
        tensors = self.online.network.state_dict(prefix="online.") | self.online.loss.state_dict(prefix="loss.")
        if self.target is not self.online:
            tensors |= self.target.network.state_dict(prefix="target.")
        masters = {f"master.{index}": master for index, master in self.optimizer.masters.items()}
        return tensors | masters | {"moments": self.optimizer.moments}
