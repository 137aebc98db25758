# Aitchison et al. 2023. Phoenix is outside the 49 games, so mnih2015 has no human score for it.
games: [
  battle_zone, double_dunk, name_this_game, phoenix, qbert
]
