# Schaul et al. 2016, rank-based.
_target_: harness.agent.replay.samplers.Rank
exponent: ${recipe.rank_exponent}
beta_start: ${recipe.rank_importance_exponent_start}
beta_final: ${recipe.importance_exponent_final}
sort_period_steps: 1_000_000
