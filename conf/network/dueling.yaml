# Wang et al. 2016.
_target_: harness.agent.networks.Dueling
convolutions: [[32, 8, 4], [64, 4, 2], [64, 3, 1]]
hidden_units: 512  # in each stream
gradient_scale: ${recipe.dueling_gradient_scale}
