# @package _global_
# Schaul et al. 2016, proportional.
defaults:
  - ddqn_tuned
  - override /replay: prioritized
  - override /recipe: per
