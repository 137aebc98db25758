# Textbook Q-learning: one plain step on each transition.
defaults: [classic, _self_]
optimizer: sgd
learning_rate: 0.1
anneal_learning_rate: false
batch_size: 1
warmup_steps: 0
update_period_steps: 1
epsilon_decay_steps: 25_000
