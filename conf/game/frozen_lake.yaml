# @package _global_
defaults: [gym, _self_]
game:
  id: FrozenLake-v1
  min_value: 0.0
  max_value: 1.0
  random_score: 0.015  # the mean of 2,000 episodes of uniformly random actions
  solved_score: 0.7  # Gymnasium's reward threshold
frames: 100_000
