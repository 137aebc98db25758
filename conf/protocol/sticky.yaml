# Sticky actions (Machado et al. 2018), set up as in Dopamine.
defaults: [noop, _self_]
sticky_probability: 0.25
max_noop_frames: 0
life_loss_terminal: false
