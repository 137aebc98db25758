# One tuning for every agent, so that only the algorithms differ.
defaults: [rainbow, _self_]
epsilon_decay_steps: 250_000
