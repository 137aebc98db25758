# Mnih et al. 2015: five-minute evaluation episodes.
defaults: [noop, _self_]
baselines: mnih2015
eval_max_episode_frames: 18_000
eval_epsilon: 0.05
