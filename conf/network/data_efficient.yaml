# Data-efficient Rainbow (van Hasselt et al. 2019).
defaults: [dueling, _self_]
convolutions: [[32, 5, 5], [64, 5, 5]]
hidden_units: 256
