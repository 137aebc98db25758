# Hessel et al. 2018. dqn_zoo clips the gradient norm at 10; the paper's tables do not.
defaults: [nature, _self_]
optimizer: adam
learning_rate: 6.25e-5
optimizer_epsilon: 1.5e-4
warmup_steps: 20_000
target_period_steps: 8_000
epsilon_final: 0.01  # only without noisy layers
epsilon_decay_steps: 62_500  # the paper's 250K frames; Dopamine takes them as steps
priority_exponent: 0.5
dueling_gradient_scale: 1.0  # the paper lists no rescaling, and dqn_zoo has none
