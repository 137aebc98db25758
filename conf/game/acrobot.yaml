# @package _global_
defaults: [gym, _self_]
game:
  id: Acrobot-v1
  # Rescaled by their wide limits, the speeds are so small that DQN seldom finds the goal.
  rescale_observations: false
  min_value: -100.0
  max_value: 0.0
  random_score: -499.725  # the mean of 200 episodes of uniformly random actions
  solved_score: -100.0  # Gymnasium's reward threshold
frames: 50_000
