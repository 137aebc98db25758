# @package _global_
# Dabney et al. 2018a.
defaults:
  - override /loss: quantile
  - override /recipe: quantile
