# Vieillard et al. 2020, with the values of the authors' code.
_target_: harness.agent.backups.Munchausen
temperature: 0.03
scale: 0.9
floor: -1.0
