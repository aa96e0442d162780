"""Rubric kinds: each plans its questions and decides from the answers."""
