# @package _global_
# Shows the whole pipeline in minutes. The budget is far too small to rank the agents.
hydra:
  sweeper:
    params:
      agent: dqn,ddqn,rainbow
      game: pong,breakout
      seed: 0,1
frames: 6_000
recipe:
  warmup_steps: 500
  target_period_steps: 250
protocol:
  max_episode_frames: 1_200
eval:
  period_frames: 2_000
  episodes: 1
  final_episodes: 2
report: final
