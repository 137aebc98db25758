# @package _global_
# Shows the whole pipeline in minutes. The budget is far too small to rank the agents.
hydra:
  sweeper:
    params:
      agent: dqn,ddqn,rainbow
      game: qbert,space_invaders  # their episodes end soon whatever the agent does, so they need no lower cap
      seed: 0,1
frames: 8_000
recipe:
  warmup_steps: 1_000
  epsilon_decay_steps: 250  # or DQN and Double DQN would play the same random moves throughout
eval:
  period_frames: 2_000
  episodes: 1
  final_episodes: 2
report: final
