# @package _global_
# Wang et al. 2016.
defaults:
  - ddqn
  - override /network: dueling
  - override /recipe: dueling
