# `game=breakout`, and likewise each of the 57 ROM ids, selects this file and sets `id`.
kind: atari
id: pong
min_value: -10.0  # the range of discounted returns that a categorical loss covers
max_value: 10.0
