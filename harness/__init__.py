"""DQN-family experiments on Atari. Importing this package loads nothing heavy."""
