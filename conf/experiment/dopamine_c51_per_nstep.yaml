# @package _global_
# The first 2M frames of Dopamine's "Rainbow": C51 with prioritized replay and three-step returns.
defaults:
  - override /network: dopamine_c51
  - override /replay: prioritized
  - override /recipe: dopamine
  - override /protocol: sticky
hydra:
  sweeper:
    params:
      agent: c51
      game: road_runner
n_step: 3
loss:
  priority: cross_entropy
replay:
  priority_offset: 1.0e-10
frames: 2_000_000
eval:
  episodes: 0
  final_episodes: 0
report: train
