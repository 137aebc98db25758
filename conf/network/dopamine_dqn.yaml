# Dopamine's DQN network. Its padding leaves 11x11x64 for the dense layer.
defaults: [nature, _self_]
same_padding: true
initialization: xavier
