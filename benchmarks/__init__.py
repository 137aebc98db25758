"""Speed as ratios within one run. Run each from the project root, as `python -m benchmarks.NAME`."""
