# @package _global_
# Bellemare et al. 2017.
defaults:
  - override /loss: categorical
  - override /recipe: c51
