"""One learner and its swappable parts."""
