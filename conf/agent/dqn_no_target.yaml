# @package _global_
# DQN that bootstraps from the network it is training.
target_network: false
