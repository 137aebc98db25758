"""Records the update and the acting pass once, and replays them without Python's and autograd's overhead."""
