"""What a run leaves on disk, shared by the runner, `status` and `analysis`. Imports no torch."""
