"""Replay: one store of frames, one ring of transitions over it, and samplers that choose among them."""
