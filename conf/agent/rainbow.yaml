# @package _global_
# Hessel et al. 2018.
defaults:
  - override /backup: double
  - override /network: dueling
  - override /replay: prioritized
  - override /loss: categorical
  - override /exploration: noisy
  - override /recipe: rainbow
n_step: 3
