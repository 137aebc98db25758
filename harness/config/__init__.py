"""From a command line to the runs that it asks for. The only package that sees Hydra."""
