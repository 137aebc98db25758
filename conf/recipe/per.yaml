# Schaul et al. 2016. dqn_zoo also divides optimizer_epsilon by 16; the paper changes only the rate.
defaults: [tuned_double, _self_]
learning_rate: 6.25e-5
