# Dopamine's JAX agents (Castro et al. 2018), whose importance exponent is fixed.
defaults: [matched, _self_]
importance_exponent_start: 0.5
importance_exponent_final: 0.5
