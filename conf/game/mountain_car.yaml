# @package _global_
defaults: [gym, _self_]
game:
  id: MountainCar-v0
  rescale_observations: true
  min_value: -100.0
  max_value: 0.0
  random_score: -200.0  # the mean of 200 episodes of uniformly random actions
  solved_score: -110.0  # Gymnasium's reward threshold
frames: 200_000
