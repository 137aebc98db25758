# @package _global_
# Mnih et al. 2015: one run a game, scored by its best snapshot on 30 five-minute episodes.
defaults:
  - override /protocol: nature
hydra:
  sweeper:
    params:
      agent: dqn
      suite: atari49
eval:
  final_episodes: 30
report: best
