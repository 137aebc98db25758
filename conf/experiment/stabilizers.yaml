# @package _global_
# DQN without replay, without a target network, and without both.
defaults:
  - override /protocol: nature
hydra:
  sweeper:
    params:
      agent: dqn,dqn_no_replay,dqn_no_target,naive
      game: breakout,enduro,riverraid,seaquest,space_invaders
      seed: 0,1,2
frames: 40_000_000
report: best
