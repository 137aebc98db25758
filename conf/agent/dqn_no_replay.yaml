# @package _global_
# DQN that learns from each step once, as it comes.
defaults:
  - override /replay: none
