"""Hydra config groups, installed as `harness.conf`."""
