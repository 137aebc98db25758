# @package _global_
# Data-efficient Rainbow on the 100,000-step benchmark.
defaults:
  - override /protocol: atari100k
hydra:
  sweeper:
    params:
      agent: der
      suite: atari100k
      seed: 0,1,2,3,4
report: final
