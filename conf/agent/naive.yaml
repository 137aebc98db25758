# @package _global_
# Online Q-learning with a network: no replay and no target network.
defaults:
  - dqn_no_replay
  - dqn_no_target
