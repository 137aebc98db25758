# @package _global_
# Q-learning on a table (Watkins 1989).
defaults:
  - naive
  - override /network: table
  - override /loss: half_mse
own_recipe: tabular  # wins over the game's, which is tuned for networks
