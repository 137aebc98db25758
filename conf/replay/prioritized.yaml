# Schaul et al. 2016, proportional.
_target_: harness.agent.replay.samplers.Proportional
exponent: ${recipe.priority_exponent}
beta_start: ${recipe.importance_exponent_start}
beta_final: ${recipe.importance_exponent_final}
priority_offset: 1.0e-6  # keeps every transition drawable; the paper gives no value
