# No-op starts and 30-minute episodes, as in the papers from 2016 on.
kind: atari
baselines: wang2016
sticky_probability: 0.0
max_noop_frames: 30
life_loss_terminal: true  # ends the bootstrap in training; never resets the game
clip_rewards: true  # for learning; scores are always raw
max_episode_frames: 108_000
eval_max_episode_frames: ${.max_episode_frames}  # evaluation stops at the lower of the two
eval_epsilon: 0.001
