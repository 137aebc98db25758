# @package _global_
# `overestimation`, sized for two cores.
hydra:
  sweeper:
    params:
      agent: dqn,ddqn
      game: cartpole,frozen_lake
      seed: range(5)
frames: 50_000
eval:
  period_frames: 2_500
report: final
