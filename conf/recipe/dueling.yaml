# Wang et al. 2016. The paper gives this rate for prioritized dueling, and says only "lower" for plain dueling.
defaults: [tuned_double, _self_]
learning_rate: 6.25e-5
max_gradient_norm: 10.0
