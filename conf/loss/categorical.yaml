# Bellemare et al. 2017.
_target_: harness.agent.losses.Categorical
atoms: 51
min_value: ${game.min_value}
max_value: ${game.max_value}
priority: kl  # Hessel et al. 2018; Dopamine and dqn_zoo use cross_entropy
