# @package _global_
# DQN with three-step returns.
n_step: 3
