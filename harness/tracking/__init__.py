"""Mirrors run folders to wandb. The CSV files are the record, so training never waits on, or fails with, wandb."""
