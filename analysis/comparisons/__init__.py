"""Step 2: which runs may be set side by side, under what names, on what scale, and with what warnings."""
