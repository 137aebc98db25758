_target_: harness.agent.losses.Huber
threshold: 1.0
