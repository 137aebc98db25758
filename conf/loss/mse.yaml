# The squared error with no half, as in Dopamine.
_target_: harness.agent.losses.Squared
scale: 1.0
