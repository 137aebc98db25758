# Bellemare et al. 2017. dqn_zoo clips the gradient norm at 10; the paper does not.
defaults: [nature, _self_]
optimizer: adam
optimizer_epsilon: 3.125e-4  # 0.01 / 32
epsilon_final: 0.01
