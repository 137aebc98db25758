# @package _global_
# `stabilizers`, sized for two cores.
hydra:
  sweeper:
    params:
      agent: dqn,dqn_no_replay,dqn_no_target,naive
      game: cartpole,acrobot
      seed: range(5)
frames: 40_000
eval:
  period_frames: 4_000
  episodes: 5
  final_episodes: 20
report: final
