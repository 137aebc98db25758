# van Hasselt et al. 2016, the tuned version.
defaults: [nature, _self_]
target_period_steps: 30_000
epsilon_final: 0.01
