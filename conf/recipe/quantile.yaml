# QR-DQN (Dabney et al. 2018a), from dqn_zoo's code.
defaults: [iqn, _self_]
max_gradient_norm: 10.0
