# Dopamine's network for distributional agents.
defaults: [dopamine_dqn, _self_]
initialization: variance_scaling
