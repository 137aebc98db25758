_target_: harness.agent.networks.Table
