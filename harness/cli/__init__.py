"""The command line. Each command imports what it needs only once it is chosen, so that `--help` is quick."""
