"""Many runs: sizing them, launching them here or on Slurm, and showing how they stand."""
