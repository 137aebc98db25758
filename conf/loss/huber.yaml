_target_: harness.agent.losses.Huber
threshold: ${recipe.huber_threshold}
