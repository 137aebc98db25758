# @package _global_
defaults: [gym, _self_]
game:
  id: CartPole-v1
  rescale_observations: true
  min_value: 0.0
  max_value: 100.0
  random_score: 22.36  # the mean of 2,000 episodes of uniformly random actions
  solved_score: 475.0  # Gymnasium's reward threshold
frames: 100_000
