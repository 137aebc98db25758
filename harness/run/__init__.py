"""One run: building it, training it, evaluating it, and saving it."""
