# IQN (Dabney et al. 2018b), from Dopamine's code.
defaults: [c51, _self_]
learning_rate: 5.0e-5
