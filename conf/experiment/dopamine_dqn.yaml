# @package _global_
# The first 2M frames of Dopamine's "DQN (Adam + MSE)", to compare with its published training scores.
defaults:
  - override /network: dopamine_dqn
  - override /loss: mse
  - override /recipe: dopamine
  - override /protocol: sticky
hydra:
  sweeper:
    params:
      agent: dqn
      game: breakout
frames: 2_000_000
eval:
  episodes: 0
  final_episodes: 0
report: train
