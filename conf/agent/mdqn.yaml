# @package _global_
# Vieillard et al. 2020.
defaults:
  - override /backup: munchausen
  - override /recipe: munchausen
