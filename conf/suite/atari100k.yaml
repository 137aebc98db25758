# The games of Kaiser et al. 2020.
games: [
  alien, amidar, assault, asterix, bank_heist, battle_zone, boxing, breakout, chopper_command, crazy_climber,
  demon_attack, freeway, frostbite, gopher, hero, jamesbond, kangaroo, krull, kung_fu_master, ms_pacman, pong,
  private_eye, qbert, road_runner, seaquest, up_n_down
]
