# Data-efficient Rainbow (van Hasselt et al. 2019), from Kaixhin/Rainbow and Dopamine.
defaults: [rainbow, _self_]
learning_rate: 1.0e-4
max_gradient_norm: 10.0
warmup_steps: 1_600
update_period_steps: 1
target_period_steps: 2_000
epsilon_decay_steps: 2_000  # only without noisy layers
noise_scale: 0.1
