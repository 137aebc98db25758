# Tuned Double DQN (van Hasselt et al. 2016): one output bias for all actions.
defaults: [nature, _self_]
shared_bias: true
