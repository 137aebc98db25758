# @package _global_
# Dabney et al. 2018b.
defaults:
  - override /network: implicit
  - override /loss: implicit_quantile
  - override /recipe: iqn
