_target_: harness.agent.backups.Double
