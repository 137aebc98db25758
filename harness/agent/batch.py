from typing import NamedTuple

from torch import Tensor


class Batch(NamedTuple):
    observation: Tensor
    action: Tensor
    reward: Tensor  # the discounted sum over the k <= n steps to `next_observation`
    discount: Tensor  # gamma^k, or 0 where nothing follows
    next_observation: Tensor
    weight: Tensor  # importance weights; all 1 under uniform replay
