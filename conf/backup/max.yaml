_target_: harness.agent.backups.Max
