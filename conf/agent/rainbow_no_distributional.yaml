# @package _global_
# An ablation of Hessel et al. 2018.
defaults:
  - rainbow
  - override /loss: huber
