_target_: harness.agent.replay.samplers.Uniform
