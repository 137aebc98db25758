_target_: harness.agent.exploration.Noisy
noise_scale: ${recipe.noise_scale}
