# @package _global_
# Fortunato et al. 2018.
defaults:
  - override /exploration: noisy
