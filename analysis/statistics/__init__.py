"""Step 3: arrays in, intervals out, after Agarwal et al. 2021. Knows nothing of runs, files or figures."""
