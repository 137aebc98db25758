# @package _global_
# 100,000 steps (Kaiser et al. 2020), with the recipe of data-efficient Rainbow.
defaults:
  - noop@protocol
  - override /recipe: der
frames: 400_000
eval:
  period_frames: 100_000
