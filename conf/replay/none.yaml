# Each step is learned from once, so a batch is the steps since the last update, whatever recipe.batch_size says.
_target_: harness.agent.replay.samplers.Latest
update_period_steps: ${recipe.update_period_steps}
