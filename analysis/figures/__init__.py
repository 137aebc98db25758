"""Step 4: one function for each figure. `gallery` decides which a comparison gets, and captions them."""
