# @package _global_
# Rainbow's ablation on classic control, sized for two cores.
hydra:
  sweeper:
    params:
      agent: rainbow,rainbow_no_double,rainbow_no_per,rainbow_no_dueling,rainbow_no_multistep,rainbow_no_distributional,rainbow_no_noisy,dqn
      game: cartpole,acrobot
      seed: 0,1,2
frames: 20_000
eval:
  period_frames: 2_000
  episodes: 5
  final_episodes: 20
report: final
