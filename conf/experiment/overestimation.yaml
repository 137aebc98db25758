# @package _global_
# After van Hasselt et al. 2016: predicted values beside the returns really obtained.
defaults:
  - override /protocol: nature
hydra:
  sweeper:
    params:
      agent: dqn,ddqn
      game: alien,space_invaders,time_pilot,zaxxon,wizard_of_wor,asterix
      seed: range(6)
report: final
