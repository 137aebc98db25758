# @package _global_
# The tuned Double DQN that later papers call DDQN.
defaults:
  - ddqn
  - override /network: shared_bias
  - override /recipe: tuned_double
