# This project's own tuning for small tasks, the same for every agent.
defaults: [rainbow, _self_]
learning_rate: 5.0e-4
optimizer_epsilon: 3.125e-4
max_gradient_norm: null
batch_size: 64
replay_capacity: 100_000
warmup_steps: 1_000
update_period_steps: 4
target_period_steps: 200
epsilon_decay_steps: 10_000
vector_hidden_units: [128, 128]
