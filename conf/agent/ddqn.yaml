# @package _global_
# van Hasselt et al. 2016, with DQN's tuning, so that one thing changes.
defaults:
  - override /backup: double
