# @package _global_
defaults: [gym, _self_]
game:
  id: CliffWalking-v1
  options: {max_episode_steps: 200}
  min_value: -200.0
  max_value: 0.0
  random_score: -2105.608  # the mean of 2,000 episodes of uniformly random actions
  solved_score: -13.0  # the shortest path
frames: 50_000
