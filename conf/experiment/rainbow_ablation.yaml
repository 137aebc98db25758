# @package _global_
# Hessel et al. 2018: Rainbow, each of its six components removed, and DQN.
hydra:
  sweeper:
    params:
      agent: rainbow,rainbow_no_double,rainbow_no_per,rainbow_no_dueling,rainbow_no_multistep,rainbow_no_distributional,rainbow_no_noisy,dqn
      suite: atari49
      seed: 0,1,2
report: final
