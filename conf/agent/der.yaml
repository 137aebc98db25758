# @package _global_
# Data-efficient Rainbow (van Hasselt et al. 2019). Use it with protocol=atari100k.
defaults:
  - rainbow
  - override /network: data_efficient
  - override /recipe: der
n_step: 20
