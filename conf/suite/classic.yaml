# Gymnasium's small tasks.
games: [
  cartpole, acrobot, mountain_car, frozen_lake, cliff_walking
]
