# Vieillard et al. 2020, from the authors' code.
defaults: [matched, _self_]
learning_rate: 5.0e-5
optimizer_epsilon: 3.125e-4
