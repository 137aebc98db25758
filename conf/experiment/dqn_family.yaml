# @package _global_
# The main line from DQN to Rainbow, each with its paper's recipe.
hydra:
  sweeper:
    params:
      agent: dqn,ddqn,dueling,per,rainbow
      suite: atari49
      seed: 0,1,2,3,4
report: final
