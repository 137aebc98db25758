"""Step 1: sweep folders, CSV files and the papers' tables all become a list of `Run`."""
